"""Seeded random runs and rules: batching changes nothing, and the answers are those of a naive reference."""

import random

import pytest

from loadfuse.errors import InputError
from loadfuse.evaluation import evaluator as evaluator_module
from loadfuse.evaluation.judges import windows
from loadfuse.model.timeline import Clock
from loadfuse.rules.autostop import AutoStopRule
from loadfuse.rules.syntax import parse_rule
from tests.support import reference
from tests.support.samples import T0_S, batch_of, begun, ending, fired_s, judged

SEEDS = range(60)
TIMES = [
    f"{aggregate}({metric})"
    for aggregate in ("avg", "min", "max", "stdev", "p50", "p90", "p999")
    for metric in ("response_time_ms", "latency")
]
OTHERS = {
    "percentage(error)": 100,
    "percentage(error except 429)": 60,
    "percentage(5xx)": 60,
    "count(error)": 30,
    "count(requests)": 40,
    "avg(requests_per_sec)": 8,
}


def random_run(rng):
    samples = []
    for second in range(1, rng.choice([4, 30, 120])):
        if second == 1 or rng.random() < 0.15:
            rate, slow, failing = rng.choice([0, 1, 3, 9]), rng.choice([20, 60, 200]), rng.choice([0, 0.2, 1])
        for _ in range(rng.randint(second == 1, 2 * rate + (second == 1))):
            code = rng.choice(["503", "429"]) if rng.random() < failing else "200"
            label = rng.choice(["a", "a", "b", "late" if second > 20 else "b"])
            samples.append(ending(second * 1000 + rng.randrange(1000), rng.randrange(slow), label, code))
    return samples


def random_rule(rng):
    figure = rng.choice([rng.choice(TIMES), rng.choice(list(OTHERS))])
    limit = rng.randrange(2 * OTHERS.get(figure, 120)) / 2 + 0.01 * figure.startswith("stdev")
    clauses = rng.choice(["", "so far", f"over {rng.randint(1, 25)}s", f"over {rng.randint(2, 5)}s"])
    if clauses.startswith("over") and rng.random() < 0.25:
        figure, limit = f"growth({figure})", rng.randrange(-50, 200) + 0.001
    else:
        clauses += rng.choice(["", f" for {rng.randint(1, 8)}s"])
    clauses += rng.choice(["", "", f" after {rng.randint(1, 9)}s"]) + rng.choice(["", "", " with 4 samples"])
    scope = rng.choice(["", "", "a: ", "late: ", "matching(a): ", "each(.): "])
    operator, action = rng.choice([">", ">", ">=", "<", "<="]), rng.choice(["stop", "fail"])
    try:
        rule = parse_rule(f"{scope}{figure} {operator} {limit} {clauses}, {action}")
    except InputError:
        return random_rule(rng)
    if (
        rule.so_far
        and rule.aggregate == "percentile"
        and "latency" not in figure
        and not scope
        and operator == ">"
    ):
        return AutoStopRule(**vars(rule), equal_seconds=rng.random() < 0.7)
    return rule


def case(seed):
    rng = random.Random(seed)
    samples = random_run(rng)
    start_ms = min(sample.end_ms - sample.elapsed for sample in samples)
    weighed = AutoStopRule(
        **vars(
            parse_rule(f"p{rng.choice([50, 90, 100])}(response_time_ms) > {rng.randrange(99)} so far for 2s")
        ),
        equal_seconds=True,
    )
    return rng, samples, [weighed, *(random_rule(rng) for _ in range(25))], start_ms


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_equal_those_of_the_naive_reference(seed):
    _, samples, rules, start_ms = case(seed)
    result = judged(samples, *rules, start_ms=start_ms)
    for place, (rule, verdict) in enumerate(zip(rules, result.rules, strict=True)):
        if rule.over_time:
            found = verdict.at_ms and (fired_s(result, place), pytest.approx(verdict.observed))
            assert reference.first_breach(rule, samples, start_ms) == found, rule.text
        elif not rule.metric.per_second and verdict.observed is not None:
            first_ms = (-(-start_ms // 1000) + rule.warm_up_s) * 1000 if rule.warm_up_s else 0
            groups = [[s for s in group if s.end_ms >= first_ms] for group in reference.groups(rule, samples)]
            values = [value for group in groups if (value := reference.figure(rule, group, 1)) is not None]
            expected = min(values) if rule.below else max(values)
            assert verdict.observed == pytest.approx(expected), rule.text
            assert (verdict.outcome == "breached") == reference.OPERATORS[rule.operator](expected, rule.limit)


@pytest.mark.parametrize("seed", SEEDS)
def test_figures_equal_those_of_the_naive_reference(seed):
    _, samples, _, start_ms = case(seed)
    result = judged(samples, start_ms=start_ms)
    for label, figures in [(None, result.total), *result.labels.items()]:
        own = [sample for sample in samples if label in (None, sample.label)]
        times = [sample.elapsed for sample in own]
        span_ms = max(s.end_ms for s in own) - min(s.end_ms - s.elapsed for s in own)
        assert (figures.count, figures.errors) == (len(own), sum(sample.failed for sample in own))
        assert (figures.min_ms, figures.max_ms, figures.mean_ms) == (
            min(times),
            max(times),
            sum(times) / len(own),
        )
        found = figures.p50_ms, figures.p90_ms, figures.p95_ms, figures.p99_ms
        assert found == pytest.approx([reference.percentile(times, p) for p in (50, 90, 95, 99)])
        assert figures.requests_per_sec == (pytest.approx(1000 * len(own) / span_ms) if span_ms else None)


@pytest.mark.parametrize("seed", SEEDS)
def test_how_samples_are_batched_changes_nothing(seed, monkeypatch):
    rng, samples, rules, start_ms = case(seed)
    at_once = judged(samples, *rules, start_ms=start_ms)

    # Small limits make a short run cross every boundary that a long one would.
    monkeypatch.setattr(windows, "LATEST_ARRIVAL_S", rng.choice([0, 3]))
    monkeypatch.setattr(evaluator_module, "VALUES_PER_STEP", rng.choice([10, 100, 10_000]))
    evaluator = begun(*rules, start_ms=start_ms)
    waiting = sorted(samples, key=lambda sample: sample.end_ms + rng.randrange(3000))
    while waiting:
        size = rng.choice([1, 2, 10, 80])
        evaluator.add(batch_of(evaluator, waiting[:size]))
        if (waiting := waiting[size:]) and rng.random() < 0.7:
            evaluator.advance(T0_S + min(sample.end_ms for sample in waiting) // 1000)
    evaluator.end()
    in_pieces = evaluator.snapshot()

    for whole, pieces in zip(at_once.rules, in_pieces.rules, strict=True):
        assert (pieces.outcome, pieces.at_ms, pieces.breaches) == (
            whole.outcome,
            whole.at_ms,
            whole.breaches,
        ), whole.text
        assert (pieces.observed, pieces.label) == (pytest.approx(whole.observed), whole.label), whole.text
    assert (in_pieces.status, in_pieces.total, in_pieces.labels) == (
        at_once.status,
        at_once.total,
        at_once.labels,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_samples_that_all_arrive_late_still_fire_their_rule_at_the_same_second(seed):
    rng, samples, rules, start_ms = case(seed)
    rules = [
        rule
        for rule in rules
        if rule.hold_s and not (rule.window_s or rule.so_far or rule.counts or rule.below)
    ]
    rules.append(parse_rule("percentage(error) > 50 for 3s"))
    evaluator, late_s = begun(*rules, start_ms=start_ms), rng.randint(1, 9)
    for second in range(samples[-1].end_ms // 1000 + 1):
        evaluator.add(batch_of(evaluator, [sample for sample in samples if sample.end_ms // 1000 == second]))
        evaluator.advance(Clock(T0_S + second + late_s + 1, T0_S + second + late_s + 1, T0_S + second + 1))
    evaluator.end()
    on_time = judged(samples, *rules, start_ms=start_ms)
    assert [rule.at_ms for rule in evaluator.snapshot().rules] == [rule.at_ms for rule in on_time.rules]
