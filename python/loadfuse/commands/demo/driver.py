"""Runs the demo's plan, and explains what happened."""

import os
from pathlib import Path

import click

from loadfuse.commands.demo.service import HEALTHY_S, open_shop
from loadfuse.commands.handover import run_apart
from loadfuse.errors import InputError, JMeterError
from loadfuse.jmeter.fetch import fetch_jmeter
from loadfuse.jmeter.home import JMETER_VERSION, fetched_home, find_home
from loadfuse.model.result import ExitCode, Result
from loadfuse.wording import clock_time, printable

LIMIT_PCT = 10
HOLD_S = 5
RULE = f"percentage(error) > {LIMIT_PCT} for {HOLD_S}s, stop"
USERS = 10
PLANNED_MINUTES = 3
NOT_AS_INTENDED = 1


def run_demo(jmeter_home: Path | None, html: Path | None) -> int:
    """Returns 0 only if the fuse blew as intended."""
    home = _home(jmeter_home)
    _say(
        "The demo",
        f"JMeter will send {USERS} users to a small shop on 127.0.0.1, for {PLANNED_MINUTES} minutes.",
        f"After {HEALTHY_S} s the shop falls over. This rule should then end the test:",
        f"  {RULE}",
        "",
    )
    with open_shop() as shop:
        try:
            result = _run_plan(home, shop.port, html)
        except InputError:  # the run has printed why
            return ExitCode.BAD_INPUT
        except JMeterError:
            return _went_wrong("JMeter ended with no verdict. Its output above says why.")
    return explain(result, shop.falls_at_ms, html)


def explain(result: Result, falls_at_ms: int | None, html: Path | None) -> int:
    stop = result.stop
    if not stop or stop.rule != RULE:
        return _went_wrong("The demo's rule did not stop the test.")
    if falls_at_ms is None:
        return _went_wrong("No request reached the shop. Does a firewall block 127.0.0.1?")
    if stop.at_ms < falls_at_ms + HOLD_S * 1000:
        return _went_wrong("Requests failed before the shop fell over.")
    fell, stopped = result.time_into_run(falls_at_ms), result.time_into_run(stop.at_ms)
    click.echo()
    _say(
        "The fuse blew, as intended",
        f"{fell}  The shop began to answer every request with 503.",
        f"{stopped}  Errors had been above {LIMIT_PCT} % for {HOLD_S} s, so loadfuse stopped JMeter.",
        f"{clock_time(PLANNED_MINUTES * 60_000)}  Without the rule, the load would have gone on until here.",
        f"A real run ends like this with exit status {ExitCode.STOPPED:d}, which fails a CI build.",
        "",
    )
    _say(
        "Try next",
        "See this run in charts; open in a browser:" if html else "See such a run in charts:",
        f"  {html or 'loadfuse demo --html demo.html'}",
        "Guard a plan of your own:",
        f'  loadfuse run -t plan.jmx --rule "{RULE}"',
        "Get rules from the results of a healthy run:",
        "  loadfuse suggest results.jtl -o rules.yaml",
        "Use it in a stock jmeter and its GUI, in place of the AutoStop plugin:",
        "  loadfuse install JMETER_HOME",
    )
    return 0


def _home(chosen: Path | None) -> Path:
    try:
        return find_home(chosen)
    except InputError:
        if chosen or os.environ.get("JMETER_HOME"):  # a wrong choice is the user's to mend
            raise
    click.echo(f"No JMeter was found. Fetching {JMETER_VERSION} from Maven Central, this once, into")
    click.echo(f"{fetched_home()} ...\n")
    fetch_jmeter(fetched_home())
    return fetched_home()


def _run_plan(home: Path, port: int, html: Path | None) -> Result:
    properties = {
        "demo.port": port,
        "demo.users": USERS,
        "demo.seconds": PLANNED_MINUTES * 60,
        "jmeterengine.nongui.port": 0,  # no UDP port for shutdown messages
        "summariser.name": "",
    }
    no_proxy = ["-Dhttp.proxyHost=", "-DsocksProxyHost="]
    plan, log_config = (Path(__file__).with_name(name) for name in ("plan.jmx", "log4j2.xml"))
    arguments = [f"--testfile={plan}", f"--rule={RULE}", f"--jmeter-home={home}", "--no-auto-stop"]
    arguments += [f"--html={html}"] if html else []
    arguments += [f"-J{name}={value}" for name, value in properties.items()]
    return run_apart([*arguments, "-i", str(log_config), *no_proxy])


def _say(title: str, *lines: str, err: bool = False) -> None:
    click.secho(title, bold=True, err=err)
    for line in lines:
        click.echo(f"  {printable(line)}".rstrip(), err=err)


def _went_wrong(reason: str) -> int:
    click.echo(err=True)
    _say("The demo did not go as intended", reason, "Check the set-up with: loadfuse doctor", err=True)
    return NOT_AS_INTENDED
