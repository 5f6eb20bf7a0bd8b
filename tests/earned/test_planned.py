"""What a plan means, and the hang guards on a clock that the test passes in."""

from math import inf

import numpy as np
import pytest

from loadfuse.delivery.observed import GroupAccount
from loadfuse.delivery.planned import PlannedLoad
from loadfuse.delivery.schedule import Schedule
from loadfuse.jmeter.plan import read_outline
from loadfuse.live.hangs import SilentEngines, Standstill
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
        ([plans.switch("${__Random(0,1)}", get(), get()), plans.switch("${name}", get(), get())], 1, 0),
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
        (group(get(), plans.gather(4), seconds=600), 0.7, 63),
        (group(get(), plans.precise_timer(60), seconds=600), 0.7, 81),
        (group(get(), plans.shaping_timer((50, 50, 300), (0, 0, 90), (50, 50, 99)), seconds=600), 0.7, 151),
        (plans.ultimate_group([(5, 0, 0, 100, 0), (5, 300, 0, 100, 0)], get()), 0.7, 261),
        (group(plans.when("${ready}", get()), seconds=600), 0.7, 661),
        (group(get(), seconds=600) + group(get(), think("${unknown}"), seconds=600, name="Token"), 0.7, 63),
        (group(get(), seconds=9) + group(get(), think("${unknown}"), seconds=600, name="Token"), 0.7, 661),
    ],
    ids=[
        "think time",
        "a long pause",
        "an unknown pause",
        "samples kept until the end",
        "a Synchronizing Timer",
        "a Precise Throughput Timer",
        "a rest in a profile",
        "a rest between waves",
        "conditions",
        "beside a group that pauses",
        "before a group that pauses",
    ],
)
def test_a_silent_engine_has_hung_once_nothing_explains_it(load, batch_s, hung_s, planned):
    guard = SilentEngines(planned(load), 60, batch_s)
    for at_ms in (0, 1000):
        guard.hear("a", at_ms, ["Users"])
    assert next(second for second in range(9999) if guard.hang("a", 1000 + 1000 * second)) == hung_s


@pytest.mark.parametrize(
    ("load", "schedule_end_s", "hung_s"),
    [
        (group(get(), plans.gather(9), seconds=600), 600, 660),
        (group(get(), plans.gather(9), seconds=None, loops=5), 0, 3660),
        (group(get(), pause(7_200_000), seconds=None, loops=5), 0, 10_860),
        (group(get(), pause("${until_night}"), seconds=None, loops=5), 0, None),
        (group(get(), plans.gather(9), seconds=None), 0, None),
    ],
    ids=["scheduled", "loops", "a long pause", "an unknown pause", "no end of its own"],
)
def test_local_threads_that_stand_still_have_hung(load, schedule_end_s, hung_s, planned):
    guard, seen = (
        Standstill(planned(load), 60),
        [GroupAccount("Users", 4, schedule_end_ms=1000 * schedule_end_s)],
    )
    assert next((second for second in range(20_000) if guard.hang(1000 * second, seen)), None) == hung_s


BREAK, CONTINUE = plans.break_loop(), plans.continue_loop()


@pytest.mark.parametrize(
    ("steps", "loses_requests"),
    [
        ([get(), loop(3, get(), BREAK), pause(5)], False),
        ([loop(1, get(), CONTINUE)], False),
        ([loop(2, get(), CONTINUE)], True),
        ([loop(3, get(), BREAK), get()], True),
        ([loop(3, plans.when("${done}", BREAK), get())], True),
        ([loop(2, loop(3, get(), BREAK))], True),
    ],
)
def test_what_can_follow_a_jump_in_a_parent_sample(steps, loses_requests, planned):
    assert bool(planned(group(transaction("Visit", *steps, parent=True))).broken_parents) is loses_requests


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("${__jexl3(${__P(minutes,5)} * 60 + 9,)}", 309),
        ("${__intSum(60,30)}", 90),
        ("${__groovy(x * 2)}", None),
    ],
)
def test_a_duration_may_be_worked_out(written, seconds, planned):
    assert planned(group(get(), seconds=written)).groups[0].duration_s == seconds


def test_a_property_takes_the_place_of_a_profile(tmp_path):
    (tmp_path / "plan.jmx").write_text(plans.plan(group(get(), plans.shaping_timer((5, 5, 9)), seconds=9000)))
    given = {"load_profile": "const(10,1m) line(10,50,1m30s) step(10,30,10,20s)"}
    assert PlannedLoad.of(read_outline(tmp_path / "plan.jmx", given)).groups[0].duration_s == pytest.approx(
        210, abs=1
    )
