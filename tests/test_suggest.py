"""Suggested configs, judged by `check`. `python -m tests.test_suggest` prints rates on simulated runs."""

import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import loadfuse
from benchmarks import simulator
from loadfuse.commands.suggest import MOST_LABELS_WITH_RULES, suggest_config
from loadfuse.config.yaml_file import read_config

EPOCH_MS = 1_700_000_000_000
AWKWARD_LABELS = [
    *("GET /a", " GET /a", "GET /a\n", 'say "hi"', '"quoted"', "it's", "'", "a: b", "a # b", "#", "- x"),
    *("each(x)", "matching(.*)", "two\nrules: []", "cr\rlf", "\x1b[2J", "\x85\u2028\u202e", "tab\t", "\\"),
    *("Ünï 日本 🔥", "null", "{a}", "*a", "x" * 300, "\x7f" * 300, " "),
]  # fmt: skip


def run_of(count=4000, seconds=400, labels=("a", "b"), typical_ms=100, error_share=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "timeStamp": EPOCH_MS + np.sort(rng.integers(0, seconds * 1000 + 1, count)),
            "elapsed": (typical_ms * rng.lognormal(0, 0.5, count)).astype(int),
            "label": pl.Series(labels).gather(np.arange(count) % len(labels)),
            "responseCode": "200",
            "responseMessage": "OK",
            "threadName": "Users 1-1",
            "success": rng.random(count) >= error_share,
            "allThreads": 5,
        }
    )


def during(start_s, end_s):
    return (pl.col("timeStamp") - EPOCH_MS).is_between(start_s * 1000, end_s * 1000)


def slowed(run, when, factor):
    return run.with_columns(pl.col("elapsed") * pl.when(when).then(factor).otherwise(1))


def failing(run, when):
    return run.with_columns(pl.col("success") & ~when)


def suggest(run, folder):
    run.write_csv(folder / "run.jtl")
    config = suggest_config([folder / "run.jtl"])
    (folder / "rules.yaml").write_bytes(config.encode())
    return config


def check(run, folder):
    run.write_csv(folder / "next.jtl")
    return loadfuse.check(folder / "next.jtl", config=folder / "rules.yaml", anomalies="off", run="last")


def suggest_and_pass(run, folder):
    config = suggest(run, folder)
    check(run, folder).assert_passed()
    assert all(line.isprintable() for line in config.split("\n"))
    return config


@st.composite
def odd_runs(draw):
    seconds = draw(st.sampled_from([0, 2, 11, 59, 70, 310, 2000]))
    run = run_of(
        count=draw(st.sampled_from([1, 3, 60, 700, 5000])),
        seconds=seconds,
        labels=draw(st.lists(st.sampled_from(AWKWARD_LABELS) | st.text(), min_size=1, max_size=4)),
        typical_ms=draw(st.sampled_from([0, 1, 80, 20_000])),
        error_share=draw(st.sampled_from([0, 0.01, 0.3, 1])),
        seed=draw(st.integers(0, 9)),
    )

    def some_spell():
        start_s = draw(st.integers(0, seconds))
        return during(start_s, start_s + draw(st.sampled_from([1, 20, 100])))

    run = slowed(run, during(0, 10), draw(st.sampled_from([1, 50])))
    run = failing(slowed(run, some_spell(), draw(st.sampled_from([1, 30]))), some_spell())
    run = pl.concat([run.head(1), run.slice(1).filter(~some_spell())])
    if draw(st.booleans()):  # a second run, hours later
        run = pl.concat([run, run.with_columns(pl.col("timeStamp") + 10**8)])
    if draw(st.integers(0, 3)) == 0:
        summed = pl.when(pl.col("label") == run["label"][0]).then(10).otherwise(1)
        run = run.with_columns(SampleCount=summed, ErrorCount=summed * ~pl.col("success"))
    return run.drop(draw(st.sets(st.sampled_from(["label", "success", "allThreads", "responseCode"]))))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(odd_runs())
def test_a_run_passes_its_own_config(run):
    with tempfile.TemporaryDirectory() as folder:
        suggest_and_pass(run, Path(folder))


@pytest.mark.parametrize("labels", [AWKWARD_LABELS[:13], AWKWARD_LABELS[13:]])
def test_each_awkward_label_gets_rules_that_cover_it_alone(labels, tmp_path):
    config = suggest_and_pass(run_of(labels=labels), tmp_path)
    assert list(yaml.safe_load(config)) == ["rules"]
    scopes = {rule.scope for rule in read_config(tmp_path / "rules.yaml").rules if rule.scope.text}
    covered = sorted([label for label in labels if scope.covers(label)] for scope in scopes)
    assert covered == [[label] for label in sorted(labels)]


def test_only_the_busiest_labels_get_rules(tmp_path):
    busy = [f"busy {number}" for number in range(MOST_LABELS_WITH_RULES)]
    suggest_and_pass(run_of(12_000, labels=[*busy, *busy, "quiet", "calm"]), tmp_path)
    assert {rule.scope.text for rule in read_config(tmp_path / "rules.yaml").rules} == {"", *busy}


def test_rare_labels_and_their_pool_get_no_rule(tmp_path):
    labels = ["home"] * 200 + [f"order {number}" for number in range(5500)] + [" home"] * 200
    run = slowed(run_of(len(labels), labels=labels), pl.col("label") == " home", 20)
    suggest_and_pass(run, tmp_path)
    scopes = {str(rule.scope) for rule in read_config(tmp_path / "rules.yaml").rules}
    assert scopes == {"", r"matching(^home\Z)"}


def test_results_of_transactions_alone_get_rules_on_the_whole_test(tmp_path):
    message = "Number of samples in transaction : 2, number of failing samples : 0"
    run = run_of(labels=["Order"]).with_columns(responseMessage=pl.lit(message))
    assert "- p95(response_time_ms)" in suggest_and_pass(run, tmp_path)


def test_limits_are_round_and_say_what_was_seen(tmp_path):
    config = suggest_and_pass(run_of(labels=["a"]).with_columns(elapsed=100), tmp_path)
    assert yaml.safe_load(config)["rules"] == [
        "avg(response_time_ms) > 200ms over 20s for 30s after 60s, stop",
        "percentage(error) > 20% over 30s with 50 samples after 60s, stop",
        "count(requests) < 1 over 30s after 60s, stop",
        "p50(response_time_ms) > 200ms",
        "p95(response_time_ms) > 200ms",
        "percentage(error) > 1%",
        "avg(requests_per_sec) < 6",
    ]
    assert "# was 100 ms" in config
    assert "WARNING" not in config


def test_a_warm_up_spike_does_not_blunt_the_stop_rule(tmp_path):
    run = slowed(run_of(), during(0, 30), 50)
    suggest_and_pass(run, tmp_path)
    assert check(slowed(run, during(200, 300), 3), tmp_path).stop.rule.startswith("avg(response_time_ms)")


@pytest.mark.parametrize(
    ("run", "warning"),
    [
        (run_of(error_share=0.2), "does not look healthy: "),
        (failing(run_of(), during(100, 112)), "errors over 30 s"),
        (failing(run_of(), during(100, 200)), "autoStop: disable\n"),
        (run_of().drop("success"), "no success column"),
        (run_of(seconds=5), "too small"),
    ],
)
def test_a_doubtful_run_draws_a_warning(run, warning, tmp_path):
    config = suggest_and_pass(run, tmp_path)
    assert "# WARNING" in config
    assert warning in config


def test_standard_input_gives_the_same_config(tmp_path):
    config = suggest(run_of(labels=["a", "Ünï"]), tmp_path)
    command = [sys.executable, "-m", "loadfuse", "suggest", "-"]
    done = subprocess.run(command, input=(tmp_path / "run.jtl").read_bytes(), capture_output=True, check=True)
    assert done.stdout.decode() == config


def simulated(seed, day, fault=None, rate=None):
    """The system and load of `seed`, with the noise, drift and pauses of `day`."""
    world, rng = np.random.default_rng(seed), np.random.default_rng([seed, day])
    shape, drawn_rate = world.choice(simulator.SHAPES), world.choice(list(simulator.PEAK_THREADS))
    peak = simulator.PEAK_THREADS[rate or drawn_rate]
    on, off, threads = simulator._schedule(world, shape, peak, simulator.DURATION_S)
    wander = simulator._wander
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator, "_wander", lambda _, *sizes: wander(rng, *sizes))
        service = simulator._service(world, threads / peak)
    lengths_s = np.minimum(rng.lognormal(np.log(0.25), 0.8, len(service.pause_start_s)), 3)
    service = replace(service, pause_end_s=service.pause_start_s + lengths_s)
    requests = simulator._requests(rng, service, fault, on, off, threads, None)
    return simulator._samples(rng, service, threads, *requests)


EVERY_LABEL = tuple(range(len(simulator.LABELS)))
FAULTS = {
    "3x slower throughout": simulator.Fault("step", 0, simulator.DURATION_S, EVERY_LABEL, 3),
    "3x slower for 2 minutes": simulator.Fault("step", 700, 820, EVERY_LABEL, 3),
    "one label 3x slower throughout": simulator.Fault("step", 0, simulator.DURATION_S, (4,), 3),
    "only errors for 1 minute": simulator.Fault("errors", 700, 760, EVERY_LABEL, 1),
    "no answers for 1 minute": simulator.Fault("hang", 700, 760, EVERY_LABEL, 0),
}


def statuses(seed, folder, faults, healthy_days, rate=None):
    suggest(simulated(seed, 0, rate=rate), folder)
    cases = [("healthy", None)] * healthy_days + [(name, FAULTS[name]) for name in faults]
    return [
        (name, check(simulated(seed, day, fault, rate), folder).status.value)
        for day, (name, fault) in enumerate(cases, 1)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_another_healthy_run_passes_and_a_bad_one_does_not(seed, tmp_path):
    found = dict(statuses(seed, tmp_path, FAULTS, healthy_days=1, rate="low"))
    assert found["healthy"] == "passed"
    assert {found["3x slower throughout"], found["3x slower for 2 minutes"]} <= {"failed", "stopped"}
    assert found["only errors for 1 minute"] == found["no answers for 1 minute"] == "stopped"


if __name__ == "__main__":
    tally = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        for system in range(100, 140):
            for case, status in statuses(system, Path(scratch), FAULTS, healthy_days=3):
                tally[case][status] += 1
    for case, counts in tally.items():
        print(f"{case}: {dict(counts)}")
