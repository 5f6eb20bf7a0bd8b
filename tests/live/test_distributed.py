"""A controller and two real `jmeter -s` servers on loopback. The servers have neither the jar nor Python."""

import subprocess
import time

import pytest

import loadfuse
from tests.support.jmeter import NO_SSL, Server, wait_until
from tests.support.plans import autostop, get, group, plan, tear_down, think, transaction
from tests.support.service import DOWN, HANG, OK, Answer, turns

GUARD = autostop(error_rate=10, error_rate_length=5)
EIGHT_A_SECOND = group(get(), think(500), threads=2, seconds=60)


@pytest.fixture
def own_server(bare_home, tmp_path, cleanup):
    def start_server(name, *options, **more):
        server = Server(bare_home, tmp_path / name, *options, **more)
        cleanup.callback(server.kill)
        return server

    return start_server


def load_after(service, answer):
    return service.requests[-1][0] - service.first_time(answer)


def test_errors_stop_every_engine_promptly_and_expressions_resolve(way, control, serve, servers):
    service = serve(turns(DOWN))
    guard = autostop(error_rate="${__P(x,10)}", error_rate_length="${length}")
    test = plan(EIGHT_A_SECOND, guard, variables={"length": "${__P(length,99)}"})
    run = control(way, test, service, servers, "-Glength=5", "-e", "-o", "dashboard").wait()

    assert (run.code, run.result["stop"]["rule"]) == (4, "percentage(error) > 10 for 5s, stop")
    assert load_after(service, DOWN) <= 7
    assert sorted(run.result["engines"]) == sorted(server.host for server in servers)
    assert sum(engine["count"] for engine in run.result["engines"].values()) == run.result["total"]["count"]
    assert (
        run.result["total"]["count"] + run.result["samples_after_stop"]
        == len(run.rows)
        == len(service.requests)
    )
    assert (run.folder / "dashboard" / "statistics.json").exists()


def test_a_blip_stops_nothing_and_figures_are_those_of_the_jtl(control, serve, servers):
    service = serve(lambda path, seconds: DOWN if 2 <= seconds < 4 else OK)
    visit = transaction("Visit", get("/a"), get("/b"), think(500), parent=True)
    run = control(
        "run",
        plan(group(visit, threads=2, seconds=11)),
        service,
        servers,
        "--rule=percentage(error) > 10 for 5s, stop",
    ).wait()
    saved = loadfuse.check(run.folder / "results.jtl")
    assert run.code == 0
    assert run.result["total"] == vars(saved.total)
    assert run.result["labels"] == {label: vars(figures) for label, figures in saved.labels.items()}
    assert saved.total.errors


def test_a_bad_rule_is_refused_and_leaves_no_engine_busy(way, control, serve, servers):
    service = serve()
    run = control(
        way, plan(EIGHT_A_SECOND, GUARD, autostop("Second", error_rate="ten")), service, servers
    ).wait()
    assert (run.code, service.requests) == (2, [])
    assert all(server.is_idle() for server in servers)


def test_a_hang_is_interrupted_once_a_rule_fires_and_tear_down_is_left_whole(control, serve, servers):
    service = serve(lambda path, seconds: {"/hung": HANG, "/": DOWN}.get(path, OK))
    guard = autostop(error_rate=10, error_rate_length=1)
    hung = group(get("/hung"), threads=1, name="Hung")
    assert control("stock", plan(EIGHT_A_SECOND, hung, guard), service, servers).wait(40).code == 4

    cleaning = tear_down(get("/teardown"), think(500), loops=10)
    assert control("stock", plan(EIGHT_A_SECOND, cleaning, guard), service, servers).wait().code == 4
    assert len(service.paths("/teardown")) == 20


@pytest.mark.parametrize(
    "mode",
    [
        "Standard",
        "Batch",
        "Stripped",
        "Asynch",
        "StrippedAsynch",
        "DiskStore",
        "StrippedDiskStore",
        "Statistical",
    ],
)
def test_every_sender_mode_counts_each_sample_once(mode, control, serve, servers):
    service = serve(turns(DOWN, 1))
    rules = (
        "-Jloadfuse.rules=percentage(error) > 50 for 2s\np95(response_time_ms) > 9999\npercentage(5xx) > 99"
    )
    test = plan(group(get(), think(100), threads=2, loops=35), autostop())
    run = control("stock", test, service, servers, f"-Jmode={mode}", rules)
    # No need to sit out the five seconds for which a controller lingers.
    wait_until(
        lambda: "FAILED: " in run.output and all(server.is_idle() for server in servers), "the verdict"
    )
    assert run.outcomes() == ["breached", *["not_judged" if mode == "Statistical" else "passed"] * 2]
    errors = sum(answer == DOWN for _, _, answer in service.requests)
    assert (run.result["total"]["count"], run.result["total"]["errors"]) == (140, errors)


def test_rules_from_outside_are_refused_where_no_element_sees_the_whole_test(control, serve, servers):
    test = plan(group(get(), GUARD, loops=1), group(get(), loops=1, name="Unseen"))
    run = control("stock", test, serve(), servers, "-Jloadfuse.rules=count(error) > 0").wait()
    assert run.code == 2
    assert "Add an AutoStop element directly under the test plan" in run.output


def test_rules_for_a_plan_without_an_element_do_not_go_unheard(control, serve, servers):
    run = control(
        "stock", plan(group(get(), loops=1)), serve(), servers, "-Jloadfuse.rules=count(error) > 0"
    ).wait()
    assert (run.code, len(run.rows)) == (5, 8)
    assert "add an AutoStop element to the plan, or use loadfuse run" in run.output


def test_a_killed_engine_ends_the_run_without_a_verdict(way, control, serve, own_server):
    service, pair = serve(), [own_server(name, NO_SSL) for name in ("one", "two")]
    run = control(way, plan(EIGHT_A_SECOND, GUARD), service, pair)
    wait_until(lambda: len(service.requests) > 24, "load")
    pair[1].kill()
    killed_at = time.time()
    assert (run.wait().code, run.result["status"]) == (5, "incomplete")
    assert f"INCOMPLETE: the engine {pair[1].host} was lost" in run.output
    assert service.requests[-1][0] - killed_at < 20
    assert pair[0].is_idle()
    assert run.rows
    assert not run.children()


def test_skewed_engines_behind_ssl_are_judged_as_one(control, serve, own_server, tmp_path, faked_clock):
    keystore = tmp_path / "rmi.jks"
    key = (
        "-genkeypair -keyalg RSA -alias rmi -storepass changeit -keypass changeit -dname CN=rmi "
        "-storetype JKS"
    )
    subprocess.run(["keytool", *key.split(), "-keystore", keystore], check=True, capture_output=True)
    ssl = [f"-Jserver.rmi.ssl.{store}.file={keystore}" for store in ("keystore", "truststore")]
    pair = [
        own_server(name, *ssl, env=faked_clock | {"FAKETIME": skew})
        for name, skew in (("ahead", "+600"), ("behind", "-45"))
    ]
    service = serve(turns(DOWN, 3, before=Answer(delay_s=0.01)))
    # Neither engine alone has that many errors in a window.
    rule = "--rule=count(error) > 16 over 3s, stop"
    run = control("run", plan(EIGHT_A_SECOND), service, pair, rule, security=ssl).wait()

    stamps = [int(row["timeStamp"]) for row in run.rows]
    assert max(stamps) - min(stamps) > 600_000
    assert run.code == 4
    assert load_after(service, DOWN) < 7
    assert run.result["end_ms"] - run.result["start_ms"] < 30_000
