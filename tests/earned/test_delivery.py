"""A pass needs the planned load. Each way to fall short stands beside a way to end as intended."""

import itertools
import socket

import numpy as np
import pytest

import loadfuse
from tests.reports.test_html import data_of, floats
from tests.support import plans
from tests.support.jmeter import wait_until
from tests.support.plans import autostop, get, group, plan, post_process, think, transaction
from tests.support.ports import free_port
from tests.support.service import DOWN, OK, Answer

RULE = "percentage(error) > 60"
GATE = f"-Jloadfuse.rule={RULE}"
HEALTH = group(get("/healthy"), threads=1, loops=20, name="Health")
NO_LINGERING = "-Jjmeterengine.force.system.exit=true"


def users(*steps, **options):
    return group(get(), *steps, think(20), **{"seconds": 600} | options)


def fails_once():
    requests = iter(range(10**6))
    return lambda path, _: DOWN if path == "/" and next(requests) == 30 else OK


def checked(run):
    return loadfuse.check(run.folder / "results.jtl", rules=RULE, plan=run.folder / "plan.jmx")


@pytest.mark.parametrize(
    ("error", "load"),
    [
        ("OutOfMemoryError", users(plans.throws("OutOfMemoryError", 5))),
        (
            "NoClassDefFoundError",
            plans.open_model(
                "rate(5/s) even_arrivals(3 s) pause(5 s)",
                get(),
                get("/next", plans.throws("NoClassDefFoundError", 0)),
                name="Users",
            ),
        ),
    ],
    ids=["closed model", "open model"],
)
def test_an_error_that_ends_threads_is_named(error, load, way, start, serve):
    run = start(way, plan(load, autostop()), serve(), GATE, NO_LINGERING).wait()
    assert (run.code, error in run.result["problems"][0]) == (5, True)
    assert 'of the thread group "Users"' in run.result["problems"][0]


@pytest.mark.parametrize(("crash", "code"), [("", 0), (plans.throws("OutOfMemoryError", 0), 5)])
def test_arrivals_that_end_within_their_pass_show_in_the_file(crash, code, start, serve):
    schedule = "rate(2/s) random_arrivals(5 s) rate(9/s) pause(1 s) even_arrivals(8 s)"
    test = plan(plans.open_model(schedule, get(), get("/next", crash), think(300)))
    run = start("run", test, serve(), GATE, NO_LINGERING).wait()
    assert (run.code, checked(run).exit_code) == (code, code)


def test_a_group_without_its_data_file_is_named_live_and_in_the_file(start, serve):
    test = plan(users(plans.csv_data("absent.csv", "user"), threads=50), HEALTH, autostop())
    run = start("stock", test, serve(), GATE).wait()
    assert (run.code, "absent.csv" in run.output, '50 threads of the thread group "Users"' in run.output) == (
        5,
        True,
        True,
    )
    assert '"Users" made no request' in checked(run).headline
    assert start("stock", test, serve(), GATE, "-Jloadfuse.allow_unjudged=true").wait().code == 0


def test_a_missing_included_plan_is_refused_before_load(way, start, serve):
    service = serve()
    run = start(way, plan(users(plans.include("absent.jmx")), autostop()), service, GATE).wait()
    assert (run.code, 'the controller "Include"' in run.output, service.requests) == (2, True, [])


STOPS_ON_ERROR = {
    "the group's action": plan(users(on_error="stoptest"), autostop()),
    "a handler under the plan": plan(users(), autostop(), plans.stop_on_error("test")),
    "a script": plan(users(post_process("if (!prev.isSuccessful()) prev.setStopTest(true);")), autostop()),
    "the engine, from a script": plan(
        users(
            post_process("if (!prev.isSuccessful()) { ctx.getEngine().stopTest(false); Thread.sleep(200); }")
        ),
        autostop(),
    ),
    "a sampler that follows": plan(
        users(plans.after_an_error(plans.script("SampleResult.setStopTest(true);"))), autostop()
    ),
    "flow control": plan(users(plans.after_an_error(plans.stop("test"))), autostop()),
}


@pytest.mark.parametrize("how", STOPS_ON_ERROR)
def test_one_error_that_ends_the_test_leaves_no_verdict(how, start, serve):
    run = start("stock", STOPS_ON_ERROR[how], serve(fails_once())).wait()
    assert (run.code, run.result["total"]["errors"], checked(run).exit_code) == (5, 1, 5)
    assert 'an error in the thread group "Users" ended the test' in run.output


@pytest.mark.parametrize(
    ("load", "code"),
    [
        (group(transaction("Visit", get(), parent=True), on_error="stopthread"), 5),
        (group(get(), plans.stop_on_error("thread")), 5),
        (group(get(), plans.after_an_error(plans.break_loop())), 5),
        (group(get("/${__threadNum}"), loops=3, seconds=3600, on_error="stopthread"), 0),
    ],
    ids=["every thread", "by a handler", "by a Break", "one thread"],
)
def test_errors_that_end_a_group_leave_no_verdict_even_without_a_rule(load, code, start, serve):
    service = serve(lambda path, _: DOWN if path in ("/", "/1") else OK)
    run = start("stock", plan(load, HEALTH, autostop()), service).wait()
    assert (run.code, checked(run).exit_code) == (code, code)
    assert ('errors ended the thread group "Users"' in run.output) is bool(code)


AS_INTENDED = {
    "the data ran out": [users(plans.csv_data("data.csv", "user", runs_out=True))],
    "it stopped itself": [
        users(plans.when("${__jexl3(${__counter(FALSE)} > 150)}", get("/last"), plans.stop("test")))
    ],
    "it stopped before another group's first request": [
        group(get(), plans.when("${__jexl3(${__counter(FALSE)} > 40)}", get("/last"), plans.stop("test"))),
        group(get(), think(20_000), name="Slow"),
    ],
    "a script stopped it": [
        users(post_process("if (vars.getIteration() > 30 && prev.isSuccessful()) prev.setStopTest(true);"))
    ],
    "shares of the loops": [
        group(plans.share(70, get()), plans.share(30, get("/b"), per_thread=True), loops=33),
        group(plans.one_of(get("/c"), get("/d")), loops=9, name="Either"),
    ],
    "conditions chose each sampler": [
        group(plans.when("${__jexl3(${__threadNum} > 1)}", get()), think(20), loops=20, ramp_up=1)
    ],
    "no threads, no sampler": [
        users(seconds=2),
        users(threads=0, name="Off"),
        group(plans.never(get()), loops=2, name="Never"),
    ],
}


@pytest.mark.parametrize("how", AS_INTENDED)
def test_a_plan_that_ends_as_intended_passes_despite_an_earlier_error(how, start, serve, tmp_path):
    (tmp_path / "data.csv").write_text("ann\n" * 80)
    run = start("stock", plan(*AS_INTENDED[how], autostop()), serve(fails_once()), GATE).wait()
    assert (run.code, run.result["total"]["errors"]) == (0, 1)
    # A file looks the same whether a script stopped the test or someone killed it.
    assert checked(run).exit_code == (5 if how == "a script stopped it" else 0)
    if how == "no threads, no sampler":
        assert run.result["notes"] == [
            'The thread group "Off" has no threads.',
            'The thread group "Never" made no request.',
        ]


@pytest.mark.parametrize(
    ("load", "code"),
    [
        (users(), 5),
        (users(seconds=None, loops=10_000), 5),
        (plans.open_model("rate(20/s) even_arrivals(10 min)", get()), 5),
        # The test's own patience bounds this one.
        (users(seconds=None), 0),
        (users(plans.csv_data("many.csv", "user", runs_out=True), seconds=None), 5),
        (users(seconds=None) + group(get(), plans.csv_data("few.csv", "user", runs_out=True), name="Few"), 0),
    ],
    ids=["scheduled", "loops", "open model", "no end of its own", "rows left", "rows used up"],
)
def test_a_shutdown_from_outside(load, code, start, serve, tmp_path):
    for name, rows in (("few", 4), ("many", 9000)):
        (tmp_path / f"{name}.csv").write_text("ann\n" * rows)
    service, port = serve(), free_port()
    ports = f"-Jjmeterengine.nongui.port={port}", f"-Jjmeterengine.nongui.maxport={port}"
    run = start("stock", plan(load, autostop()), service, GATE, NO_LINGERING, *ports)
    wait_until(lambda: len(service.requests) > 40 and f"port {port}" in run.output, "load")
    with socket.socket(type=socket.SOCK_DGRAM) as own_jmeter:
        own_jmeter.sendto(b"Shutdown", ("127.0.0.1", port))
    assert (run.wait().code, checked(run).exit_code) == (code, code)
    assert ("stopped from outside" in run.output) is bool(code)


KILLED = {
    "a schedule": (users(), "of the 10:00 that the thread group"),
    "a data set": (users(plans.csv_data("data.csv", "user", runs_out=True)), "nothing shows that the plan"),
    "a stop of its own": (
        users(plans.never(get("/last"), plans.stop("test"))),
        "nothing shows that the plan",
    ),
    "conditions": (group(plans.when("true", get()), think(20), loops=9000, seconds=None), "had loops left"),
}


@pytest.mark.parametrize("has", KILLED)
def test_the_results_of_a_killed_jmeter_do_not_pass_with_their_plan(has, start, serve, tmp_path):
    (tmp_path / "data.csv").write_text("ann\n" * 9000)
    service, (load, reason) = serve(), KILLED[has]
    run = start("stock", plan(load, autostop()), service)
    wait_until(lambda: len(service.requests) > 400, "load")
    run.kill()
    saved = (run.folder / "results.jtl").read_text()
    (run.folder / "results.jtl").write_text(saved[: saved.rindex("\n") + 1])  # as if it had time to flush
    assert (checked(run).exit_code, reason in checked(run).headline) == (5, True)


@pytest.mark.parametrize("later", ["+5m", "+1d"])
def test_a_bad_run_that_jmeter_appends_to_a_good_one_fails(later, start, serve, faked_clock):
    run = start("stock", plan(users(seconds=None, loops=200)), serve()).wait()
    turns = itertools.count()
    one_in_five = serve(lambda *_: OK if next(turns) % 5 else DOWN)
    start(
        "stock", plan(users(seconds=None, loops=6)), one_in_five, env=faked_clock | {"FAKETIME": later}
    ).wait()
    last, both = (
        loadfuse.check(run.folder / "results.jtl", rules="percentage(error) > 1", run=it)
        for it in (None, "all")
    )
    assert (last.exit_code, last.total.count, both.exit_code, both.total.count) == (3, 24, 0, 824)


@pytest.mark.parametrize(("steps", "code"), [((), 0), ((get("/b"),), 5)], ids=["last", "before a request"])
def test_a_break_in_a_parent_sample_leaves_a_file_whole_only_if_nothing_follows(steps, code, start, serve):
    order = transaction("Order", plans.loop(5, get("/a"), plans.break_loop()), *steps, parent=True)
    run = start("stock", plan(group(order, get(), loops=3), autostop()), serve(), GATE).wait()
    saved = checked(run)
    assert (run.code, saved.exit_code, saved.total.count == run.result["total"]["count"]) == (
        0,
        code,
        not code,
    )


def test_an_assertion_on_a_transaction_is_an_error_of_the_whole_test(start, serve):
    visit = transaction("Visit", get(), plans.failing_transactions(), parent=True)
    run = start("stock", plan(group(visit, loops=5), autostop()), serve(), GATE).wait()
    for total in (run.result["total"], vars(checked(run).total)):
        assert (total["count"], total["errors"]) == (20, 20)
    assert (run.code, run.result["rules"][0]["observed"], checked(run).exit_code) == (3, 100, 3)


def test_a_transaction_and_a_sampler_of_one_name_are_each_judged(start, serve):
    login = transaction("Login", get(label="Login"), plans.script("Thread.sleep(1200);"))
    rules = ["Login: avg(response_time_ms) > 1000", "Login: avg(response_time_ms) > 9000"]
    run = start(
        "stock", plan(group(login, loops=1), autostop()), serve(), "-Jloadfuse.rules=" + "\n".join(rules)
    ).wait()
    assert (run.code, run.outcomes(), run.result["rules"][0]["label"]) == (
        3,
        ["breached", "passed"],
        "Login (transaction)",
    )
    saved = loadfuse.check(run.folder / "results.jtl", rules=rules)
    assert (saved.exit_code, list(saved.labels)) == (3, ["Login", "Login (transaction)", "Script"])


@pytest.mark.parametrize(("fails", "code"), [(True, 3), (False, 0)])
def test_a_sampler_with_sub_results_and_no_message_is_a_request(fails, code, start, serve):
    load = group(plans.blank_with_sub_result("Java", fails=fails), loops=3)
    run = start(
        "stock",
        plan(load, autostop(), plans.result_file("all.xml", xml=True, sub_results=True)),
        serve(),
        GATE,
    ).wait()
    assert (run.code, run.result["total"]["count"]) == (code, 12)
    for file in ("results.jtl", "all.xml"):
        saved = loadfuse.check(run.folder / file, rules=RULE)
        assert (saved.exit_code, saved.total.count) == (code, 12)


@pytest.mark.parametrize(
    ("rules", "code"),
    [("", 5), ("Hom: percentage(error) > 1, stop", 5), ("percentage(error) > 1 over 60s, stop", 3)],
    ids=["no rule", "a mistyped label", "a long window"],
)
def test_a_run_in_which_all_requests_fail_does_not_pass(rules, code, start, serve):
    test = plan(group(get(label="Home"), loops=10), autostop(rules=rules))
    assert start("stock", test, serve(lambda *_: DOWN)).wait().code == code


class TestRemoteEngines:
    def test_an_engine_without_the_data_file_is_named(self, control, serve, servers):
        (servers[0].folder / "one-has-it.csv").write_text("ann\n")
        test = plan(users(plans.csv_data("one-has-it.csv", "user"), seconds=2), autostop())
        run = control("stock", test, serve(), servers, GATE).wait()
        assert (run.code, f'the engine "{servers[1].host}" made no request' in run.output) == (5, True)

    def test_an_error_that_stops_an_engine_leaves_no_verdict(self, control, serve, servers):
        run = control(
            "run", plan(users(on_error="stoptest", seconds=8)), serve(fails_once()), servers, GATE
        ).wait()
        assert (run.code, 'an error in the thread group "Users" ended the test on' in run.output) == (5, True)

    @pytest.mark.parametrize(("crash", "code"), [((), 0), ((plans.throws("OutOfMemoryError", 5),), 5)])
    def test_a_data_set_explains_an_end_only_once_it_is_used_up(
        self, crash, code, control, serve, servers, tmp_path
    ):
        (data := tmp_path / "data.csv").write_text("ann\n" * 80)
        test = plan(users(plans.csv_data(data, "user", runs_out=True), *crash), autostop())
        assert control("stock", test, serve(), servers, GATE).wait().code == code

    @pytest.mark.parametrize(("crash", "code"), [((), 0), ((plans.throws("OutOfMemoryError", 5),), 5)])
    def test_threads_that_conditions_keep_quiet_are_counted(self, crash, code, control, serve, servers):
        early = plans.when("${__jexl3(${__counter(TRUE)} < 9)}", get("/early", *crash))
        test = plan(users(seconds=13), group(early, plans.pause(50), seconds=13, name="Early"), autostop())
        run = control("stock", test, serve(), servers, GATE).wait()
        assert (run.code, checked(run).exit_code, "4 threads had ended" in run.output) == (
            code,
            code,
            bool(code),
        )

    @pytest.mark.parametrize("how", ["it stopped itself", "a script stopped it"])
    def test_an_engine_may_stop_itself(self, how, control, serve, servers):
        assert control("stock", plan(*AS_INTENDED[how], autostop()), serve(), servers, GATE).wait().code == 0

    def test_summed_rows_show_one_requests_time_as_the_p90(self, control, serve, servers):
        service = serve(lambda *_: Answer(delay_s=0.1))
        test = plan(group(get(), threads=2, loops=40), autostop())
        run = control(
            "stock", test, service, servers, "-Jmode=Statistical", "-Jloadfuse.html=report.html"
        ).wait()
        lines = data_of((run.folder / "report.html").read_text("utf-8"))["views"][0]["lines"]
        assert max(int(row["elapsed"]) for row in run.rows) > 500
        assert 100 <= np.nanmedian(floats(lines["peak_p90_ms"])) < 300

    def test_parent_samples_that_begin_in_one_millisecond_all_count(self, control, serve, servers):
        visits = group(transaction("Visit", plans.nothing(), parent=True), threads=1, loops=3000)
        run = control("stock", plan(visits, autostop()), serve(), servers).wait()
        assert (run.code, run.result["total"]["count"], run.result["labels"]["Visit"]["count"]) == (
            0,
            6000,
            6000,
        )

    @pytest.mark.parametrize("mode", ["StrippedBatch", "Standard"])
    def test_a_break_in_a_parent_sample_counts_nothing_twice(self, mode, control, serve, servers):
        order = transaction("Order", plans.loop(5, get("/a"), plans.break_loop()), get("/b"), parent=True)
        service = serve()
        run = control(
            "stock", plan(group(order, threads=2, loops=3), autostop()), service, servers, f"-Jmode={mode}"
        ).wait()
        assert (run.code, run.result["total"]["count"], run.result["labels"]["Order"]["count"]) == (0, 24, 12)
        assert len(service.requests) == 24
