"""The `run` job: headless JMeter inside this process, guarded whatever the plan holds."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from loadfuse.config.resolver import UserInput, gather, with_baseline
from loadfuse.errors import InputError
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.jmeter.home import find_home
from loadfuse.jmeter.plan import has_plan_level_element, with_plan_level_element
from loadfuse.live.hosted import host_jmeter
from loadfuse.live.live_run import Reply, Watcher
from loadfuse.live.session import ADDED_ELEMENT, Session
from loadfuse.model.result import Result, Status
from loadfuse.reports import result_json
from loadfuse.reports.progress import progress_of
from loadfuse.reports.writing import ReportFiles

if TYPE_CHECKING:
    from loadfuse.reports.live_view import LiveView

PLAIN_LINE_EVERY_S = 10

_ELEMENT = f"""<kg.apc.jmeter.reporters.AutoStop guiclass="kg.apc.jmeter.reporters.AutoStopGui"
 testclass="kg.apc.jmeter.reporters.AutoStop" testname="loadfuse">
<stringProp name="{ADDED_ELEMENT}">true</stringProp>
</kg.apc.jmeter.reporters.AutoStop>""".encode()


def run_plan(
    plan: Path,
    request: UserInput,
    jmeter_options: Sequence[str],
    *,
    jmeter_home: Path | None,
    handover: Path | None,
) -> NoReturn:
    """Ends the process with the verdict's status. `handover` gets the result, or the text of a refusal."""
    home = find_home(jmeter_home)
    # What can be refused is refused now, before JMeter has touched any result file.
    settings, criteria = gather(request)
    jtl = _result_file(jmeter_options)
    reports = ReportFiles(settings.reports, [plan, jtl, settings.config, settings.baseline])
    if settings.baseline and jtl and settings.baseline.resolve() == jtl.resolve():
        raise InputError(
            f"{jtl} is both the baseline and the file for this run's results. Choose another for -l."
        )
    if settings.baseline and result_json.is_result_json(settings.baseline):  # a JTL is too slow to read twice
        with_baseline(criteria, settings.baseline)
    copy = None
    if not has_plan_level_element(plan):
        copy = Path(tempfile.mkdtemp(prefix="loadfuse-"), plan.name)
        copy.write_bytes(with_plan_level_element(plan.read_bytes(), _ELEMENT))
    # An earlier run's pass must not outlive a JMeter that fails to start.
    reports.write(Result(Status.INCOMPLETE, live=True, problems=["the test did not start"]), streams=False)
    watcher = _Terminal(handover, copy)
    try:
        session = Session(replace(request, auto_stop_by_default=True), watcher)
        host_jmeter(home, ["-n", "-t", str(copy or plan), *jmeter_options], session, plan, copy)
    finally:
        watcher.remove_copy()


def _result_file(jmeter_options: Sequence[str]) -> Path | None:
    named = re.search(r"(?:^|\0)(?:-l\0?|--logfile[\0=])([^\0]+)", "\0".join(jmeter_options))
    return Path(named[1]) if named else None


class _Terminal(Watcher):
    def __init__(self, handover: Path | None, copy: Path | None) -> None:
        self._handover = handover
        self._copy = copy
        self._view: LiveView | None = None
        # On Windows the JVM holds the console's handle itself, so its output cannot be diverted.
        self._is_terminal = sys.stdout.isatty() and sys.platform != "win32"
        self._seconds = 0

    def remove_copy(self) -> None:
        if self._copy:
            shutil.rmtree(self._copy.parent, ignore_errors=True)
            self._copy = None

    def on_second(self, evaluator: Evaluator, reply: Reply) -> None:
        self.remove_copy()
        self._seconds += 1
        is_due = self._is_terminal or self._seconds % PLAIN_LINE_EVERY_S == 0
        if not is_due or not (progress := progress_of(evaluator)):
            return
        if self._is_terminal:
            from loadfuse.reports.live_view import LiveView

            self._view = self._view or LiveView()
            self._view.show(progress)
        else:
            reply.print.append(progress.as_line())

    def on_stop(self) -> None:
        if self._view:
            self._view.close()
            self._view = None

    def on_end(self, outcome: Result | InputError) -> None:
        self.remove_copy()
        self.on_stop()
        if self._handover:
            self._handover.write_text(
                result_json.render(outcome) if isinstance(outcome, Result) else str(outcome), "utf-8"
            )
