"""The live clocks, driven by times that the test passes in."""

import numpy as np
import pytest

from loadfuse.live.clocks import LocalClock, RemoteClock
from loadfuse.model.dimensions import NESTED, Contexts
from loadfuse.model.timeline import Clock
from tests.support.samples import T0_MS, T0_S, batch_ending

HOUR_MS = 3_600_000


CONTEXTS = Contexts()


def arrive(clock, at_ms, *ends_ms, wall_step_ms=0, engine=0, flags=0):
    """Returns the corrected ends. All times are since T0."""
    clock.tick(T0_MS + at_ms + wall_step_ms, at_ms)
    hosts = [f"engine {number}" for number in np.broadcast_to(engine, len(ends_ms))]
    context = CONTEXTS.define({"engine": hosts, "flags": flags})
    return (
        clock.corrected(batch_ending(T0_MS + np.array(ends_ms, np.int64), context=context)).end_ms - T0_MS
    ).tolist()


def closed(clock):
    found: Clock = clock.close()
    return found.ended_s - T0_S, found.requests_s - T0_S, found.settled_s - T0_S


def remote(engines=2, delivers_at_end=False):
    clock = RemoteClock(T0_MS, 0, CONTEXTS, delivers_at_end=delivers_at_end)
    for number in range(engines):
        clock.engine(f"engine {number}")
    return clock


@pytest.mark.parametrize("step_ms", [HOUR_MS, -HOUR_MS, 10_000, -10_000])
def test_after_a_step_of_the_wall_clock_samples_of_either_time_keep_their_place(step_ms):
    clock = LocalClock(T0_MS, 0)
    assert arrive(clock, 20_100, 20_050, 20_060 + step_ms, wall_step_ms=step_ms) == [20_050, 20_060]
    assert closed(clock) == (20, 20, 20)


def test_a_sample_without_a_real_time_counts_as_it_arrives():
    assert arrive(LocalClock(T0_MS, 0), 5000, -T0_MS, 40 * 366 * 24 * HOUR_MS, 4990) == [5000, 5000, 4990]


def test_late_samples_hold_back_only_the_settled_clock_and_only_for_a_while():
    clock = LocalClock(T0_MS, 0)
    arrive(clock, 10_100)
    clock.close()
    arrive(clock, 10_200, 7500)
    assert closed(clock) == (10, 10, 7)
    arrive(clock, 200_100)
    assert closed(clock) == (200, 200, 200)


def test_a_second_closes_once_every_engine_is_past_it_or_after_a_wait_but_never_in_silence():
    clock = remote()
    arrive(clock, 1200, 1100, 1150, engine=np.array([0, 1]))
    arrive(clock, 3200, 3150)
    assert closed(clock) == (1, 1, 1)
    arrive(clock, 60_000)
    assert closed(clock) == (3, 3, 1)
    clock.engine("engine 1").over = True
    assert closed(clock) == (3, 3, 3)


def test_requests_inside_remote_transactions_are_waited_for():
    clock = remote(1)
    arrive(clock, 1000, 990)
    arrive(clock, 9200, 9100)
    arrive(clock, 10_200, 10_100, 2500, flags=np.array([0, NESTED]))
    assert closed(clock) == (10, 3, 3)


@pytest.mark.parametrize("skew_ms", [HOUR_MS, -HOUR_MS, 3000, -3000])
def test_a_skewed_engine_is_put_right_and_a_true_one_is_left_alone(skew_ms):
    clock = remote()
    assert arrive(clock, 1000, 980, 980 + skew_ms, engine=np.array([0, 1])) == [980, 1000]
    assert arrive(clock, 9000, 8500, 8500 + skew_ms, engine=np.array([0, 1])) == [8500, 8520]


@pytest.mark.parametrize("step_ms", [HOUR_MS, -HOUR_MS])
def test_an_engines_clock_may_step_in_mid_run(step_ms):
    clock = remote(1)
    arrive(clock, 1000, 990)
    assert arrive(clock, 2000, 1500, 1990 + step_ms) == [1500, 2000]
    assert arrive(clock, 3000, 2900 + step_ms) == [2910]


def test_samples_that_an_engine_keeps_until_its_end_are_not_taken_for_skew():
    clock = remote(delivers_at_end=True)
    assert arrive(clock, HOUR_MS, 500, 900_000) == [500, 900_000]
    assert closed(clock)[0] <= 0
