"""A short spike counts only where a long run has seen nothing like it."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import loadfuse
from loadfuse.evaluation.anomalies import Detector, DetectorSettings
from tests.anomalies.runs import Label, detect, during, names, part, second, timeline

SECONDS = 1300


def spiking(*spells, rate=20, labels=1):
    return timeline(SECONDS, *[Label(rate, during(SECONDS, 100, *spells))] * labels)


@pytest.mark.parametrize(("labels", "named"), [(1, "label 1"), (3, None)])
@pytest.mark.parametrize("length", [1, 2, 6])
def test_a_record_is_notified_at_once(labels, named, length):
    (found,) = detect(spiking((1000, 1000 + length, 900), labels=labels))
    assert (found.label, found.metric, found.ongoing) == (named, "response_time_ms", False)
    assert (second(found.start_ms), second(found.notified_ms)) == (1000, 1002)
    assert (found.observed, found.expected) == pytest.approx((300 if length == 1 else 900, 100), rel=0.15)


def test_a_record_that_lasts_is_one_anomaly():
    (found,) = [each for each in detect(spiking((1000, 1100, 900))) if each.metric == "response_time_ms"]
    assert [second(ms) for ms in (found.start_ms, found.notified_ms, found.end_ms)] == [1000, 1002, 1100]


def test_only_a_higher_spike_is_the_next_record():
    found = detect(spiking((1000, 1002, 900), (1100, 1102, 1100), (1200, 1202, 4000)))
    assert [second(each.start_ms) for each in found] == [1000, 1200]


@pytest.mark.parametrize(
    "run",
    [
        pytest.param(spiking((880, 884, 900)), id="too early"),
        pytest.param(
            spiking((1000, 1004, 900), rate=during(SECONDS, 20, (0, 200, 0))), id="too little traffic"
        ),
        pytest.param(spiking((100, 101, 800), (1000, 1004, 900)), id="seen before"),
        pytest.param(spiking((1000, 1001, 900), rate=1), id="too few requests"),
        pytest.param(
            spiking((1000, 1001, 2000), rate=during(SECONDS, 20, (998, 1000, 0))), id="after a pause"
        ),
        pytest.param(
            timeline(SECONDS, Label(), Label(ms=during(SECONDS, 100, (1000, 1004, 5000)))),
            id="half the requests",
        ),
    ],
)
def test_what_is_no_record(run):
    assert detect(run) == []


@pytest.mark.parametrize("settings", [DetectorSettings(run_weight=3), DetectorSettings(sensitivity=0.25)])
def test_settings_for_a_bursty_system_leave_it_out(settings):
    run = spiking((1000, 1002, 350))
    assert (len(detect(run)), detect(run, settings)) == (1, [])


@pytest.mark.parametrize("step", [1, 7, 333])
def test_splitting_the_seconds_changes_no_record(step):
    pauses = during(SECONDS, 20, (1098, 1100, 0))
    run = spiking((959, 961, 500), (1100, 1101, 2000), (1201, 1204, 9000), rate=pauses, labels=2)
    detector = Detector(DetectorSettings(), names(run))
    for start, end in pairwise([*range(0, SECONDS, step), SECONDS]):
        detector.feed(part(run, start, end))
    assert detector.anomalies() == detect(run)
    assert [second(each.start_ms) for each in detect(run)] == [958, 1200]


@pytest.mark.parametrize(("slow_of_20", "anomalies"), [(20, 1), (19, 1), (15, 0)])
def test_nine_in_ten_requests_of_a_saved_run_must_be_slow(slow_of_20, anomalies, tmp_path):
    place = np.arange(20 * SECONDS)
    slow = (place // 40 == 500) & (place % 20 < slow_of_20)
    rows = {"timeStamp": 1_700_000_000_000 + 50 * place, "elapsed": np.where(slow, 3000, 100 + place % 7)}
    pl.DataFrame(rows | {"label": "home", "success": True}).write_csv(path := tmp_path / "run.jtl")
    assert len(loadfuse.check(path, timestamps="end").anomalies) == anomalies
