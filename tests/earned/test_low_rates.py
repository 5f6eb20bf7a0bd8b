"""Rules with `<` fire when the service lets the load down, and not when the plan does."""

import pytest

import loadfuse
from tests.support import plans
from tests.support.plans import autostop, get, group, plan, think
from tests.support.service import HANG, OK, Answer, turns

NO_LINGERING = "-Jjmeterengine.force.system.exit=true"
OF_A = ["a: avg(requests_per_sec) < 2 for 3s, stop", "a: avg(requests_per_sec) < 2 over 2s"]
CONSECUTIVE = plan(
    group(get("/a", label="a"), think(200), seconds=4, name="First"),
    group(get("/b", label="b"), think(200), seconds=7, name="Second"),
    autostop(rules="\n".join(OF_A)),
    consecutive=True,
)


def test_a_label_whose_group_has_ended_has_no_low_rate(start, serve):
    run = start("stock", CONSECUTIVE, serve()).wait()
    assert (run.code, run.outcomes()) == (0, ["passed", "passed"])
    assert loadfuse.check(run.folder / "results.jtl", rules=OF_A).exit_code == 0


def test_nor_on_remote_engines(control, serve, servers):
    assert control("stock", CONSECUTIVE, serve(), servers).wait().code == 0


def test_one_whose_group_waits_has(start, serve):
    run = start(
        "stock",
        CONSECUTIVE,
        serve(lambda path, seconds: Answer(delay_s=8) if path == "/a" and seconds > 2 else OK),
    ).wait()
    assert run.code == 4


def test_a_gap_between_groups_and_a_slow_tear_down_are_no_low_rate(start, serve):
    rules = [
        "avg(requests_per_sec) < 2 for 3s, stop",
        "avg(requests_per_sec) < 2 for 3s",
        "max(latency) > 4s, stop",
    ]
    clean_up = group(get("/slow"), threads=1, loops=1, name="Clean", kind="PostThreadGroup")
    groups = [group(get(), think(200), seconds=3, delay=delay, name=f"From {delay}") for delay in (0, 8)]
    service = serve(lambda path, _: Answer(delay_s=5) if path == "/slow" else OK)
    run = start("stock", plan(*groups, clean_up, autostop(rules="\n".join(rules))), service).wait()
    results = run.folder / "results.jtl"
    codes = [
        loadfuse.check(results, **given).exit_code
        for given in ({"rules": rules}, {"plan": run.folder / "plan.jmx"})
    ]
    assert (run.code, codes) == (0, [0, 0])


RAMPS = "rate(0) even_arrivals(5 s) rate(20/s) even_arrivals(3 s)"
RAMPS += " pause(4 s) even_arrivals(6 s) rate(0) pause(4 s)"


@pytest.mark.parametrize(
    ("schedule", "behaviour", "code"),
    [("rate(10/s) random_arrivals(60 s)", turns(HANG, 3), 4), (RAMPS, turns(OK), 0)],
    ids=["completions fall", "the schedule falls"],
)
def test_an_open_model_group_is_judged_against_its_schedule(schedule, behaviour, code, start, serve):
    test = plan(
        plans.open_model(schedule, get(), get("/next")),
        autostop(rules="avg(requests_per_sec) < 5 for 3s, stop"),
    )
    run = start("stock", test, serve(behaviour), NO_LINGERING, "-Jloadfuse.stop_grace=0").wait()
    assert (run.code, run.outcomes()) == (code, ["breached" if code else "passed"])
    if not code:
        assert loadfuse.check(run.folder / "results.jtl", plan=run.folder / "plan.jmx").exit_code == 0
