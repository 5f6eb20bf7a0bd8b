"""Rules, reports and anomalies in a live run, and their agreement with `check`."""

import json
import re

import pytest

import loadfuse
from tests.support.jmeter import wait_until
from tests.support.plans import (
    autostop,
    csv_data,
    get,
    group,
    plan,
    post_process,
    set_up,
    tear_down,
    think,
    transaction,
)
from tests.support.service import DOWN, HANG, OK, Answer, turns

HEALTHY_S = 45  # long enough for the detector to learn
IMAGES = "".join(f'<img src="/image/{number}">' for number in range(20))
SITE = {
    "/moved": Answer(302, headers={"Location": "/plain"}),
    "/gallery": Answer(body=IMAGES),
    "/broken": Answer(body=IMAGES + '<img src="/missing">'),
    "/missing": DOWN,
    "/plain": Answer(delay_s=0.02),
}
VISIT = group(
    transaction("Flat", get("/moved"), get("/gallery", embedded=True)),
    transaction(
        "Outer",
        get("/broken", embedded=True),
        transaction("Inner", get("/plain"), get("/moved"), parent=True),
        parent=True,
    ),
    think(150),
    threads=3,
    seconds=7,
)
RULES = [
    "/broken: percentage(error) > 99",
    "percentage(error) > 10",
    "Outer: percentage(error) > 50 for 2s",
    "/plain: p90(latency) > 10 for 2s",
    "Inner: count(requests) > 3 so far, warn",
    # Out of reach, since requests in flight could breach it, and only the live run sees those
    "Outer: p90(response_time_ms) > 9999 for 2s",
    "each(^/): max(latency) > 9999 over 3s",
    "avg(bytes_per_sec) < 1",
    "avg(requests_per_sec) < 1 for 2s",
]


def test_a_live_run_equals_a_check_of_its_own_results(way, start, serve):
    service = serve(lambda path, seconds: SITE.get(path, OK))
    guard = autostop(rules="\n".join(RULES), error_rate=99, error_rate_length=3)
    run = start(way, plan(VISIT, guard), service, "-e", "-o", "dashboard").wait()
    jtl = run.folder / "results.jtl"
    loadfuse.check(jtl, plan=run.folder / "plan.jmx", json=run.folder / "saved.json")
    saved = json.loads((run.folder / "saved.json").read_text())

    assert run.code == 3
    assert run.outcomes() == ["passed", *["breached"] * 5, *["passed"] * 4]
    for key in ("status", "total", "labels", "top_errors", "rules", "start_ms", "end_ms"):
        assert run.result[key] == saved[key]
    assert set(saved["labels"]) == {"Flat", "Outer", "Inner", "/moved", "/gallery", "/broken", "/plain"}

    dashboard = json.loads((run.folder / "dashboard" / "statistics.json").read_text())
    counted = loadfuse.check(jtl, count="dashboard")
    assert counted.total.error_pct < 10
    assert dashboard.keys() == {"Total", *counted.labels}
    for label, figures in {"Total": counted.total, **counted.labels}.items():
        theirs = (
            "sampleCount errorCount meanResTime minResTime maxResTime medianResTime pct1ResTime "
            "pct2ResTime pct3ResTime throughput"
        )
        expected = [dashboard[label][name] for name in theirs.split()]
        assert list(vars(figures).values()) == pytest.approx(expected), label


def test_a_percentile_rule_fires_within_four_and_a_half_seconds_of_a_slowdown(way, start, serve):
    slow = Answer(delay_s=0.35)
    service = serve(turns(slow, 5))
    # Inside a long transaction, whose requests JMeter itself hands to listeners only as it ends
    journey = transaction("Journey", *[get()] * 200, parent=True)
    rule = "-Jloadfuse.rules=p90(response_time_ms) > 300 for 3s, stop"
    run = start(way, plan(group(journey, think(100), threads=8), autostop()), service, rule).wait()
    assert run.code == 4
    assert (
        'AutoStop - Rule "p90(response_time_ms) > 300 for 3s, stop" fired. Auto-shutdown test...'
        in run.output
    )
    assert run.result["stop"]["at_ms"] / 1000 - service.first_time(slow) <= 4.5
    assert run.result["labels"].keys() == {"/"}


def test_samples_that_a_slow_post_processor_delays_still_stop_the_test(start, serve):
    test = plan(
        group(get("/", post_process("Thread.sleep(2500);"))), autostop(error_rate=10, error_rate_length=3)
    )
    run = start(
        "stock", test, serve(turns(DOWN, 0)), "-Jloadfuse.rules=count(requests) < 1 over 5s, stop"
    ).wait()
    assert (run.code, run.result["stop"]["rule"]) == (4, "percentage(error) > 10 for 3s, stop")


def test_an_azure_config_gates_a_plan_and_an_unwritable_report_is_refused(way, start, serve, tmp_path):
    (tmp_path / "load.yaml").write_text(
        "testName: shop\nfailureCriteria:\n  - /: avg(response_time_ms) > 5000\nautoStop:\n  "
        "errorPercentage: 80\n  timeWindow: 2\n"
    )
    test, service = plan(group(get(), think(100)), autostop()), serve(turns(DOWN, 0))
    refused = start(
        way, test, service, "-Jloadfuse.config=load.yaml", "-Jloadfuse.html=missing/report.html"
    ).wait()
    assert (refused.code, service.requests) == (2, [])
    run = start(way, test, service, "-Jloadfuse.config=load.yaml").wait()
    assert (run.code, run.outcomes()) == (4, ["passed", "breached"])


def test_a_slowdown_is_notified_and_shown_while_the_run_goes_on(start, serve, tmp_path):
    usual, slow = Answer(delay_s=0.05), Answer(delay_s=0.15)
    service = serve(turns(slow, HEALTHY_S, before=usual))
    test = plan(group(get(), think(150), threads=8, seconds=HEALTHY_S + 60))
    run = start(
        "run", test, service, "--html", "report.html", "--rule", "count(anomalies) > 0 so far for 5s, stop"
    )
    wait_until(lambda: "loadfuse: anomaly at" in run.output, "the anomaly")
    assert run.process.poll() is None
    wait_until(
        lambda: re.search(r"[\d,]{3,} requests so far", (tmp_path / "report.html").read_text()),
        "a fresh page",
    )
    assert run.wait().code == 4
    assert re.search(r"INFO k.a.j.r.AutoStop: loadfuse: anomaly at \d\d:\d\d: ", run.log)
    assert re.search(r"^loadfuse 00:\d\d  \d+ req/s, 8 threads, avg \d+ ms", run.output, re.MULTILINE)

    live = run.result["anomalies"]
    assert min(anomaly["notified_ms"] for anomaly in live) / 1000 > service.first_time(slow)
    assert len(run.result["incidents"]) == 1
    saved = loadfuse.check(tmp_path / "results.jtl").anomalies
    assert {(each["label"], each["metric"], each["start_ms"], each["notified_ms"]) for each in live} == {
        (each.label, each.metric, each.start_ms, each.notified_ms)
        for each in saved
        if each.notified_ms <= run.result["stop"]["at_ms"]
    }


def test_properties_guard_a_stock_jmeter_even_if_its_plan_has_no_element(start, serve):
    service = serve(turns(DOWN, 0))
    test = plan(group(get(), think(100)), tear_down(get("/teardown?${__urlencode(${__loadfuseReason})}")))
    run = start(
        "stock", test, service, "-Jloadfuse.rules=count(error) > 9, stop", "-e", "-o", "dashboard"
    ).wait()
    assert (run.code, run.outcomes()) == (4, ["breached"])
    assert "count%28error%29+was" in service.paths("/teardown")[0]
    assert (run.folder / "dashboard" / "statistics.json").exists()


def test_a_plan_without_an_element_is_left_alone_if_nothing_is_asked_for(start, serve):
    run = start("stock", plan(group(get(), loops=1)), serve(turns(DOWN, 0)), "-Jloadfuse.json=").wait()
    assert (run.code, len(run.rows), "loadfuse" in run.output) == (0, 4, False)


def test_a_rule_on_a_transaction_sees_its_requests_hang(way, start, serve):
    journey = transaction("Checkout", get("/healthy"), transaction("Pay", get("/pay"), parent=True))
    rules = (
        "-Jloadfuse.rules=Pay: max(in_flight_ms) > 1s\nCheckout: p95(response_time_ms) > 800ms for 3s, stop"
    )
    test = plan(group(journey, think(100)), autostop())
    run = start(way, test, serve(turns(HANG)), rules, "-Jloadfuse.stop_grace=0").wait()
    assert (run.code, run.outcomes()) == (4, ["breached"] * 2)
    assert "4 requests with no answer" in run.result["stop"]["evidence"]


def test_a_hang_is_seen_under_the_labels_that_variables_and_properties_make(way, start, serve, tmp_path):
    (tmp_path / "shops.csv").write_text("$1 store\n")
    journey = transaction("${__P(stage,live)} checkout", get("/pay", label="${shop}: pay ${__counter(TRUE)}"))
    rules = (
        "-Jloadfuse.rules=matching(^.1 store: pay): max(in_flight_ms) > 1s\n"
        "live checkout: avg(response_time_ms) > 800ms for 3s, stop"
    )
    test = plan(group(csv_data("shops.csv", "shop"), journey, threads=2), autostop())
    run = start(way, test, serve(turns(HANG, 0)), rules, "-Jloadfuse.stop_grace=0").wait()
    assert (run.code, run.outcomes()) == (4, ["breached"] * 2)


def test_requests_of_set_up_alone_are_no_pass(start, serve):
    test = plan(set_up(get()), group(csv_data("missing.csv", "user"), get()), autostop(error_rate=10))
    run = start("stock", test, serve()).wait()
    assert (run.code, run.result["total"]["count"]) == (5, 1)


def test_a_config_from_an_unset_variable_is_refused(start, serve):
    service = serve()
    run = start(
        "stock", plan(group(get(), loops=1)), service, "-Jloadfuse.config=", "-Jloadfuse.json="
    ).wait()
    assert (run.code, service.requests) == (2, [])
    assert "-Jloadfuse.config is empty" in run.output
