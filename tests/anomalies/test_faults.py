"""What is notified, when, and with which figures."""

from dataclasses import replace

import numpy as np
import pytest

from loadfuse.analysis.anomalies import SERIES, Detector, DetectorSettings
from tests.anomalies.runs import Label, detect, during, names, of, part, second, timeline

MEAN = "response_time_ms"


def slow(seconds, *spells):
    return timeline(seconds, Label(ms=during(seconds, 100, *spells)))


@pytest.mark.parametrize(
    ("metric", "figure", "normal", "faulty", "shown"),
    [
        (MEAN, "ms", 100, 300, (100, 300)),
        ("latency", "ms", 100, 300, (90, 270)),
        ("p90_response_time_ms", "tail", 1.5, 6, (150, 600)),
        ("error", "error_share", 0.05, 0.5, (5, 50)),
        ("requests_per_sec", "rate", 50, 10, (50, 10)),
        ("response_bytes", "size", 1000, 150, (1000, 150)),
        ("response_bytes", "size", 1000, 9000, (1000, 9000)),
    ],
)
def test_each_series_reports_its_fault_on_the_label_that_has_it(metric, figure, normal, faulty, shown):
    victim = Label(**{"rate": 50, figure: during(500, normal, (300, 400, faulty))})
    anomalies = detect(timeline(500, victim, Label()))
    (found,) = of(anomalies, metric)
    assert 300 <= second(found.start_ms) <= 306
    assert 314 <= second(found.notified_ms) <= 320
    assert second(found.end_ms) == pytest.approx(400, abs=2)
    assert (found.expected, found.observed) == pytest.approx(shown, rel=0.15)
    assert not found.ongoing
    assert {anomaly.label for anomaly in anomalies} <= {"label 1", None}


def test_forty_healthy_seconds_are_enough_to_see_a_threefold_slowdown():
    (found,) = of(detect(timeline(60, Label(ms=during(60, 20, (40, 60, 60))))), MEAN)
    assert second(found.notified_ms) <= 56
    assert found.ongoing


def test_a_thin_label_is_judged_over_longer_points():
    run = timeline(700, Label(rate=0.5, ms=during(700, 100, (400, 600, 250))), Label())
    assert len(of(detect(run), MEAN)) == 1


def test_a_drift_is_found_before_the_baseline_follows_it():
    run = timeline(600, Label(ms=np.interp(np.arange(600), [300, 600], [100, 300])))
    assert 300 < second(of(detect(run), MEAN)[0].notified_ms) < 420


@pytest.mark.parametrize(("run_weight", "points"), [(1, 19), (2, 11), (4, 7)])
def test_the_run_weight_sets_how_many_points_in_a_row_notify(run_weight, points):
    settings = DetectorSettings(run_weight=run_weight)
    end = 300 + 2 * points
    assert detect(slow(400, (300, end - 2, 1000)), settings) == []
    assert [second(each.notified_ms) for each in of(detect(slow(400, (300, end, 1000)), settings), MEAN)] == [
        end
    ]


def test_alternating_points_never_notify():
    assert detect(slow(600, *((start, start + 2, 1000) for start in range(300, 600, 4)))) == []


def test_scattered_points_notify_once_they_pass_18_of_30():
    run = slow(420, *((start, start + 4, 1000) for start in range(300, 420, 6)))
    (found,) = of(detect(run, DetectorSettings(run_weight=1)), MEAN)
    assert (second(found.start_ms), second(found.notified_ms)) == (300, 356)


def test_sensitivity_narrows_the_band():
    run = slow(400, (300, 400, 120))
    assert detect(run) == []
    assert of(detect(run, DetectorSettings(sensitivity=2)), MEAN)


def test_the_harmless_direction_is_a_setting():
    run = timeline(400, Label(ms=during(400, 100, (300, 400, 30)), rate=during(400, 20, (300, 400, 60))))
    assert detect(run) == []
    both = detect(run, DetectorSettings(both_directions=True))
    assert of(both, MEAN)
    assert of(both, "requests_per_sec")


@pytest.mark.parametrize("missing", [frozenset(), frozenset({"threads"})])
def test_a_hang_stays_one_open_anomaly_for_as_long_as_it_lasts(missing):
    run = timeline(1300, Label(rate=during(1300, 20, (200, 1200, 0))), threads=0 if missing else 20)
    (hanging,) = detect(part(run, 0, 1200), missing=missing)
    assert (hanging.metric, hanging.observed, hanging.ongoing) == ("requests_per_sec", 0, True)
    assert second(hanging.notified_ms) <= 220
    assert detect(run, missing=missing) == [replace(hanging, ongoing=False)]


def test_one_label_hanging_in_a_paced_plan_is_found():
    pace = during(600, 40, (0, 150, 10))
    run = timeline(600, Label(rate=pace * during(600, 1, (400, 500, 0))), Label(rate=pace))
    assert [(each.label, each.metric) for each in detect(run)] == [("label 1", "requests_per_sec")]


def test_a_lasting_shift_becomes_the_baseline_so_that_the_next_one_shows():
    first, later = of(detect(slow(1200, (200, 1200, 200), (900, 1200, 400))), MEAN)
    assert 300 <= second(first.end_ms) - second(first.start_ms) <= 360
    assert not first.ongoing
    assert (later.expected, later.observed) == pytest.approx((200, 400), rel=0.05)


@pytest.mark.parametrize(
    ("length", "ms", "notified"),
    [(30, 300, False), (30, 900, True), (150, 300, True)],
    ids=["same", "worse", "longer"],
)
def test_a_habit_is_reported_three_times_and_then_only_when_it_gets_worse(length, ms, notified):
    habit = [(start, start + 30, 300) for start in range(200, 1200, 200)]
    found = of(detect(slow(1500, *habit, (1200, 1200 + length, ms))), MEAN)
    starts = [200, 400, 600] + [1200] * notified
    assert [second(each.start_ms) for each in found] == pytest.approx(starts, abs=2)


def test_the_whole_test_is_reported_unless_it_has_only_one_label():
    label = Label(ms=during(400, 100, (300, 400, 300)))
    assert {each.label for each in detect(timeline(400, label))} == {"label 1"}
    assert {each.label for each in detect(timeline(400, label, label))} == {"label 1", "label 2", None}


def test_the_whole_test_shows_a_slowdown_of_labels_too_rare_to_have_a_baseline():
    run = timeline(400, *[Label(rate=0.03, ms=during(400, 100, (300, 400, 300)))] * 300)
    assert of(detect(run), MEAN, label=None)


def test_one_label_with_a_baseline_does_not_hide_a_slowdown_of_the_rare_ones():
    rare = [Label(rate=0.03, ms=during(400, 100, (300, 400, 300)))] * 300
    assert of(detect(timeline(400, Label(rate=during(400, 1, (250, 400, 0))), *rare)), MEAN, label=None)


def test_a_missing_column_has_no_series():
    seen = set()
    missing = frozenset({"errors", "latency_ms", "received_bytes"})
    detect(slow(100), missing=missing, on_points=lambda points: seen.update(points.series))
    assert {SERIES[series] for series in seen} == {MEAN, "p90_response_time_ms", "requests_per_sec"}


def test_points_show_the_band_in_display_units():
    calls = []
    detect(slow(400, (300, 400, 1000)), on_points=calls.append)
    row, series, end_s, value, low, high, deviating = (
        np.concatenate([getattr(points, name) for points in calls]) for name in vars(calls[0])
    )
    at = second(1000 * end_s)
    mean, rate = ((row == 1) & (series == SERIES.index(name)) for name in (MEAN, "requests_per_sec"))
    assert np.array_equal(np.isnan(high[mean]), at[mean] <= 40)
    assert np.array_equal(deviating[mean], at[mean] > 300)
    assert (value > high)[deviating].all()
    assert low[mean][-1] == pytest.approx(76, rel=0.05)
    assert high[mean][-1] == pytest.approx(131, rel=0.05)
    assert value[mean][-1] == pytest.approx(1000, rel=0.1)
    assert value[rate & (at > 40)].mean() == pytest.approx(20, rel=0.05)


def test_a_restart_closes_what_is_open_and_learns_afresh():
    first = slow(330, (300, 330, 300))
    detector = Detector(DetectorSettings(), names(first))
    detector.add(first)
    assert of(detector.anomalies(), MEAN)[0].ongoing
    detector.restart()
    assert not of(detector.anomalies(), MEAN)[0].ongoing
    detector.add(replace(slow(300, (0, 200, 1000), (200, 300, 5000)), first_s=first.first_s + 200_000))
    old, new = of(detector.anomalies(), MEAN)
    assert (second(old.end_ms), second(new.start_ms)) == (330, 200_200)
