"""What a plan means, and the hang guards on a clock that the test passes in."""

from math import inf

import numpy as np
import pytest

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.delivery.schedule import Schedule
from loadfuse.jmeter.plan import read_outline
from loadfuse.live.hangs import SilentEngines
from tests.support import plans
from tests.support.plans import get, group, loop, pause, think, transaction


@pytest.fixture
def planned(tmp_path):
    def read(*children):
        (tmp_path / "plan.jmx").write_text(plans.plan(*children))
        return PlannedLoad.of(read_outline(tmp_path / "plan.jmx", {}))

    return read


@pytest.mark.parametrize(
    ("steps", "requests", "silence_s"),
    [
        ([get(), get(), think(2000)], 2, 2),
        ([get(), pause(1000), loop(3, pause(2000))], 1, 7),
        ([loop(50, get(), think(1000))], 50, 1),
        ([transaction("Visit", loop(50, get(), think(1000)), parent=True)], 50, 50),
        ([loop(9, get(), plans.break_loop(), get()), get()], 2, 0),
        ([plans.never(get()), get("/", plans.post_process("prev.setIgnore();"))], 0, 0),
        ([get(), think("${__Random(100,3000)}")], 1, 3),
        ([get(), think("${unknown}")], 1, inf),
        ([get(), plans.throughput_timer(6, shared=False)], 1, 10),
        ([get(), plans.throughput_timer(6, shared=True)], 1, 40),
        ([plans.script("Thread.sleep(90000);"), plans.module("Shared")], 3, 90),
    ],
)
def test_the_requests_that_a_loop_is_sure_of_and_its_longest_silence(steps, requests, silence_s, planned):
    (users,) = planned(group(*steps), plans.fragment("Shared", get(), get())).groups
    assert (users.sure_requests, users.silence_s) == (requests, silence_s)


def test_an_open_model_schedule():
    schedule = Schedule.of(
        "rate(0) /* up */ even_arrivals(1 min 40 s) rate(600/min) pause(20 s) random_arrivals(1 h)"
    )
    assert schedule.rate_at(np.array([50, 110, 130, 3719, 3721])).tolist() == [5, 0, 10, 10, 0]
    assert Schedule.of("rate(${rate}/s) even_arrivals(1 min)") is None


@pytest.mark.parametrize(
    ("load", "batch_s", "hung_s"),
    [
        (group(get(), think(1000), seconds=600), 0.7, 63),
        (group(get(), pause(300_000), seconds=600), 0.7, 361),
        (group(get(), think("${unknown}"), seconds=600), 0.7, 661),
        (group(get(), seconds=600), inf, 661),
    ],
    ids=["think time", "a long pause", "an unknown pause", "samples kept until the end"],
)
def test_a_silent_engine_has_hung_once_nothing_explains_it(load, batch_s, hung_s, planned):
    guard = SilentEngines(planned(load), 60, batch_s)
    for at_ms in (0, 1000):
        guard.hear("a", at_ms, ["Users"])
    assert next(second for second in range(9999) if guard.hang("a", 1000 + 1000 * second)) == hung_s
