"""What only `loadfuse run` and `loadfuse.run` do."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

import loadfuse
from tests.support.jmeter import LOADFUSE, NO_SSL, QUICK_JVM
from tests.support.plans import autostop, csv_data, get, group, plan, script, think
from tests.support.service import DOWN, turns


def test_options_heap_and_data_files_reach_jmeter_and_the_plan_is_unchanged(start, serve, tmp_path):
    (tmp_path / "users.csv").write_text("ada\n")
    (tmp_path / "more.properties").write_text("from_file=yes\n")
    heap = script('vars.put("heap", "" + Math.round(Runtime.getRuntime().maxMemory() / 1e8));')
    path = "/${user}/${heap}/${__P(timeout)}/${__P(jvm)}/${__P(from_file)}/${__TestPlanName}"
    test, service = plan(csv_data("users.csv", "user"), group(heap, get(path), threads=1, loops=1)), serve()
    options = "-n", "-Dtimeout=5", "-q", "more.properties"
    run = start("run", test, service, *options, env={"HEAP": "-Xmx300m"}, jvm_options=["-Djvm=arg"]).wait()
    assert (run.code, service.paths()) == (0, ["/ada/3/5/arg/yes/plan.jmx"])
    assert (tmp_path / "plan.jmx").read_text() == test
    assert [rule["text"] for rule in run.result["rules"]] == ["percentage(error) >= 90 over 60s, stop"]


ONE_GROUP = plan(group(get()))


@pytest.mark.parametrize(
    ("test", "options", "code", "cause", "status"),
    [
        (ONE_GROUP, ["--rule", "avg(error) > 1", "-f"], 2, "supports only", "yesterday's"),
        (ONE_GROUP, ["--no-such-option"], 2, "Unknown option --no-such-option", "incomplete"),
        (ONE_GROUP, ["-R", "127.0.0.1:1", NO_SSL], 1, "could not be configured", "incomplete"),
        (ONE_GROUP.replace("HTTPSamplerProxy", "NoSuchSampler"), [], 1, "NoSuchSampler", "incomplete"),
        ("not a plan", [], 2, "the XML is malformed", "yesterday's"),
        (ONE_GROUP, ["--baseline", "results.jtl", "-f"], 2, "is both the baseline", "yesterday's"),
        (ONE_GROUP, ["--baseline", "missing.json", "-f"], 2, "missing.json: cannot read", "yesterday's"),
        (ONE_GROUP, ["--rules", "count(error) > 0", "-f"], 2, "No such option", "yesterday's"),
    ],
    ids=["rule", "option", "engine", "plugin", "plan", "own baseline", "no baseline", "near miss"],
)
def test_a_run_that_cannot_start_is_no_pass_and_loses_nothing(
    test, options, code, cause, status, start, serve, tmp_path
):
    """What loadfuse refuses touches no file. Once JMeter is started, no earlier verdict is left."""
    (tmp_path / "results.jtl").write_text("yesterday's results")
    (tmp_path / "result.json").write_text(json.dumps({"status": "yesterday's"}))
    service = serve()
    run = start("run", test, service, *options).wait()
    assert (run.code, run.result["status"], service.requests) == (code, status, [])
    assert cause in run.output
    assert "Traceback" not in run.output
    assert (tmp_path / "results.jtl").read_text() == "yesterday's results"


def test_the_api_can_run_many_times_in_one_process(serve, bare_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JVM_ARGS", " ".join(QUICK_JVM))
    (path := tmp_path / "plan.jmx").write_text(plan(group(get(), loops=5)))

    def run(service, **more):
        return loadfuse.run(
            path, properties={"port": service.port}, jmeter_home=bare_home, auto_stop=False, **more
        )

    run(serve(), rules="count(error) > 0", json="first.json").assert_passed()
    failed = run(
        serve(turns(DOWN, 0)), rules=["change(count(error)) > 0%"], baseline="first.json", jtl="results.jtl"
    )
    assert (failed.status, failed.total, len(failed.rules)) == (
        "failed",
        loadfuse.check("results.jtl").total,
        1,
    )
    with pytest.raises(loadfuse.InputError, match="supports only"):
        run(serve(), rules="avg(error) > 0")
    with pytest.raises(loadfuse.JMeterError, match="status 2"):
        run(serve(), jmeter_options=["--no-such-option"])


def test_a_terminal_shows_how_close_each_rule_is(serve, bare_home, tmp_path):
    (tmp_path / "plan.jmx").write_text(
        plan(group(get(), think(100)), autostop(error_rate=10, error_rate_length=5))
    )
    screen, terminal = pty.openpty()
    command = [
        *LOADFUSE,
        "run",
        "-t",
        "plan.jmx",
        "--jmeter-home",
        bare_home,
        f"-Jport={serve(turns(DOWN, 0)).port}",
    ]
    environment = os.environ | {"JVM_ARGS": " ".join(QUICK_JVM), "TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):
            while piece := output.read(4096):
                shown += piece
    assert process.returncode == 4
    positions = [
        shown.index(text) for text in (b"3 of 5 s", b"AutoStop - Error rate", b"STOPPED at", b"end of run")
    ]
    assert positions == sorted(positions)
