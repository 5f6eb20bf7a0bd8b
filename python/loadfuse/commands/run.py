"""The `run` job: headless JMeter inside this process, guarded whatever the plan holds."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from loadfuse.commands.handover import Handover
from loadfuse.config.resolver import CONFIG_PROPERTY, Resolver, UserInput
from loadfuse.errors import InputError
from loadfuse.jmeter.home import find_home
from loadfuse.jmeter.plan import has_plan_level_element, read_elements, with_plan_level_element
from loadfuse.live.hosted import host_jmeter
from loadfuse.live.session import ADDED_ELEMENT, Session
from loadfuse.model.result import Result, Status
from loadfuse.reports.files import ReportFiles
from loadfuse.reports.panel import Panel
from loadfuse.reports.sink import Sink
from loadfuse.rules.autostop import Element

_ELEMENT = f"""<kg.apc.jmeter.reporters.AutoStop guiclass="kg.apc.jmeter.reporters.AutoStopGui"
 testclass="kg.apc.jmeter.reporters.AutoStop" testname="loadfuse">
<stringProp name="{ADDED_ELEMENT}">true</stringProp>
</kg.apc.jmeter.reporters.AutoStop>""".encode()


def run_plan(
    plan: Path, given: UserInput, jmeter_options: Sequence[str], jmeter_home: Path | None, handover: Handover
) -> NoReturn:
    """Ends the process with the verdict's status."""
    home, resolver, jtl = find_home(jmeter_home), Resolver(), _result_file(jmeter_options)
    # What can be refused is refused now, before JMeter has touched any result file.
    given = replace(given, plan_folder=plan.absolute().parent, auto_stop_by_default=True)
    settings = resolver.vet(given, lambda: _configs_of(plan, given))
    reports = ReportFiles(settings.reports, [plan, jtl, settings.config, settings.baseline])
    if settings.baseline and jtl and settings.baseline.resolve() == jtl.resolve():
        fault = f"{jtl} is both the baseline and the file for this run's results."
        raise InputError(f"{fault} Choose another for -l.")
    copy = _PlanCopy(plan)
    # An earlier run's pass must not outlive a JMeter that fails to start.
    reports.write(Result(Status.INCOMPLETE, live=True, problems=["the test did not start"]), streams=False)
    try:
        session = Session(given, resolver, [Panel(), copy, handover])
        host_jmeter(home, ["-n", "-t", str(copy.path or plan), *jmeter_options], session, plan, copy.path)
    finally:
        copy.remove()


def _configs_of(plan: Path, given: UserInput) -> list[Element]:
    """The elements that name a config, with nothing else."""
    paths = [each.properties.get(CONFIG_PROPERTY, "") for each in read_elements(plan, given.properties)]
    return [Element("", {CONFIG_PROPERTY: path}) for path in paths if path.strip()]


def _result_file(jmeter_options: Sequence[str]) -> Path | None:
    named = re.search(r"(?:^|\0)(?:-l\0?|--logfile[\0=])([^\0]+)", "\0".join(jmeter_options))
    return Path(named[1]) if named else None


class _PlanCopy(Sink):
    """The plan with an element that sees the whole test, for as long as JMeter needs it."""

    def __init__(self, plan: Path) -> None:
        self.path = None
        if not has_plan_level_element(plan):
            self.path = Path(tempfile.mkdtemp(prefix="loadfuse-"), plan.name)
            self.path.write_bytes(with_plan_level_element(plan.read_bytes(), _ELEMENT))

    def remove(self, *_: object, **__: object) -> None:
        if self.path:
            shutil.rmtree(self.path.parent, ignore_errors=True)
            self.path = None

    on_second = on_end = on_refusal = remove
