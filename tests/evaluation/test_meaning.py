"""What rules mean at the edges: silence, hangs, warm-ups, ramp-downs and missing data."""

from dataclasses import replace

import numpy as np
import pytest

from loadfuse.analysis.anomalies import DetectorSettings
from loadfuse.model.dimensions import MOST_LABELS, NESTED, OUTSIDE_MAIN, TRANSACTION, UNMEASURED
from loadfuse.model.timeline import Clock
from loadfuse.rules.autostop import Element, autostop_rules
from tests.support.samples import T0_MS, T0_S, batch_of, begun, ending, fired_s, judged, steady

ERRORS_FOR_5S = "percentage(error) > 10 for 5s, stop"
LOW_RATE = "avg(requests_per_sec) < 5 for 3s, stop"


def outcomes(result):
    return [rule.outcome.value for rule in result.rules]


def test_empty_seconds_neither_extend_nor_break_a_streak():
    failures = [ending(at_ms, code="503") for at_ms in (1500, 5500)]
    assert fired_s(judged([failures[0], ending(60_000)], ERRORS_FOR_5S)) is None
    assert fired_s(judged(failures, ERRORS_FOR_5S)) == 6
    assert fired_s(judged([*failures, ending(3000)], ERRORS_FOR_5S)) is None


def test_a_slowdown_fires_as_fast_after_a_long_healthy_run():
    run = steady(0, 7200, 3) + steady(7200, 7210, 3, elapsed=400)
    assert fired_s(judged(run, "p90(response_time_ms) > 300 for 3s, stop")) == 7203


def test_a_collapse_in_the_last_minute_does_not_pass():
    run = steady(0, 7200, 3) + steady(7200, 7260, 3, code="503")
    result = judged(run, "percentage(error) > 1", "percentage(error) >= 90 over 60s, stop")
    assert (outcomes(result), fired_s(result, 1)) == (["passed", "breached"], 7254)


def test_one_error_breaches_zero_and_a_half_keeps_its_half():
    run = [*steady(0, 100), ending(500, code="500")]
    assert outcomes(judged(run, "percentage(error) > 0", "percentage(error) > 0.5")) == ["breached", "passed"]


def test_a_misspelt_label_fails_the_run_and_names_the_nearest():
    result = judged(steady(0, 9, label="Login") + steady(0, 9, label="Pay"), "Logn: count(error) > 0")
    assert (result.status, outcomes(result)) == ("failed", ["no_data"])
    assert 'nearest: "Login"' in result.headline


def test_a_stop_rule_without_data_leaves_no_verdict_but_a_count_of_requests_reads_zero():
    result = judged(steady(0, 9), f"b: {LOW_RATE}", "b: count(requests) > 0")
    assert (result.status, outcomes(result)) == ("incomplete", ["no_data", "passed"])
    assert judged(steady(0, 9), "b: count(requests) < 1").status == "failed"


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("avg(latency) > 1 after 1m", "within its warm-up"),
        ("avg(latency) > 1 with 999 samples", "fewer than 999"),
        ("avg(connect_time_ms) > 1", "no connect time"),
        ("count(anomalies) > 0", "detection is off"),
        ("growth(avg(latency)) > 1% over 6s", "no two windows"),
    ],
)
def test_a_fail_rule_that_cannot_be_judged_leaves_no_verdict(rule, reason):
    result = judged(steady(0, 9), rule, missing=frozenset({"connect_ms"}))
    assert (result.exit_code, outcomes(result)) == (5, ["not_judged"])
    assert reason in result.headline


@pytest.mark.parametrize("action", ["fail", "stop"])
@pytest.mark.parametrize(
    ("breached", "held"),
    [
        ("avg(latency) > 1 over 60s", "avg(latency) > 5 over 60s"),
        ("avg(latency) > 1 for 60s", "avg(latency) > 5 for 60s"),
        ("p90(latency) > 1 over 6s for 6s", "p90(latency) > 5 over 6s for 6s"),
        ("avg(requests_per_sec) < 15 over 60s", "avg(requests_per_sec) < 9 over 60s"),
        ("count(requests) < 900 over 60s", "count(requests) < 500 over 60s"),
        ("count(requests) > 80 over 60s", "count(requests) > 100 over 60s"),
    ],
)
def test_a_window_that_never_filled_is_judged_once(breached, held, action):
    result = judged(steady(0, 9), f"{breached}, {action}")
    assert (result.exit_code, result.stop, "too short for the rule" in result.headline) == (3, None, True)
    result = judged(steady(0, 9), f"{held}, {action}")
    assert (result.exit_code, outcomes(result)) == (0, ["passed"])


def test_summed_rows_answer_averages_but_no_percentile():
    evaluator = begun(
        "avg(response_time_ms) > 20", "p50(response_time_ms) > 20", "max(response_time_ms) > 20 for 1s"
    )
    batch = batch_of(evaluator, steady(1, 9, elapsed=100))
    evaluator.add(replace(batch, count=batch.count * 10))
    evaluator.end()
    result = evaluator.snapshot()
    assert outcomes(result) == ["passed", "not_judged", "not_judged"]
    assert (result.total.count, result.total.mean_ms, result.total.p90_ms) == (800, 10, None)


def test_transactions_are_unwrapped_for_rules_and_counted_as_handed_for_autostop():
    run = steady(0, 9, 1, label="Visit", flags=TRANSACTION, code="500") + steady(
        0, 9, 1, flags=NESTED, code="500"
    )
    run += steady(0, 9, 19, flags=NESTED)
    handed = autostop_rules(Element("", {"error_rate": "99"}))
    result = judged(run, "percentage(error) > 10", "Visit: percentage(error) > 10", *handed)
    assert [rule.observed for rule in result.rules] == [5, 100, 100]
    assert result.total.count == 180


def test_transactions_that_timed_nothing_count_only_for_autostop():
    hollow = {"elapsed": 0, "flags": TRANSACTION | UNMEASURED}
    run = steady(0, 9, 1, elapsed=600) + steady(0, 9, 1, elapsed=600, label="Buy", flags=TRANSACTION)
    run += steady(0, 9, 4, label="Buy", **hollow) + steady(0, 9, 2, label="Never", **hollow)
    rules = "Buy: avg(response_time_ms) > 500", "Never: count(error) > 0", "each(.): min(latency) < 1"
    result = judged(run, *rules, *autostop_rules(Element("", {"avg_response_time": "500"})))
    assert outcomes(result) == ["breached", "no_data", "passed", "passed"]
    assert [rule.observed for rule in result.rules] == [600, None, 300, 150]
    assert {label: figures.count for label, figures in result.labels.items()} == {"a": 9, "Buy": 9}
    assert result.notes[0].startswith(
        'Left out 54 transactions in which JMeter timed no request, such as "Buy"'
    )


def test_the_silence_of_a_slow_tear_down_is_no_low_rate():
    run = [*steady(0, 9), ending(19_000, 9000, flags=OUTSIDE_MAIN)]
    assert outcomes(judged(run, "avg(requests_per_sec) < 5 for 3s")) == ["passed"]


def test_a_low_rate_rule_that_ending_threads_always_pause_says_so():
    run = [sample for second in range(40) for sample in steady(second, second + 1, threads=2 - second % 2)]
    (verdict,) = judged(run, "avg(requests_per_sec) < 50 over 5s, stop").rules
    assert (verdict.outcome, "winds down" in verdict.evidence) == ("not_judged", True)


def test_set_up_and_tear_down_count_in_figures_but_fire_no_stop():
    run = steady(0, 9) + steady(9, 19, code="503", flags=OUTSIDE_MAIN)
    assert outcomes(judged(run, ERRORS_FOR_5S, "count(error) > 0")) == ["passed", "breached"]


def test_a_low_rate_fires_in_silence_but_not_in_a_ramp_down():
    assert fired_s(judged([*steady(0, 9), ending(30_000)], LOW_RATE)) == 12
    ramp_down = [
        sample
        for step in range(4)
        for sample in steady(9 + 10 * step, 19 + 10 * step, 4 - step, threads=4 - step)
    ]
    assert fired_s(judged(steady(0, 9) + ramp_down, LOW_RATE)) is None


def test_a_lower_plateau_is_judged_again():
    assert fired_s(judged(steady(0, 9) + steady(9, 90, 2, threads=2), LOW_RATE)) == 41


def test_a_label_that_starts_late_has_no_low_rate_before_that():
    assert (
        fired_s(
            judged(steady(0, 60) + steady(30, 60, label="b"), "b: avg(requests_per_sec) < 5 over 10s, stop")
        )
        is None
    )


def hang(rule, ages_ms, healthy_s=30, seconds=40):
    """Requests that stay unanswered after a healthy spell. Their ages are those at its end."""
    evaluator = begun(rule, live=True)
    evaluator.add(batch_of(evaluator, steady(0, healthy_s)))
    evaluator.advance(T0_S + healthy_s)
    for waited_s in range(1, seconds):
        waiting = [
            ending((healthy_s + waited_s) * 1000 - 1, max(0, age + 1000 * waited_s)) for age in ages_ms
        ]
        evaluator.advance(T0_S + healthy_s + waited_s, batch_of(evaluator, waiting))
    return evaluator.snapshot()


def test_requests_in_flight_stand_in_for_response_times_but_are_in_no_figure():
    result = hang("avg(response_time_ms) > 2000 for 5s, stop", [0, 0])
    assert (fired_s(result), result.stop.observed) == (37, 7000)
    assert (result.total.count, result.total.max_ms) == (300, 10)
    assert hang("p90(response_time_ms) > 2000 for 5s, stop", [0, 500]).stop.observed == 7500


def test_one_request_in_flight_is_watched_only_by_its_own_metric():
    assert fired_s(hang("avg(response_time_ms) > 2000 for 5s, stop", [0])) is None
    assert fired_s(hang("max(in_flight_ms) > 2000, stop", [0])) == 33


@pytest.mark.parametrize("clause", ["", ", stop", " over 3s"])
def test_a_wait_counts_in_full_though_no_second_ends_late_enough_in_it(clause):
    evaluator = begun(f"max(in_flight_ms) > 1000{clause}", live=True)
    evaluator.add(batch_of(evaluator, [*steady(0, 9), ending(5900, 1800)]))
    evaluator.advance(T0_S + 5, batch_of(evaluator, [ending(4999, 900)]))
    evaluator.end()
    (verdict,) = evaluator.snapshot().rules
    assert (verdict.outcome, verdict.observed) == ("breached", 1800)


@pytest.mark.parametrize("flags", [0, TRANSACTION])
def test_quick_answers_break_a_streak_of_long_waits(flags):
    evaluator = begun("a: max(in_flight_ms) > 500 for 5s, stop", live=True)
    evaluator.add(batch_of(evaluator, steady(0, 12, flags=flags)))
    for second in (2, 9):
        evaluator.advance(T0_S + second, batch_of(evaluator, [ending(second * 1000 - 1, 800, flags=flags)]))
    evaluator.end()
    assert outcomes(evaluator.snapshot()) == ["passed"]


def test_neither_a_whole_transaction_nor_a_pause_of_jmeter_is_a_wait():
    evaluator = begun("each(.): max(in_flight_ms) > 1000, stop", live=True)
    run = [ending(11_050, 10_100), ending(15_000, 30), ending(15_000, 3000, "Visit", flags=TRANSACTION)]
    evaluator.add(batch_of(evaluator, run))
    evaluator.note_pause(T0_MS + 1000, T0_MS + 11_000)
    evaluator.end()
    (verdict,) = evaluator.snapshot().rules
    assert (verdict.outcome, verdict.observed) == ("passed", 30)


def test_a_label_that_is_never_answered_has_an_age_but_no_response_time():
    evaluator = begun("Pay: max(in_flight_ms) > 1000", "Pay: avg(response_time_ms) > 1000", live=True)
    evaluator.add(batch_of(evaluator, steady(0, 9)))
    evaluator.advance(T0_S + 9, batch_of(evaluator, [ending(8999, 8000, "Pay")]))
    age, response_time = evaluator.snapshot().rules
    assert (age.outcome, age.observed, response_time.outcome) == ("breached", 8000, "no_data")
    assert response_time.evidence == '"Pay" was seen, but had no finished sample that this rule judges'


def test_a_hang_reaches_the_cumulative_autostop_percentile():
    properties = {
        "percentile_value": "90",
        "percentile_response_time": "1500",
        "percentile_response_time_secs": "2",
    }
    result = hang(*autostop_rules(Element("", properties)), [0, 0])
    assert (fired_s(result), result.stop.observed) == (36, 6000)


def test_young_requests_in_flight_show_no_recovery():
    evaluator = begun("avg(response_time_ms) > 100 for 3s, stop")
    evaluator.add(batch_of(evaluator, [ending(900, 500), ending(2900, 500)]))
    evaluator.advance(T0_S + 2, batch_of(evaluator, [ending(1999, 5), ending(1999, 5)]))
    evaluator.end()
    assert fired_s(evaluator.snapshot()) == 3


def test_samples_after_a_stop_are_counted_apart_and_late_ones_are_not():
    evaluator = begun("count(error) > 0, stop", "max(response_time_ms) > 100")
    evaluator.add(batch_of(evaluator, [ending(500, code="503"), ending(1100, 999)]))
    evaluator.advance(T0_S + 1)
    evaluator.halt()
    evaluator.add(batch_of(evaluator, [ending(900), ending(4000, 3000, code="500")]))
    evaluator.end()
    result = evaluator.snapshot()
    assert (result.total.count, result.samples_after_stop, outcomes(result)) == (2, 2, ["breached", "passed"])


def test_labels_past_the_limit_are_pooled_and_named_ones_stay_exact():
    labels = [f"/item/{number}" for number in range(100_000)]
    run = [ending(place, place % 100, label) for place, label in enumerate(labels)]
    rules = (
        "/item/99999: max(response_time_ms) > 1",
        "matching(7$): count(requests) > 1",
        "each(.): max(latency) > 99",
    )
    result = judged(run, *rules)
    assert [rule.observed for rule in result.rules] == [99, 10_000, None]
    assert result.rules[2].outcome == "not_judged"
    assert (result.total.count, result.total.mean_ms) == (100_000, np.mean(range(100)))
    assert len(result.labels) == MOST_LABELS + 3
    assert '"/item/5000"' in result.notes[0]


def test_tear_down_threads_fire_no_stop():
    run = steady(0, 9) + steady(9, 19, threads=50, flags=OUTSIDE_MAIN)
    rules = "max(threads_per_engine) > 8, stop", "max(threads_per_engine) > 8"
    assert outcomes(judged(run, *rules)) == ["passed", "breached"]


def test_a_transaction_answers_no_rule_on_what_jmeter_does_not_record_for_it():
    evaluator = begun(
        "Visit: percentage(5xx) > 1",
        "Visit: percentage(error except 429) > 1 for 2s, stop",
        "Visit: avg(latency) > 1",
        "each(.): percentage(error except 429) > 1",
    )
    batch = batch_of(
        evaluator, steady(0, 9, code="429") + steady(0, 9, label="Visit", code="", flags=TRANSACTION)
    )
    evaluator.add(
        replace(batch, latency_ms=batch.latency_ms * (evaluator.contexts["flags"][batch.context] == 0))
    )
    evaluator.end()
    assert outcomes(evaluator.snapshot()) == ["not_judged"] * 3 + ["passed"]


def test_an_anomaly_of_a_transaction_does_not_make_it_answer_for_its_codes():
    visits = {"label": "Visit", "code": "", "flags": TRANSACTION}
    run = steady(0, 200) + steady(0, 120, **visits) + steady(120, 200, elapsed=900, **visits)
    result = judged(
        run, "Visit: percentage(5xx) > 1", "Visit: count(anomalies) > 0", detector=DetectorSettings()
    )
    assert outcomes(result) == ["not_judged", "breached"]


def test_a_stop_rule_on_anomalies_cannot_fire_while_detection_is_off():
    result = judged(steady(0, 9), "count(anomalies) < 1 for 2s, stop")
    assert (result.stop, outcomes(result)) == (None, ["not_judged"])


def test_a_name_that_is_only_seen_in_flight_has_no_count():
    evaluator = begun("each(Pay): count(requests) < 5")
    evaluator.add(batch_of(evaluator, steady(0, 2, label="Pay ann")))
    evaluator.advance(T0_S + 1, batch_of(evaluator, [ending(999, label="Pay ${__UUID}")]))
    evaluator.end()
    assert evaluator.snapshot().rules[0].observed == 20


def test_seconds_that_a_halt_leaves_unsettled_fire_no_low_count():
    evaluator = begun(LOW_RATE)
    evaluator.add(batch_of(evaluator, steady(0, 5)))
    evaluator.advance(Clock(T0_S + 15, T0_S + 15, T0_S + 5))
    evaluator.halt()
    evaluator.end()
    assert evaluator.snapshot(problems=["an engine was lost"]).status == "incomplete"


@pytest.mark.parametrize("joins_s", [0, 5, 10])
def test_each_engine_has_the_figures_of_its_own_requests_whenever_the_second_joins(joins_s):
    transactions = steady(0, 10, label="t", elapsed=9, flags=TRANSACTION)
    by_engine = {
        "first": steady(0, 10, elapsed=7) + steady(2, 4, code="503") + transactions,
        "second": steady(joins_s, joins_s + 5, per_second=3),
    }
    evaluator = begun()
    for second in range(15):
        due = [
            replace(sample, engine=engine)
            for engine, samples in by_engine.items()
            for sample in samples
            if sample.end_ms // 1000 == second
        ]
        evaluator.add(batch_of(evaluator, due))
        evaluator.advance(T0_S + second + 1)
        assert bool(evaluator.snapshot().engines) == (second >= joins_s)
    assert evaluator.snapshot().engines == {name: judged(own).total for name, own in by_engine.items()}
