"""The Parallel Controller, which runs samplers on threads of its own, and plugins that shape the load."""

import pytest

import loadfuse
from tests.support import plans
from tests.support.jmeter import LOOPBACK, NO_SSL, Server, copy_artifact, copy_home, wait_until
from tests.support.plans import (
    autostop,
    concurrency_group,
    get,
    group,
    parallel,
    plan,
    tear_down,
    think,
    transaction,
)
from tests.support.service import DOWN, HANG, turns

pytestmark = pytest.mark.xdist_group("parallel controller")


@pytest.fixture(scope="module")
def home(bare_home, tmp_path_factory):
    home = copy_home(bare_home, tmp_path_factory.mktemp("parallel") / "home")
    copy_artifact("com.blazemeter:jmeter-parallel:0.12", home / "lib" / "ext")
    copy_artifact("kg.apc:jmeter-plugins-casutg:2.10", home / "lib" / "ext")
    copy_artifact("kg.apc:jmeter-plugins-tst:2.5", home / "lib" / "ext")
    copy_artifact("kg.apc:jmeter-plugins-cmn-jmeter:0.7", home / "lib")
    return home


def test_its_requests_count_once_and_its_pauses_are_no_hang(home, start, serve):
    page = transaction("Page", get(), parallel(get("/a"), get("/b", think(7000))), parent=True)
    service = serve()
    run = start(
        "run", plan(group(page, loops=1), autostop(avg_response_time=4500)), service, home=home
    ).wait()
    assert (run.code, run.result["total"]["count"], len(service.requests)) == (0, 12, 12)
    assert vars(loadfuse.check(run.folder / "results.jtl").total) == run.result["total"]


@pytest.mark.parametrize(("parent", "label"), [(False, "/b"), (True, "Parallel")])
def test_a_hang_in_it_is_stopped_and_the_process_ends(parent, label, home, start, serve):
    service = serve(turns(HANG, 0))
    users = group(parallel(get("/healthy"), get("/b"), parent=parent))
    rule = f"--rule={label}: avg(response_time_ms) > 3000 for 2s, stop"
    test = plan(users, tear_down(get("/teardown")))
    run = start("run", test, service, rule, "-Jloadfuse.stop_grace=0", home=home).wait(patience_s=90)
    assert (run.code, len(service.paths("/teardown"))) == (4, 1)
    assert "4 requests with no answer" in run.result["stop"]["evidence"]


def test_its_parent_sample_counts_alike_live_and_in_a_csv(home, start, serve):
    test = plan(group(parallel(get("/healthy"), get("/b"), parent=True), loops=3))
    run = start("run", test, serve(turns(DOWN, 0)), "--no-auto-stop", home=home).wait()
    assert vars(loadfuse.check(run.folder / "results.jtl").total) == run.result["total"]


HOLD, STEPS = "${__P(hold,600)}", (get(), think(50))
SHAPED_LOADS = {
    "Concurrency": concurrency_group(*STEPS, threads=3, hold_s=HOLD, RampUp=1),
    "with iterations": concurrency_group(*STEPS, threads=3, hold_s=HOLD, Iterations=2),
    "Arrivals": concurrency_group(*STEPS, threads=5, hold_s=HOLD, kind="arrivals.Arrivals"),
    "Free-Form": concurrency_group(
        *STEPS, threads="", hold_s="", kind="arrivals.FreeFormArrivals", table=[(5, 5, HOLD)]
    ),
    "Ultimate": plans.ultimate_group([(2, 0, 1, 1, 0), (1, 3, 0, HOLD, 1)], *STEPS),
    "Stepping": plans.stepping_group(*STEPS, threads=2, period_s=1, hold_s=HOLD),
    "Shaping Timer": group(get(), plans.shaping_timer((5, 5, 1), (9, 9, HOLD)), seconds=900),
}


@pytest.mark.parametrize("kind", SHAPED_LOADS)
def test_a_plugins_load_is_held_to_its_length(kind, home, start, serve):
    test = plan(SHAPED_LOADS[kind], group(get(), loops=1, name="Other"))
    run = start("run", test, serve(), "-Jhold=8", home=home).wait()
    saved = [
        loadfuse.check(run.folder / "results.jtl", plan=run.folder / "plan.jmx", properties=given)
        for given in ({"hold": 8}, {})
    ]
    assert (run.code, [result.exit_code for result in saved]) == (0, [0, 5])


def test_a_remote_engine_is_held_to_a_plugins_table(home, start, serve, cleanup, tmp_path):
    server = Server(home, tmp_path / "server", NO_SSL)
    cleanup.callback(server.kill)
    service, codes = serve(), []
    crash, spike = plans.throws("OutOfMemoryError", 5), "spawn(1,0s,0s,9s,0s) spawn(1,1s,0s,1s,0s)"
    for steps, options in [
        ((crash,), []),
        (
            (plans.when("${__jexl3(${__threadNum} == 2)}", get("/doomed", crash)),),
            ["-Gthreads_schedule=spawn(2,0s,0s,9s,0s)"],
        ),
        ((), [f"-Gthreads_schedule={spike}"]),
    ]:
        test = plan(plans.ultimate_group([(2, 0, 0, 600, 0)], *STEPS, *steps))
        wait_until(server.ready().is_idle, "an idle engine")
        remote = "-R", server.host, f"-Gport={service.port}", NO_SSL, *options
        codes.append(start("run", test, service, *remote, home=home, jvm_options=[LOOPBACK]).wait().code)
    assert codes == [5, 5, 0]
