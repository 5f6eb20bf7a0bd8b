"""When things break: the JTL stays whole, no child is left, and nothing passes that was not judged."""

import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from tests.support.jmeter import wait_until
from tests.support.plans import autostop, get, group, nothing, plan, script, think
from tests.support.ports import free_port
from tests.support.service import DOWN, turns

GUARD = autostop(error_rate=10, error_rate_length=2, avg_response_time=2000, avg_response_time_length=3)
LONG_RUN = plan(group(get(), think(50), seconds=100), GUARD)
RATE_RULE = "-Jloadfuse.rules=avg(requests_per_sec) < 5 for 2s, stop"


def under_load(run, service):
    wait_until(lambda: len(service.requests) > 110, "load")  # a few are still in flight
    return run


def with_function(folder, body):
    (folder / "mine.py").write_text(
        f"import os, sys, time\n\ndef mine(seconds):\n    {body}\n    return seconds.count\n"
    )
    (folder / "config.yaml").write_text(
        "functions: {mine: 'mine.py:mine'}\nrules: ['max(mine) > 1000000, stop']\n"
    )
    return "-Jloadfuse.config=config.yaml"


def assert_incomplete(run, service, cause):
    assert run.code == 5
    assert re.search(f"INCOMPLETE: .*{cause}", run.output)
    assert run.result["status"] == "incomplete"
    assert len(run.rows) == len(service.requests)
    assert service.requests[-1][0] - service.requests[0][0] < 60
    assert not run.children()


def test_a_killed_child_stops_the_test(start, serve):
    service = serve()
    run = under_load(start("stock", LONG_RUN, service), service)
    (child,) = run.children()
    child.kill()
    assert_incomplete(run.wait(), service, "its Python process ended with status 137")


def test_a_function_that_raises_stops_the_test(way, start, serve, tmp_path):
    service = serve()
    run = start(way, LONG_RUN, service, with_function(tmp_path, "1 / (3 - len(seconds.count))")).wait()
    assert_incomplete(run, service, "the function mine raised ZeroDivisionError")


def test_a_frozen_evaluator_blocks_no_sampler_and_stops_the_test(way, start, serve, tmp_path):
    service = serve()
    freezing = with_function(tmp_path, "len(seconds.count) > 2 and (open('frozen', 'w'), time.sleep(600))")
    run = start(way, LONG_RUN, service, freezing, "-Jloadfuse.evaluator_timeout=4").wait()
    assert_incomplete(run, service, "it gave no answer for 4 s")
    frozen_at = (tmp_path / "frozen").stat().st_mtime
    assert sum(at > frozen_at + 2 for at, _, _ in service.requests) > 20


def test_the_buffer_is_bounded_and_an_overflow_is_no_pass(start, tmp_path):
    # Long enough for a busy machine to fill the buffer once the threads have stopped giving way
    stalling = with_function(tmp_path, "len(seconds.count) == 2 and time.sleep(15)")
    test = plan(group(nothing(), threads=2, seconds=100), autostop())
    options = stalling, "-Jsummariser.name="
    run = start("stock", test, None, *options, jvm_options=["-Xmx80m"]).wait()
    assert run.code == 5
    assert "INCOMPLETE: samples were lost" in run.output


def test_threads_that_would_overflow_the_buffer_give_way_to_a_slow_evaluator(start, tmp_path):
    stalling = with_function(tmp_path, "len(seconds.count) == 2 and time.sleep(1.5)")
    test = plan(group(nothing(), threads=2, seconds=7), autostop())
    run = start("stock", test, None, stalling, "-Jsummariser.name=", jvm_options=["-Xmx80m"]).wait()
    assert run.code == 0
    assert "PASSED" in run.output


def test_a_short_stall_loses_nothing_and_stray_output_harms_nothing(way, start, serve, tmp_path):
    service = serve()
    noisy = "print('{\"stop\": 1}', end=''); os.write(2, b'\\xff'); len(seconds.count) == 3 and time.sleep(4)"
    test = plan(group(get(), think(50), seconds=10), GUARD)
    chatty_jvm = {"JAVA_TOOL_OPTIONS": "-verbose:gc"}
    run = start(way, test, service, with_function(tmp_path, noisy), RATE_RULE, env=chatty_jvm).wait()
    assert (run.code, run.result["total"]["count"]) == (0, len(service.requests))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_leaves_incomplete_reports(sent, way, start, serve, tmp_path):
    service = serve()
    (temporary := tmp_path / "tmp").mkdir()
    test = LONG_RUN if way == "stock" else plan(group(get(), think(50), seconds=100))
    run = under_load(
        start(way, test, service, "-Jloadfuse.junit=junit.xml", env={"TMPDIR": str(temporary)}), service
    )
    run.children()
    os.killpg(run.process.pid, sent)
    run.wait()
    assert run.code == 128 + sent
    assert "INCOMPLETE: JMeter was ended before the test was over" in run.output
    assert (run.result["status"], run.result["running"]) == ("incomplete", False)
    assert run.result["total"]["count"] >= 100
    assert "<error" in (tmp_path / "junit.xml").read_text()
    assert len(run.rows) >= 100
    assert not run.children()
    assert not list(temporary.glob("loadfuse*"))


def test_sigkill_ends_the_child_too_and_no_earlier_pass_is_left(way, start, serve, tmp_path):
    (tmp_path / "result.json").write_text('{"status": "passed"}')
    service = serve()
    run = under_load(start(way, LONG_RUN, service), service)
    assert len(run.children()) == (way == "stock")
    run.process.kill()
    wait_until(lambda: not run.wait().children(), "the child to exit")
    assert run.result["status"] == "incomplete"


def test_stoptest_ends_the_run_with_a_verdict_on_every_sample(way, start, serve):
    port = free_port(socket.SOCK_DGRAM)
    service = serve()
    udp = f"-Jjmeterengine.nongui.port={port}", f"-Jjmeterengine.nongui.maxport={port}"
    run = under_load(start(way, LONG_RUN, service, *udp, "-Jloadfuse.rules=count(requests) < 99999"), service)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"StopTestNow", ("127.0.0.1", port))
    assert (run.wait().code, run.result["total"]["count"]) == (3, len(run.rows))


def test_a_sampler_that_ignores_interruption_cannot_keep_a_stopped_test_alive(way, start, serve):
    stubborn = script("for (int i = 0; i < 1000; i++) { try { Thread.sleep(100); } catch (Exception e) {} }")
    test = plan(group(get(), think(50), seconds=100), group(stubborn, threads=1, name="Stubborn"), GUARD)
    service = serve(turns(DOWN, 1))
    run = start(way, test, service).wait(60)
    assert (run.code, run.result["status"], len(run.rows)) == (4, "stopped", len(service.requests))
    assert "a sampler ignored its interruption" in run.output


def test_a_forced_system_exit_keeps_the_status_and_the_dashboard(way, start, serve):
    service = serve(turns(DOWN, 0))
    run = start(
        way, LONG_RUN, service, "-Jjmeterengine.force.system.exit=true", "-e", "-o", "dashboard"
    ).wait()
    assert (run.code, len(run.rows)) == (4, len(service.requests))
    assert (run.folder / "dashboard" / "statistics.json").exists()


def test_a_script_that_exits_with_zero_is_no_pass(way, start, serve):
    quitter = group(script("System.exit(0);"), threads=1, delay=2, name="Quitter")
    run = start(way, plan(group(get(), think(50)), quitter, GUARD), serve()).wait()
    assert (run.code, run.result["status"]) == (5, "incomplete")
    assert run.rows


def test_a_test_without_requests_is_incomplete(way, start):
    run = start(way, plan(group(loops=1), autostop())).wait()
    assert (run.code, run.result["problems"]) == (5, ["the test made no request"])
    assert "warning: No criterion or rule is on" in run.output


def test_a_pause_of_ten_seconds_is_no_reason_to_stop(way, start, serve):
    service = serve()
    rules = f"{RATE_RULE}\nmax(in_flight_ms) > 5000, stop"
    run = under_load(start(way, plan(group(get(), think(50), seconds=17), GUARD), service, rules), service)
    run.process.send_signal(signal.SIGSTOP)
    time.sleep(10)
    run.process.send_signal(signal.SIGCONT)
    assert (run.wait().code, run.result["total"]["count"]) == (0, len(service.requests))


@pytest.mark.parametrize("step", ["+3600", "-3600"])
def test_a_step_of_the_wall_clock_is_no_reason_to_stop(step, way, start, serve, tmp_path, faked_clock):
    (setting := tmp_path / "faketime").write_text("+0")
    environment = faked_clock | {"FAKETIME_TIMESTAMP_FILE": str(setting), "FAKETIME_CACHE_DURATION": "1"}
    service = serve()
    # JMeter's own scheduler follows the wall clock, so this run is bounded by its loops.
    test = plan(group(get(), think(100), loops=110, seconds=4000), GUARD)
    run = under_load(start(way, test, service, RATE_RULE, env=environment), service)
    setting.write_text(step)
    assert (run.wait().code, run.result["total"]["count"]) == (0, 440)
    stamps = [int(row["timeStamp"]) for row in run.rows]
    assert max(stamps) - min(stamps) > 3_500_000
    assert run.result["end_ms"] - run.result["start_ms"] < 60_000


def test_a_full_disk_leaves_no_half_report_and_hides_no_verdict(tmp_path):
    rows = "".join(f"{1_800_000_000_000 + place},5,label {place},false\n" for place in range(200))
    (tmp_path / "results.jtl").write_text(f"timeStamp,elapsed,label,success\n{rows}")
    (report := tmp_path / "report.html").write_text("the earlier report")
    # A limit on file size fails a write midway, as a full disk does.
    limited = (
        "import resource, loadfuse.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)); "
        "loadfuse.cli.main()"
    )
    command = [
        sys.executable,
        "-B",
        "-c",
        limited,
        "check",
        "results.jtl",
        "--rule=count(error) > 0",
        "--html",
        report,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 3
    assert "FAILED: count(error) was 200" in done.stdout
    assert "the html report could not be written: File too large" in done.stderr
    assert report.read_text() == "the earlier report"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "results.jtl"]


def test_a_hundred_thousand_labels_leave_totals_and_named_labels_exact(start):
    test = plan(
        group(nothing("/item/${__counter(FALSE)}"), nothing("/list"), threads=2, loops=60_000, seconds=100),
        autostop(),
    )
    rules = "-Jloadfuse.rules=/item/100000: count(requests) > 1\nmatching(7$): count(requests) > 12000"
    run = start("stock", test, None, rules).wait()
    assert (run.code, [rule["observed"] for rule in run.result["rules"]]) == (0, [1, 12_000])
    assert (run.result["total"]["count"], run.result["labels"]["/list"]["count"]) == (240_000, 120_000)
    assert 'are pooled as "(other labels' in run.output
