"""Runs that must raise nothing."""

import numpy as np
import pytest

from tests.anomalies.runs import Label, detect, during, timeline

SECONDS = 900
TIME = np.arange(SECONDS)
FLAT = np.ones(SECONDS)
RAMPS = np.interp(TIME, [0, 400, 600, SECONDS], [0.02, 1, 1, 0.02])
STEPS = np.array([0.2, 0.5, 1, 0.5, 0.1])[TIME * 5 // SECONDS]
QUICK_RAMP = np.minimum(1, (TIME + 1) / 60)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("threads", "pace"),
    [
        pytest.param(FLAT, FLAT, id="steady"),
        pytest.param(RAMPS, RAMPS, id="closed ramps"),
        pytest.param(STEPS, STEPS, id="closed steps"),
        pytest.param(RAMPS, FLAT, id="paced, threads ramp"),
        pytest.param(STEPS, FLAT, id="paced, threads step"),
        pytest.param(FLAT, RAMPS, id="pace ramps"),
        pytest.param(FLAT, STEPS, id="pace steps"),
        pytest.param(QUICK_RAMP, during(SECONDS, 1, (500, SECONDS, 0.2)), id="pace only steps down"),
    ],
)
def test_the_plans_own_load_shape(threads, pace, seed):
    labels = [Label(rate=rate * pace, error_share=0.005) for rate in (80, 15, 2)]
    assert detect(timeline(SECONDS, *labels, threads=100 * threads, seed=seed)) == []


def test_without_thread_counts_a_fall_in_throughput_may_be_a_ramp_down():
    run = timeline(SECONDS, Label(rate=during(SECONDS, 50, (500, SECONDS, 10))), threads=0)
    assert detect(run, missing=frozenset({"threads"})) == []


def test_a_small_thread_group_with_much_traffic_ends():
    group = during(SECONDS, 1, (400, SECONDS, 0))
    assert (
        detect(timeline(SECONDS, Label(rate=60 * group, ms=10), Label(ms=200), threads=50 + 5 * group)) == []
    )


def test_a_thread_group_with_slower_and_larger_responses_begins():
    group = during(SECONDS, 0, (400, SECONDS, 1))
    late = Label(rate=20 * group, ms=900, size=50_000)
    assert detect(timeline(SECONDS, Label(), late, threads=20 + 20 * group)) == []


@pytest.mark.parametrize("pause_s", [0, 5, 90])
@pytest.mark.parametrize("change_s", [300, 1000])
def test_thread_groups_run_one_after_the_other(change_s, pause_s):
    first = during(1400, 1, (change_s, 1400, 0))
    then = during(1400, 1, (0, change_s + pause_s, 0))
    labels = Label(20 * first), Label(20 * first, ms=80), Label(40 * then, ms=500, size=50_000)
    assert detect(timeline(1400, *labels, threads=20 * (first + then))) == []


@pytest.mark.parametrize("ramp_s", [60, 130, 300])
def test_a_login_that_each_thread_does_once(ramp_s):
    threads = 1000 * np.minimum(1, (TIME + 1) / ramp_s)
    login = Label(rate=1000 / ramp_s * (ramp_s > TIME), ms=400)
    assert detect(timeline(SECONDS, login, Label(rate=threads / 20), threads=threads)) == []


@pytest.mark.parametrize("period_s", [10, 30, 60])
def test_threads_that_all_send_at_once_and_then_wait(period_s):
    assert detect(timeline(SECONDS, Label(rate=50 * (TIME % period_s < 3)))) == []


def test_bursts_of_several_seconds():
    bursts = [(start, start + 8, 500) for start in range(101, SECONDS, 70)]
    assert detect(timeline(SECONDS, Label(ms=during(SECONDS, 100, *bursts)))) == []


def test_scheduler_noise_on_loopback_times():
    assert detect(timeline(SECONDS, Label(ms=during(SECONDS, 0.3, (300, 400, 2))))) == []


def test_a_service_that_warms_up():
    assert detect(timeline(SECONDS, Label(ms=100 + 400 * np.exp(-TIME / 20)))) == []


def test_no_traffic_at_all():
    assert detect(timeline(200, Label(rate=0), threads=0)) == []
