"""Plans written for the original AutoStop listener, in real JMeter."""

import itertools
import json
import re
from urllib.parse import unquote_plus

import pytest

from tests.support.jmeter import wait_until
from tests.support.plans import (
    autostop,
    controller,
    fragment,
    get,
    group,
    module,
    pause,
    plan,
    set_up,
    tear_down,
    think,
    transaction,
)
from tests.support.service import DOWN, HANG, OK, Answer, turns

SAYS_WHY = "/teardown?stopped=${__P(auto_stopped,no)}&reason=${__urlencode(${__P(loadfuse.reason,none)})}"
TEN_SECONDS_OF_TEAR_DOWN = tear_down(get(SAYS_WHY, label="clean up"), think(500), loops=20)


def assert_tear_down_ran_whole(service, reason):
    requests = [unquote_plus(path) for path in service.paths("/teardown")]
    assert len(requests) == 20
    assert all("stopped=true" in request and reason in request for request in requests)


def test_errors_stop_the_test_and_fail_the_build(way, start, serve):
    service = serve(turns(DOWN))
    guard = autostop(error_rate=10, error_rate_length=5, avg_response_time=2000, avg_response_time_length=10)
    test = plan(group(get(), think(100), seconds=60), guard, TEN_SECONDS_OF_TEAR_DOWN)
    run = start(way, test, service, "-e", "-o", "dashboard").wait()

    assert run.code == 4
    sentence = "Error rate more than 10 for 5s. Auto-shutdown test..."
    assert f"INFO k.a.j.r.AutoStop: {sentence}\n" in run.log
    assert f"\nAutoStop - {sentence}\n" in run.output
    assert re.search(r"STOPPED at 00:0\d: percentage\(error\) was 100 %, above 10 % for 5 s", run.output)
    assert " ERROR " not in run.log
    assert run.result["status"] == "stopped"
    assert run.result["stop"]["rule"] == "percentage(error) > 10 for 5s, stop"
    assert 4 <= run.result["stop"]["at_ms"] / 1000 - service.first_time(DOWN) <= 6.1
    assert len(run.rows) == len(service.requests)
    assert run.result["total"]["count"] + run.result["samples_after_stop"] == len(run.rows)
    dashboard = json.loads((run.folder / "dashboard" / "statistics.json").read_text())
    assert dashboard["Total"]["sampleCount"] == len(run.rows)
    assert_tear_down_ran_whole(service, "percentage(error) was 100 %")
    assert not run.children()


def test_a_hang_is_stopped_and_interrupted_requests_are_no_errors(way, start, serve):
    service = serve(turns(HANG))
    guard = autostop(avg_response_time=2000, avg_response_time_length=5)
    run = start(
        way, plan(group(get(), think(100), seconds=100), guard, TEN_SECONDS_OF_TEAR_DOWN), service
    ).wait()

    assert run.code == 4
    assert "AutoStop - Average Response Time is more than 2000 for 5s. Auto-shutdown test..." in run.output
    assert "4 requests with no answer" in run.result["stop"]["evidence"]
    assert_tear_down_ran_whole(service, "avg(response_time_ms)")
    assert sum(row["success"] == "false" for row in run.rows) == 4
    assert run.result["total"]["errors"] == 0
    assert run.result["samples_after_stop"] == 4 + 20


def test_a_service_that_never_answers_at_all_is_stopped(start, serve):
    guard = autostop(avg_response_time=1000, avg_response_time_length=2)
    run = start(
        "stock", plan(group(get(), seconds=100), guard), serve(turns(HANG, 0)), "-Jloadfuse.stop_grace=0"
    ).wait()
    assert (run.code, run.result["status"], run.result["total"]["count"]) == (4, "stopped", 0)


def test_one_failure_in_sparse_traffic_stops_nothing(way, start, serve):
    answers = itertools.chain([OK, DOWN], itertools.repeat(OK))
    service = serve(lambda path, seconds: next(answers))
    sparse = group(get(), get(), pause(7000), get(), threads=1, loops=1)
    run = start(way, plan(sparse, autostop(error_rate=10, error_rate_length=5)), service).wait()
    assert (run.code, run.result["total"]["count"], run.result["total"]["errors"]) == (0, 3, 1)


def test_only_the_breaching_jmeter_of_two_is_stopped(way, start, serve, tmp_path):
    def begin(name, service, seconds):
        test = plan(group(get(), think(100), seconds=seconds), autostop(error_rate=10, error_rate_length=1))
        return start(way, test, service, "-Jjmeterengine.nongui.port=4445", folder=tmp_path / name)

    healthy_service = serve()
    first = begin("healthy", healthy_service, 100)
    wait_until(lambda: healthy_service.requests, "the first JMeter")
    assert begin("breaching", serve(turns(DOWN, 0)), 60).wait().code == 4
    seen = len(healthy_service.requests)
    wait_until(lambda: len(healthy_service.requests) > seen + 40, "the first JMeter to go on")
    assert first.process.poll() is None


def test_thresholds_come_from_properties_and_variables_as_people_write_them(way, start, serve):
    guard = autostop(
        error_rate="${__P(limit,99)}", error_rate_length="${length}", avg_response_time=" 2000.0"
    )
    test = plan(group(get(), think(100)), guard, variables={"length": "${__P(length,2)}"})
    run = start(way, test, serve(turns(DOWN, 0)), "-Jlimit=10%").wait()
    assert (run.code, run.result["stop"]["rule"]) == (4, "percentage(error) > 10 for 2s, stop")
    assert run.output.index("avg(response_time_ms) > 2000 for 1s, stop") < run.output.index("AutoStop - ")


def test_an_unreadable_threshold_is_refused_before_any_request(way, start, serve):
    service = serve()
    test = plan(
        set_up(get()), autostop("Fine", error_rate=5), group(get(), autostop("Guard", error_rate="ten"))
    )
    run = start(way, test, service).wait()
    assert (run.code, service.requests) == (2, [])
    assert 'element "Guard", property error_rate: "ten" is not a number' in run.output
    assert "Traceback" not in run.output


def test_each_element_judges_its_own_scope_and_there_is_one_stop(way, start, serve):
    service = serve(lambda path, seconds: DOWN if path == "/bad" else HANG if path == "/hung" else OK)

    def guard(name, limit, **more):
        return autostop(name, error_rate=limit, error_rate_length=3, **more)

    slow = {"avg_response_time": 1500, "avg_response_time_length": 1}
    test = plan(
        guard("Disabled", 1, enabled=False),
        fragment("Shared", get("/bad"), guard("In a module", 12, rules="count(error) > 9999")),
        group(get("/good"), think(100), guard("Good group", 11), name="Good", threads=8),
        group(controller("Unused", guard("Sees no hang", 0, **slow)), get("/hung"), name="Hung"),
        group(module("Shared"), module("Shared"), think(200), name="Bad", threads=2),
        guard("Everything", 60),
    )
    run = start(way, test, service, "-Jloadfuse.stop_grace=0").wait()

    assert run.code == 4
    assert run.output.count("Auto-shutdown test...") == 1
    good, unused, *in_modules, everything = run.result["rules"]
    assert (good["text"], good["outcome"], good["observed"]) == (
        "percentage(error) > 11 for 3s, stop",
        "passed",
        0,
    )
    assert (unused["figure"], unused["outcome"]) == ("avg(response_time_ms)", "no_data")
    assert [rule["limit"] for rule in in_modules] == [12, 9999] * 2
    assert [rule["observed"] for rule in in_modules[::2]] == [100, 100]
    assert sum(rule["observed"] for rule in in_modules[1::2]) == run.result["total"]["errors"]
    assert run.result["stop"]["rule"] == "percentage(error) > 12 for 3s, stop"
    assert (everything["limit"], everything["outcome"]) == (60, "passed")
    assert set(run.result["labels"]) == {"/good", "/bad"}


def test_rules_from_outside_see_the_whole_test_when_the_element_does_not(way, start, serve):
    service = serve(turns(DOWN, 0))
    guarded = group(get("/healthy"), autostop(error_rate=1), loops=5, name="Guarded")
    test = plan(guarded, group(get("/bad"), loops=5, name="Unguarded"))
    run = start(way, test, service, "-Jloadfuse.rules=percentage(error) > 10").wait()
    assert (run.code, run.outcomes()) == (3, ["breached", "passed"])
    assert (run.result["total"]["count"], run.result["total"]["errors"]) == (40, 20)


CRITERIA = {
    "latency": (
        {"avg_response_latency": 400, "avg_response_latency_length": 3},
        r"Average Latency Time is more than 400 for 3s\.",
    ),
    "percentile": (
        {"percentile_value": 90, "percentile_response_time": 400, "percentile_response_time_secs": 3},
        r"0\.9Percentile Response more than 400 for 3s\.",
    ),
    "relative percentile": (
        {"rel_percentile_value": 50, "rel_percentile_window_secs": 3, "rel_percentile_threshold_pct": 150},
        r"P50 grew \d+\.\d% \(1\d\d ms -> \d+ ms\) over 3s window, threshold 150\.0%\.",
    ),
    "error count": ({"error_count": 5, "error_count_length": 60}, r"Error count more than 5 within 60s\."),
}
USUAL = Answer(delay_s=0.1)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_fires_when_it_should(criterion, way, start, serve):
    properties, sentence = CRITERIA[criterion]
    bad = DOWN if criterion == "error count" else Answer(delay_s=0.8)
    service = serve(turns(bad, 6 if criterion == "relative percentile" else 3, before=USUAL))
    run = start(way, plan(group(get(), think(20), threads=8), autostop(**properties)), service).wait()
    assert run.code == 4
    assert re.search(rf"AutoStop - {sentence} Auto-shutdown test\.\.\.", run.output)
    assert 0 < run.result["stop"]["at_ms"] / 1000 - service.first_time(bad) < 7


def test_no_criterion_fires_on_a_healthy_run(way, start, serve):
    properties = {name: value for given, _ in CRITERIA.values() for name, value in given.items()}
    guard = autostop(
        **properties, error_rate=1, error_rate_length=1, avg_response_time=400, avg_response_time_length=3
    )
    service = serve(lambda path, seconds: DOWN if path == "/outside" else USUAL)
    # Neither a pause nor errors in setUp and tearDown are a reason to stop.
    main = group(transaction("Visit", get(), parent=True), think(20), threads=8, seconds=9)
    resting = group(pause(8000), name="Resting", loops=1)
    outside = get("/outside"), think(200)
    cleaning = tear_down(*outside, get(SAYS_WHY), loops=8)
    run = start(way, plan(set_up(*outside, loops=8), main, resting, cleaning, guard), service).wait()
    assert (run.code, run.outcomes()) == (0, ["passed"] * 6)
    assert run.result["total"]["errors"] == 16
    assert service.paths("/teardown") == ["/teardown?stopped=no&reason=none"] * 8


def test_exit_code_false_keeps_a_stock_jmeter_at_zero(start, serve):
    test = plan(group(get(), think(100)), autostop(error_rate=10))
    run = start("stock", test, serve(turns(DOWN, 0)), "-Jloadfuse.exit_code=false").wait()
    assert (run.code, run.result["status"]) == (0, "stopped")
