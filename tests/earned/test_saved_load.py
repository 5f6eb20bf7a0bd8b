"""Saved results against the load that their plan means."""

from dataclasses import replace

import pytest

from tests.earned.saved import FAILS, run_of
from tests.support import plans
from tests.support.jtl import HEADER, Sample, as_csv

HOME = plans.get(label="Home")


@pytest.mark.parametrize(
    ("load", "code"),
    [
        ({"threads": 3}, 0),
        ({"threads": 9}, 5),
        ({"threads": 9, "ramp_up": 90}, 0),
        ({"threads": 9, "ramp_up": 30}, 5),
        ({"threads": "nan"}, 0),
        ({"threads": 3, "seconds": None, "loops": 100}, 0),
        ({"threads": 3, "seconds": None, "loops": 101}, 5),
    ],
)
def test_threads_and_loops_are_held_to_the_plan(load, code, check):
    assert check(run_of(0, 30), plan=plans.plan(plans.group(plans.get(), **load))).exit_code == code


@pytest.mark.parametrize(
    ("loads", "code"),
    [
        ([{"seconds": 30}], 0),
        ([{"seconds": 600}], 5),
        ([{"seconds": None, "loops": 100}], 0),
        ([{"seconds": None, "loops": 101}], 5),
        ([{"seconds": 30}, {"seconds": 30, "name": "Others"}], 5),
        ([{"seconds": "${__env(SECONDS)}"}], 5),
        ([{"seconds": None, "loops": "${__env(LOOPS)}"}], 5),
        ([{"seconds": 30, "loops": "${__env(LOOPS)}"}], 0),
    ],
)
@pytest.mark.parametrize(
    "columns", [HEADER, HEADER.replace("threadName,", "")], ids=["other names", "no names"]
)
def test_threads_that_name_no_group_are_held_to_the_only_one(loads, code, columns, check):
    groups = [plans.group(plans.get(), **{"threads": 3, "name": "Buyers"} | load) for load in loads]
    assert check(as_csv(run_of(0, 30), columns=columns), plan=plans.plan(*groups)).exit_code == code


@pytest.mark.parametrize(
    ("home", "loops", "code"),
    [("Home", 20, 0), ("Home", 21, 5), ("${page}", 21, 0)],
    ids=["all loops", "one short", "a name that may change"],
)
def test_requests_that_conditions_add_make_up_for_no_loop(home, loops, code, check):
    samples = [replace(it, label="Poll") if at % 5 else it for at, it in enumerate(run_of(0, 30))]
    steps = plans.get(label=home), plans.when("${busy}", plans.loop(4, plans.get(label="Poll")))
    plan = plans.plan(plans.group(*steps, threads=3, loops=loops, seconds=None), variables={"page": "Home"})
    assert check(samples, plan=plan).exit_code == code


@pytest.mark.parametrize(
    ("data", "sharing", "engines", "code"),
    [
        ("ann\n" * 300, "all", 1, 0),
        ("ann\n" * 301, "all", 1, 5),
        ("ann\n" * 300 + "\n" * 9, "all", 1, 0),
        (None, "all", 1, 5),
        ("ann\n" * 100, "thread", 1, 0),
        ("ann\n" * 101, "thread", 1, 5),
        ("ann\n" * 300, "all", 2, 0),
        ("ann\n" * 600, "all", 2, 0),
        ("ann\n" * 450, "all", 2, 5),
    ],
    ids=[
        "used up",
        "a row left",
        "empty lines",
        "no file",
        "by each thread",
        "not by each",
        "copies",
        "parts",
        "neither",
    ],
)
def test_a_data_set_explains_an_early_end_once_its_rows_are_used(
    data, sharing, engines, code, check, tmp_path
):
    if data:
        (tmp_path / "data.csv").write_text(data)
    steps = plans.csv_data("data.csv", "user", runs_out=True, sharing=sharing), plans.get(label="Home")
    plan = plans.plan(plans.group(*steps, threads=3, seconds=600))
    assert check(*[run_of(0, 30)] * engines, plan=plan).exit_code == code


@pytest.mark.parametrize(("rows", "code"), [(600, 0), (700, 5)])
def test_groups_share_a_data_set_under_the_plan(rows, code, check, tmp_path):
    (tmp_path / "data.csv").write_text("ann\n" * rows)
    groups = [plans.group(plans.get(), threads=3, seconds=600, name=name) for name in ("Users", "Others")]
    others = [replace(it, thread=it.thread.replace("Users 1", "Others 2")) for it in run_of(0, 30)]
    plan = plans.plan(plans.csv_data("data.csv", "user", runs_out=True), *groups)
    assert check([*run_of(0, 30), *others], plan=plan).exit_code == code


@pytest.mark.parametrize(
    ("target", "label", "reached", "code"),
    [
        ("test", "Bye", 1, 0),
        ("test", "Bye", 0, 5),
        ("test", "Home", 1, 5),
        ("thread", "Bye", 3, 0),
        ("thread", "Bye", 2, 5),
    ],
)
def test_a_stop_in_the_plan_shows_by_the_request_before_it(target, label, reached, code, check):
    last = [Sample(label, 30_000, thread=f"Users 1-{thread + 1}") for thread in range(reached)]
    steps = plans.get(label="Home"), plans.when("${done}", plans.get(label=label), plans.stop(target))
    plan = plans.plan(plans.group(*steps, threads=3, seconds=600))
    assert check([*run_of(0, 30), *last], plan=plan).exit_code == code


SPIKE = plans.ultimate_group([(2, 0, 0, 100, 0), (1, 20, 0, 30, 0)], HOME)


STAIRS = plans.stepping_group(HOME, threads=3, period_s=20, hold_s=60)


@pytest.mark.parametrize(
    ("load", "lives", "code"),
    [
        (SPIKE, [(0, 100), (0, 100), (20, 50)], 0),
        (SPIKE, [(0, 100), (0, 50), (20, 50)], 5),
        (SPIKE, [(0, 100), (0, 100), (20, 30)], 5),
        (SPIKE, [(0, 100), (0, 100)], 5),
        (STAIRS, [(0, 100), (20, 100), (40, 100)], 0),
        (STAIRS, [(0, 70), (20, 100), (40, 100)], 5),
        (STAIRS, [(0, 100), (20, 100)], 5),
    ],
)
def test_each_thread_of_a_plugins_group_is_held_to_its_own_time(load, lives, code, check):
    samples = [
        Sample("Home", 1000 * second, 900, thread=f"Users 1-{number}", threads=len(lives))
        for number, life in enumerate(lives, 1)
        for second in range(*life)
    ]
    assert check(samples, plan=plans.plan(load)).exit_code == code


@pytest.mark.parametrize(
    ("load", "labels", "one_in", "code"),
    [
        ("open", ["Home", "Pay"], 1, 0),
        ("open", ["Home"], 1, 5),
        ("open", ["Home", "Pay"], 2, 5),
        ("pool", ["Home", "Pay"], 1, 0),
        ("pool", ["Home"], 1, 5),
        ("may leave", ["Home", "Bye"], 1, 0),
        ("may leave", ["Home"], 1, 5),
        ("may leave", ["Home"], 2, 5),
    ],
)
def test_threads_that_come_and_go_must_arrive_and_make_a_pass(load, labels, one_in, code, check):
    steps = HOME, plans.get(label="Pay")
    schedule = "rate(2/s) even_arrivals(100 s)"
    leaving = plans.when("${bored}", plans.get(label="Bye"), plans.stop("thread"))
    groups = {
        "open": plans.open_model(schedule, *steps, name="Users"),
        "may leave": plans.open_model(schedule, steps[0], leaving, steps[1], steps[1], name="Users"),
        "pool": plans.concurrency_group(*steps, threads=1, hold_s=100, Iterations=1),
    }
    samples = [
        Sample(label, 500 * arrival + 200 * step, 200, thread=f"Users 1-{arrival + 1}", threads=1)
        for arrival in range(0, 200, one_in)
        for step, label in enumerate(labels)
    ]
    assert check(samples, plan=plans.plan(groups[load])).exit_code == code


@pytest.mark.parametrize(("last_s", "code"), [(100, 0), (30, 5)])
def test_threads_are_held_to_the_schedule_though_their_number_is_unknown(last_s, code, check):
    samples = [it for it in run_of(0, 100) if it.thread != "Users 1-2" or it.start < 1000 * last_s]
    plan = plans.plan(plans.group(HOME, threads="${__groovy(3)}", seconds=100))
    assert check(samples, plan=plan).exit_code == code


@pytest.mark.parametrize(("failing", "code"), [(1, 0), (2, 5), (3, 5)])
def test_threads_that_fail_in_lockstep_each_count(failing, code, check):
    samples = [
        Sample("Home", 100 * at, 50, thread=f"Users 1-{number + 1}", success=number >= failing or at < 9)
        for number in range(3)
        for at in range(10 if number < failing else 30)
    ]
    plan = plans.plan(plans.group(HOME, threads=3, loops=30, seconds=None, on_error="stopthread"))
    assert check(samples, plan=plan).exit_code == code


def test_an_error_may_end_one_thread_of_a_plugins_group(check):
    samples = [
        Sample("Home", 1000 * second, 900, thread=f"Users 1-{number}", success=(number, second) != (1, 29))
        for number, life in enumerate([(0, 30), (20, 100), (40, 100)], 1)
        for second in range(*life)
    ]
    plan = plans.plan(STAIRS, plans.stop_on_error("thread"))
    assert check(samples, plan=plan).exit_code == 0


@pytest.mark.parametrize(
    ("steps", "load", "winds_down", "code"),
    [
        ([HOME, plans.when("${skip}", plans.continue_loop())], {"seconds": 600}, False, 5),
        (
            [HOME, plans.post_process("if (skip) prev.setStartNextThreadLoop(true);")],
            {"seconds": 600},
            False,
            5,
        ),
        ([HOME, plans.when("${done}", plans.break_loop())], {"seconds": 600}, True, 5),
        ([HOME, plans.when("${done}", plans.break_loop())], {"seconds": 30}, False, 0),
        ([plans.for_seconds(600, HOME)], {"seconds": None, "loops": 1}, True, 5),
        ([plans.for_seconds(15, HOME)], {"seconds": None, "loops": 2}, False, 0),
        ([plans.as_long_as("${more}", HOME)], {"seconds": None, "loops": 1}, False, 5),
        ([plans.as_long_as("${more}", HOME)], {"seconds": None, "loops": 1}, True, 0),
        ([plans.as_long_as("${more}", plans.get()), HOME], {"seconds": None, "loops": 1}, False, 0),
        ([plans.transaction("Visit", plans.loop(-1, HOME))], {"seconds": 30, "loops": 2}, False, 0),
        ([HOME, plans.precise_timer(600)], {"seconds": 30, "threads": 500}, False, 0),
        ([HOME, plans.precise_timer(600)], {"seconds": 600, "threads": 500}, False, 5),
    ],
    ids=[
        "Continue",
        "a script's Continue",
        "Break",
        "Break, at the end",
        "Runtime, cut",
        "Runtime",
        "While, cut",
        "While",
        "a request after While",
        "an endless inner loop",
        "threads without a turn",
        "paced, cut",
    ],
)
def test_controllers_and_timers_that_decide_on_the_end(steps, load, winds_down, code, check):
    plan = plans.plan(plans.group(*steps, **{"threads": 3} | load))
    assert check(run_of(0, 30, winds_down=winds_down), plan=plan).exit_code == code


@pytest.mark.parametrize(("on_error", "code"), [("startnextloop", 0), ("continue", 5)])
def test_a_row_whose_pass_an_error_cut_short_was_used_all_the_same(on_error, code, check, tmp_path):
    (tmp_path / "data.csv").write_text("ann\n" * 300)
    homes = run_of(0, 30, failing_one_in=50)
    steps = plans.csv_data("data.csv", "user", runs_out=True), HOME, plans.get(label="Pay")
    pays = [replace(it, label="Pay", start=it.end_ms) for it in homes if it.success]
    plan = plans.plan(plans.group(*steps, threads=3, seconds=600, on_error=on_error))
    assert check([*homes, *pays], plan=plan).exit_code == code


@pytest.mark.parametrize(("last", "is_blamed"), [(FAILS, True), ({}, False)])
def test_an_error_is_blamed_for_a_stop_that_another_group_outlives(last, is_blamed, check):
    users = [*run_of(0, 3), Sample(start=3000, **last)]
    others = [replace(it, thread=it.thread.replace("Users 1", "Others 2")) for it in run_of(0, 6)]
    stopping = plans.group(
        HOME, plans.post_process("if (done) prev.setStopTest(true);"), threads=3, seconds=600
    )
    plan = plans.plan(stopping, plans.group(HOME, threads=3, seconds=6, name="Others"))
    assert ("an error in" in check([*users, *others], plan=plan).headline) is is_blamed
