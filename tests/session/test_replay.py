"""A session, fed the messages that real JMeter once sent. No JMeter runs, and no clock is read."""

from collections import Counter
from pathlib import Path

import pytest

from tests.support.plans import autostop, get, group, plan, think, transaction
from tests.support.recordings import stored, tapped_messages, tapped_python
from tests.support.service import DOWN, Answer


def changed(messages, from_place, change):
    """`change` gives the new fields of each message from that place on."""
    later = [(message | change(message), records) for message, records in messages[from_place:]]
    return messages[:from_place] + later


def counts(figures_by_name):
    return {name: figures["count"] for name, figures in figures_by_name.items()}


def test_a_healthy_run_passes_with_every_request_counted_once(replay):
    served, messages = stored("healthy")
    run = replay(messages)
    assert (run.code, run.stops, run.result["status"], run.result["running"]) == (0, [], "passed", False)
    requests = counts(run.result["labels"])
    assert requests.pop("Visit") >= served.count("/b") > 0
    assert (requests, run.result["total"]["count"]) == (Counter(served), len(served))
    assert run.output.splitlines()[-1] == f"PASSED: 1 of 1 rule held ({len(served)} requests)"


def test_the_first_reply_lists_the_rules_and_no_earlier_pass_is_left(replay):
    Path("result.json").write_text('{"status": "passed"}')
    run = replay(stored("healthy")[1][:1], stop_grace="7s")
    assert "percentage(error) > 10 for 1s, stop" in run.output
    assert (run.replies[0]["grace_s"], run.replies[0]["timeout_s"], "exit" in run.replies[0]) == (
        7,
        30,
        False,
    )
    assert (run.result["status"], run.result["running"]) == ("incomplete", True)


def test_a_bad_rule_is_refused_and_touches_no_file(replay):
    run = replay(stored("healthy")[1][:1], rules="avg(error) > 1")
    assert (run.code, Path("result.json").exists()) == (2, False)
    assert "supports only" in run.replies[0]["errors"][0]


def test_errors_stop_the_test_once_with_the_first_message_after_their_second(replay):
    served, messages = stored("errors")
    run = replay(messages)
    (place,) = run.stops
    at_ms = run.result["stop"]["at_ms"]
    assert messages[place - 1][0]["wall_ms"] < at_ms + 50 <= messages[place][0]["wall_ms"]
    assert (
        run.replies[place]["print"][0] == "AutoStop - Error rate more than 10 for 1s. Auto-shutdown test..."
    )
    assert (run.replies[place]["exit"], run.code) == (4, 4)
    assert run.result["total"]["count"] + run.result["samples_after_stop"] == len(served)


def test_a_stop_does_not_wait_for_the_reports(replay):
    _, messages = stored("errors")
    (place,) = replay(messages).stops
    run = replay(messages[: place + 1])
    assert run.result["status"] == "incomplete"
    assert run.say(messages[place + 1 : place + 2]).result["status"] == "stopped"


def test_requests_in_flight_stop_a_hang_and_their_interruption_is_no_error(replay):
    run = replay(stored("hang")[1])
    assert (run.code, run.result["total"]["errors"], run.result["samples_after_stop"]) == (4, 0, 2)
    assert "2 requests with no answer" in run.result["stop"]["evidence"]


def test_remote_engines_are_judged_as_one_and_listed_apart(replay):
    served, messages = stored("remote")
    run = replay(messages, rules="percentage(error) > 10\nmax(in_flight_ms) > 1, warn")
    assert (run.code, [rule["outcome"] for rule in run.result["rules"]]) == (3, ["breached", "not_judged"])
    assert (run.result["total"]["count"], run.result["total"]["errors"]) == (len(served), served.count("/b"))
    by_engine = counts(run.result["engines"])
    assert (len(by_engine), sum(by_engine.values()), min(by_engine.values()) > 0) == (2, len(served), True)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [({"lost": 3}, "samples were lost"), ({"problems": ["the engine a was lost"]}, "the engine a was lost")],
)
def test_a_loss_stops_the_test_without_a_verdict(fields, problem, replay):
    run = replay(changed(stored("healthy")[1], 20, lambda _: fields))
    assert (run.code, run.stops) == (5, [20])
    assert problem in run.result["problems"][0]


def test_a_fault_in_the_evaluator_is_a_stop_and_no_pass(replay):
    _, messages = stored("healthy")
    messages[20] = messages[20][0], b"half a record"
    run = replay(messages)
    assert (run.code, run.stops) == (5, [20])
    assert run.result["problems"][0].startswith("the evaluator failed: ")


def test_a_session_that_jmeter_deserts_leaves_no_verdict(replay):
    run = replay(stored("healthy")[1][:-1])
    run.session.abandon()
    assert (run.result["status"], run.result["running"]) == ("incomplete", False)
    assert run.result["problems"] == ["JMeter was killed before the test was over"]


@pytest.mark.parametrize(("is_paused", "code"), [(True, 0), (False, 4)])
def test_silence_is_a_low_count_unless_jmeter_stood_still(is_paused, code, replay):
    _, messages = stored("healthy")
    before, (last, _) = messages[:30], messages[29]
    news = {"contexts": {}}
    silent = [
        (last | news | {clock: last[clock] + after_ms for clock in ("wall_ms", "steady_ms")}, b"")
        for after_ms in ([9000] if is_paused else range(100, 9001, 100))
    ]
    finish = silent[-1][0] | {"kind": "finish"}, b""
    assert replay([*before, *silent, finish], rules="count(requests) < 1 for 3s, stop").code == code


def test_python_reads_every_field_as_the_listener_wrote_it(start, serve, replay, tmp_path):
    service = serve(lambda path, _: DOWN if path == "/b" else Answer(delay_s=0.03, body="x" * 5000))
    test = plan(group(transaction("Visit", get("/a"), get("/b")), think(50), loops=10), autostop())
    live = start("stock", test, service, tapped_python(tmp_path)).wait()
    recorded = live.result
    assert replay(tapped_messages(tmp_path)).result == recorded

    requests = [row for row in live.rows if row["label"] != "Visit"]
    columns = {"response_time_ms": "elapsed", "latency": "Latency", "connect_time_ms": "Connect"}
    expected = {
        f"avg({metric})": sum(int(row[column]) for row in requests) / 80 for metric, column in columns.items()
    }
    seconds = (recorded["end_ms"] - recorded["start_ms"]) / 1000
    expected |= {"count(requests)": 80, "count(503)": 40, "/b: count(error)": 40, "max(active_threads)": 4}
    expected["avg(bytes_per_sec)"] = pytest.approx(sum(int(row["bytes"]) for row in requests) / seconds, 0.2)
    run = replay(tapped_messages(tmp_path), rules="\n".join(f"{figure} > 0" for figure in expected))
    assert [rule["observed"] for rule in run.result["rules"]] == list(expected.values())
    assert recorded["start_ms"] == min(int(row["timeStamp"]) for row in live.rows)
