"""The demo, in real JMeter, and what it accepts as a fuse that blew."""

import re

import pytest

from loadfuse.commands.demo import driver
from loadfuse.errors import InputError
from loadfuse.jmeter.home import LAUNCHER
from loadfuse.model.result import Result, Status, Stop
from tests.support.jmeter import LOADFUSE, QUICK_JVM, Process, copy_home

FALL_MS = 1_700_000_005_000


@pytest.fixture
def demo(tmp_path, cleanup):
    def run_demo(home, *options, **env):
        (tmp_path / "here").mkdir()
        process = Process([*LOADFUSE, "demo", "--jmeter-home", home, *options], tmp_path / "here", env)
        cleanup.callback(process.kill)
        return process.wait()

    return run_demo


def test_the_fuse_blows_whatever_the_proxy_and_only_the_report_is_left(demo, bare_home, serve):
    proxy = serve()
    properties = f"-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={proxy.port} -Dhttp.nonProxyHosts="
    run = demo(
        bare_home,
        "--html",
        "demo.html",
        http_proxy=f"http://127.0.0.1:{proxy.port}",
        JVM_ARGS=" ".join([*QUICK_JVM[:2], properties]),
    )

    assert run.code == 0
    fell, stopped = map(
        int, re.search(r"00:(\d\d)  The shop began.*\n  00:(\d\d)  Errors", run.output).groups()
    )
    assert stopped > fell
    assert f"STOPPED at 00:{stopped:02}: percentage(error) was 100 %" in run.output
    assert not re.search("WARN|Traceback|JMeter: ", run.output)
    assert proxy.requests == []
    assert sorted(path.name for path in run.folder.iterdir()) == ["console.txt", "demo.html"]
    assert not run.children()


def test_a_jmeter_that_cannot_run_the_plan_fails_the_demo(demo, bare_home, tmp_path):
    home = copy_home(bare_home, tmp_path / "home")
    (home / "lib" / "ext" / "ApacheJMeter_http.jar").unlink()
    run = demo(home)

    assert run.code == 1
    assert "HTTPSamplerProxy" in run.output
    assert "The demo did not go as intended" in run.output


def test_an_unwritable_report_is_refused_once(demo, bare_home):
    run = demo(bare_home, "--html", "missing/demo.html")

    assert run.code == 2
    assert run.output.count("cannot be written") == 1


@pytest.mark.parametrize(
    ("stop", "falls_at_ms", "code"),
    [
        (Stop(driver.RULE, FALL_MS + 5000, 100), FALL_MS, 0),
        (None, FALL_MS, 1),
        (Stop("avg(latency) > 1, stop", FALL_MS + 5000, 100), FALL_MS, 1),
        (Stop(driver.RULE, FALL_MS + 4000, 100), FALL_MS, 1),  # errors began before the fall
        (Stop(driver.RULE, FALL_MS + 5000, 100), None, 1),  # the shop saw no request
    ],
)
def test_only_the_intended_stop_counts(stop, falls_at_ms, code, capsys):
    result = Result(Status.STOPPED if stop else Status.PASSED, stop, start_ms=FALL_MS - 5000)

    assert driver.explain(result, falls_at_ms, None) == code
    assert ("The fuse blew" in capsys.readouterr().out) == (code == 0)


def test_jmeter_is_fetched_only_if_none_was_named(tmp_path, monkeypatch):
    # With an empty PATH and cache there is no JMeter, and the fetch ends at once for want of Maven.
    for name in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("JMETER_HOME", raising=False)
    with pytest.raises(InputError, match="Fetching JMeter needs Maven"):
        driver.run_demo(None, None)
    monkeypatch.setenv("JMETER_HOME", str(tmp_path))
    with pytest.raises(InputError, match=LAUNCHER.name):
        driver.run_demo(None, None)
