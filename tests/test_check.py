"""`loadfuse check` and `loadfuse.check`, from a file to an exit status."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import loadfuse
from loadfuse.cli import main
from loadfuse.reports.result_json import read_result
from tests.support.plans import autostop, get, group, plan
from tests.support.samples import T0_MS, steady, write_jtl

HEALTHY = steady(0, 20, label="Home") + steady(0, 20, 2, label="Pay", elapsed=5)
FALLS_OVER = steady(0, 10) + steady(10, 20, code="503")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jtl(tmp_path / "healthy.jtl", HEALTHY)
    write_jtl(tmp_path / "bad.jtl", FALLS_OVER)


def command(*arguments, **options):
    return CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False, **options)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["healthy.jtl", "--rule", "count(error) > 0"], 0, "PASSED: 2 of 2 rules held (240 requests)"),
        (["bad.jtl", "--rule", "count(error) > 0, warn"], 0, "warning"),
        (["bad.jtl", "--rule", "count(error) > 0"], 3, "FAILED: count(error) was 100, above 0"),
        (
            ["bad.jtl", "-Jloadfuse.rule=count(error) > 0", "--rule=count(error) > 15, stop"],
            4,
            "WOULD HAVE STOPPED at 00:12",
        ),
        (["healthy.jtl", "--rule", "avg(connect_time_ms) > 1"], 5, "INCOMPLETE: "),
        (["healthy.jtl", "--rule", "avg(connect_time_ms) > 1", "--allow-unjudged"], 0, "not judged"),
        (["healthy.jtl", "--rule", "avg(error) > 1"], 2, 'loadfuse: --rule: "avg(error) > 1"'),
        (["bad.jtl", "--config", ""], 2, "config is empty"),
        (["bad.jtl", "--config=a.yaml", "--config=b.yaml"], 2, "given twice"),
        (
            ["bad.jtl", "-Jloadfuse.rule=count(error) > 0", "-Jloadfuse.rule=count(5xx) > 999"],
            2,
            "given twice",
        ),
        (["bad.jtl", "-JLoadfuse.rule=count(error) > 0"], 2, "Write -Jloadfuse.rule"),
        (["bad.jtl", "--rule", "b: count(error) > 0, stop"], 5, 'no sample is labelled "b"'),
        (["bad.jtl", "--baseline=healthy.jtl", "--baseline=bad.jtl"], 2, "given twice"),
        (["bad.jtl", "--run", "2"], 2, "the results hold 1 run"),
        (["bad.jtl", "--run", "first"], 2, "--run is a number"),
        (["missing.jtl"], 2, "missing.jtl"),
        (["healthy.jtl", "--html", "no/such/folder.html"], 2, "cannot be written there"),
        (["healthy.jtl", "--json", "."], 2, "cannot be written there"),
        (["healthy.jtl", "--json", "healthy.jtl"], 2, "would overwrite"),
    ],
)
def test_exit_status_and_last_word(arguments, code, said):
    done = command(*arguments)
    assert done.exit_code == code
    assert said in done.output


def test_an_empty_file_does_not_pass():
    Path("empty.jtl").touch()
    assert command("empty.jtl").exit_code == 2


def test_result_json_has_the_public_keys_and_covers_the_whole_file():
    packed = gzip.compress(Path("bad.jtl").read_bytes())
    done = command("-", "--rule", "percentage(error) > 10 for 5s, stop", "--json", "-", input=packed)
    result = json.loads(done.stdout)
    assert (result["format"], result["status"], result["anomalies"]) == (1, "stopped", [])
    stop = {"rule": "percentage(error) > 10 for 5s, stop", "at_ms": T0_MS + 15_000, "observed": 100}
    assert result["stop"].items() >= stop.items()
    assert (
        result["rules"][0].items() >= {"text": stop["rule"], "outcome": "breached", "observed": 100}.items()
    )
    times = dict.fromkeys(("mean_ms", "min_ms", "max_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms"), 10)
    figures = {"count": 200, "errors": 100, **times, "requests_per_sec": pytest.approx(200 / 19.892)}
    assert (result["total"], result["labels"]) == (figures, {"a": figures})


def test_a_result_read_back_equals_the_one_written():
    rules = ["percentage(error) > 10 for 5s, stop", "each(.): change(avg(latency)) > 1%"]
    result = loadfuse.check("bad.jtl", rules=rules, baseline="healthy.jtl", json="result.json")
    assert read_result(Path("result.json")) == result


def test_a_stored_result_of_format_1_opens_whole_and_serves_as_a_baseline():
    stored = Path(__file__).with_name("stored") / "result-format-1.json"
    assert read_result(stored).stop.at_ms == T0_MS + 15_000
    rule = "matching(a): change(p75(latency)) > 1%"
    with pytest.raises(loadfuse.InputError, match="baseline's run is stopped"):
        loadfuse.check("bad.jtl", rules=rule, baseline=stored)
    result = loadfuse.check("bad.jtl", rules=rule, baseline=stored, allow_unjudged=True)
    assert (result.rules[0].observed, result.baseline.total.count) == (0, 200)


def test_a_plan_gives_its_rules_and_says_which_scopes_it_cannot_reproduce():
    inner = group(get(), autostop("Inner", avg_response_time=1))
    Path("plan.jmx").write_text(plan(autostop(error_rate="${__P(limit,100)}"), inner, group(get())))
    done = command("bad.jtl", "--plan", "plan.jmx")
    assert (done.exit_code, "its element sees only a part of the plan" in done.output) == (5, True)
    assert command("bad.jtl", "--plan", "plan.jmx", "--allow-unjudged").exit_code == 0
    assert command("bad.jtl", "--plan", "plan.jmx", "-Jlimit=10").exit_code == 4


def test_an_element_in_the_only_thread_group_sees_the_whole_file():
    Path("plan.jmx").write_text(plan(group(get(), autostop(error_rate=10))))
    assert command("bad.jtl", "--plan", "plan.jmx").exit_code == 4


def test_runs_that_are_days_apart_are_judged_apart():
    later = steady(3 * 86_400, 3 * 86_400 + 3, code="503")
    write_jtl(Path("two.jtl"), steady(0, 10) + steady(10, 13, code="503") + later)
    result = loadfuse.check(
        "two.jtl",
        rules=["percentage(error) > 10 for 5s, stop", "avg(requests_per_sec) < 5 for 2s, stop"],
        run="all",
    )
    assert (result.status, result.total.count) == ("failed", 160)
    assert [(rule.outcome, rule.at_ms) for rule in result.rules[:2]] == [("breached", None), ("passed", None)]


def test_one_file_per_engine_is_one_run():
    result = loadfuse.check(
        ["healthy.jtl", "bad.jtl"], rules=["max(active_threads) > 99", "max(threads_per_engine) > 99"]
    )
    assert [rule.observed for rule in result.rules[:2]] == [10, 5]
    assert {name: figures.count for name, figures in result.engines.items()} == {
        "healthy.jtl": 240,
        "bad.jtl": 200,
    }


@pytest.mark.parametrize("baseline", ["healthy.jtl", "healthy.json"])
def test_change_rules_compare_with_a_jtl_or_a_result(baseline):
    loadfuse.check("healthy.jtl", json="healthy.json")
    write_jtl(
        Path("slower.jtl"),
        steady(0, 20, label="Home", elapsed=11)
        + steady(0, 20, 2, label="Pay", elapsed=8)
        + steady(0, 1, label="New"),
    )
    rules = [
        "change(p95(response_time_ms)) > 20%",
        "each(.): change(avg(response_time_ms)) > 20%",
        "New: change(count(requests)) > 1%",
    ]
    result = loadfuse.check("slower.jtl", rules=rules, baseline=baseline)
    found = [(rule.outcome.value, rule.observed, rule.label) for rule in result.rules[:3]]
    assert found == [("passed", 10, None), ("breached", 60, "Pay"), ("no_data", None, "New")]
    assert 'Only this run has 1 label: "New"' in command("slower.jtl", "--baseline", baseline).output


def test_errors_where_the_baseline_had_none_are_a_breach():
    result = loadfuse.check(
        "bad.jtl", rules="change(percentage(error)) > 500%", baseline="healthy.jtl", json="out.json"
    )
    assert "went from 0 % to 50 %, above 500 %" in result.headline


def test_a_baseline_that_cannot_answer_is_refused():
    loadfuse.check("healthy.jtl", json="healthy.json")
    with pytest.raises(loadfuse.InputError, match="Give that run's JTL"):
        loadfuse.check("bad.jtl", rules="change(p75(latency)) > 1%", baseline="healthy.json")
    with pytest.raises(loadfuse.InputError, match="needs a baseline"):
        loadfuse.check("bad.jtl", rules="change(p75(latency)) > 1%")
    Path("other.json").write_text('{"Total": {}}')
    with pytest.raises(loadfuse.InputError, match="no result JSON of loadfuse"):
        loadfuse.check("bad.jtl", baseline="other.json")


def test_the_assertion_shows_the_evidence():
    loadfuse.check("healthy.jtl", rules="count(error) > 0").assert_passed()
    with pytest.raises(AssertionError, match=r"breached: count\(error\) > 0: count\(error\) was 100"):
        loadfuse.check("bad.jtl", rules="count(error) > 0").assert_passed()


def test_a_function_of_ones_own_is_a_metric():
    Path("mine.py").write_text("def good_share(seconds):\n    return 1 - seconds.errors / seconds.count\n")
    Path("load.yaml").write_text(
        "functions: {good: 'mine.py:good_share'}\nrules: ['a: avg(good) < 0.8 for 3s, stop']"
    )
    assert loadfuse.check("bad.jtl", config="load.yaml").stop.at_ms == T0_MS + 13_000
    Path("mine.py").write_text("raise SystemExit")
    assert command("bad.jtl", "--config", "load.yaml").exit_code == 2
    Path("mine.py").write_text("def good_share(seconds):\n    return 1\n")
    with pytest.raises(loadfuse.InputError, match="one value per second"):
        loadfuse.check("bad.jtl", config="load.yaml")


def test_an_anomaly_changes_the_verdict_only_through_a_rule():
    run = (
        steady(0, 300, label="Home")
        + steady(0, 200, label="Pay", elapsed=100)
        + steady(200, 300, label="Pay", elapsed=400)
    )
    write_jtl(Path("slowing.jtl"), run)
    result = loadfuse.check("slowing.jtl")
    assert (result.status, len(result.incidents)) == ("passed", 1)
    result = loadfuse.check(
        "slowing.jtl",
        rules=["Home: count(anomalies) > 0", "Pay: count(anomalies) > 0, stop", "Typo: count(anomalies) > 0"],
    )
    assert [rule.outcome for rule in result.rules[:3]] == ["passed", "breached", "no_data"]
    assert result.stop.at_ms == min(
        anomaly.notified_ms for anomaly in result.anomalies if anomaly.label == "Pay"
    )
    assert not loadfuse.check("slowing.jtl", anomalies=False).anomalies


def test_a_label_cannot_steer_the_terminal():
    write_jtl(Path("odd.jtl"), steady(0, 2, label="\x1b[2J\u202eevil\nPASSED", code="500"))
    output = command("odd.jtl", "--rule", "each(.): count(error) > 0").output
    assert "\\x1b[2J\\u202eevil\\nPASSED" in output
    assert all(line.isprintable() for line in output.split("\n"))


def saved_without_sub_results(*more_rows):
    message = '"Number of samples in transaction : 2, number of failing samples : 1"'
    rows = [f"{T0_MS + 500 * place},20,Visit,{message},false" for place in range(20)]
    Path("parents.jtl").write_text(
        "\n".join(["timeStamp,elapsed,label,responseMessage,success", *rows, *more_rows, ""])
    )
    return "parents.jtl"


def test_where_only_transactions_were_saved_they_are_the_whole_test():
    result = loadfuse.check(saved_without_sub_results(), rules="percentage(error) > 10 for 5s, stop")
    assert (result.status, result.total.errors) == ("stopped", 20)


def test_failed_requests_that_were_not_saved_count_through_their_transactions():
    results = saved_without_sub_results(f"{T0_MS},5,Ping,OK,true")
    assert loadfuse.check(results, rules="percentage(error) > 10").status == "failed"
    assert loadfuse.check(results, rules="Ping: percentage(error) > 10", auto_stop=False).status == "passed"
