"""One live run: feeds the evaluator, decides on the stop, and writes the reports."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from loadfuse.config.resolver import UserInput, gather, with_baseline
from loadfuse.errors import InputError
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.evaluation.summary import result_of, stop_of
from loadfuse.live.feed import LiveFeed, Message
from loadfuse.live.remote import remote_limits
from loadfuse.model.result import ExitCode, Result, Status
from loadfuse.reports import console
from loadfuse.reports.refresh import PageRefresh
from loadfuse.reports.writing import ReportFiles
from loadfuse.rules.model import Action
from loadfuse.wording import clock_time, printable, quoted

_UNFINISHED = "the run has not ended, or it ended without a verdict"
_UNGUARDED = "No criterion or rule is on, not even an auto stop, so nothing can stop or fail this test."


@dataclass
class Reply:
    """What the listener is to do. Fields that stay empty are not sent."""

    print: list[str] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    dialog: list[str] = field(default_factory=list)
    stop: str | None = None
    exit: int | None = None
    grace_s: int | None = None
    timeout_s: int | None = None

    def tell(self, *lines: str) -> None:
        self.print += lines
        self.log += filter(None, lines)


class Watcher:
    """Follows a session from the outside. `loadfuse run` has one; a stock JMeter has none."""

    def on_second(self, evaluator: Evaluator, reply: Reply) -> None: ...

    def on_stop(self) -> None: ...

    def on_end(self, outcome: Result | InputError) -> None: ...


class LiveRun:
    def __init__(self, request: UserInput, start: Message, watcher: Watcher, reply: Reply) -> None:
        settings, criteria = gather(request)
        plan = start["plan_name"] and request.plan_folder / start["plan_name"]
        self._reports = ReportFiles(
            settings.reports, [settings.config, settings.baseline, plan, *start["result_files"]]
        )
        criteria = with_baseline(criteria, settings.baseline)
        if not criteria.rules:
            criteria = replace(criteria, notes=[*criteria.notes, _UNGUARDED])
        missing: frozenset[str] = frozenset()
        if "sender_mode" in start:
            missing, notes = remote_limits(start, request, criteria)
            criteria = replace(criteria, notes=[*criteria.notes, *notes])
        self._evaluator = Evaluator(criteria, live=True, missing=missing, charts=bool(settings.html))
        self._feed = LiveFeed(self._evaluator, start)
        self._page = PageRefresh(self._reports)
        self._watcher = watcher
        self._has_main_group = start["has_main_group"]
        self._ended_by_errors: list[str] = []
        self.problems: dict[str, None] = {}  # in order, and each once
        self._stopping = self._broken = self._reports_due = False
        # An earlier run's reports must not outlive a crash of this one.
        self._reports.write(self._snapshot())
        reply.tell(*console.rules_in_force(criteria))
        reply.grace_s, reply.timeout_s = settings.stop_grace, settings.evaluator_timeout

    def take(self, message: Message, memory: memoryview, reply: Reply) -> None:
        if self._reports_due:  # only now, so that the stop did not have to wait for them
            self._reports_due = False
            self._watcher.on_stop()
            self._page.wait()
            self._reports.write(self._snapshot())
        self.problems |= dict.fromkeys(message["problems"])
        self._ended_by_errors = message.get("ended_by_errors", [])
        if message["lost"]:
            self.problems["samples were lost, as the evaluator fell too far behind"] = None
        if self._guarded(lambda: self._feed.take(message, memory), reply):
            self._announce_anomalies(reply)
            if not self._stopping and message["kind"] != "finish":
                self._watcher.on_second(self._evaluator, reply)
                if not self._evaluator.blown:
                    self._page.refresh_if_due(self._feed.clock.now_ms, self._snapshot)
        self._stop_if_due(reply, is_running=message["kind"] != "finish")

    def finish(self, reply: Reply) -> Result:
        self._guarded(self._evaluator.end, reply)
        self._announce_anomalies(reply)
        self._stop_if_due(reply, is_running=False)
        if self._has_main_group and self._evaluator.start_ms is None and self._evaluator.last_sample_s:
            self.problems["only setUp and tearDown made requests; jmeter.log may say why"] = None
        self._note_an_end_by_errors()
        result = result_of(self._evaluator, problems=list(self.problems))
        self._page.wait()
        reply.errors += self._reports.write(result)
        reply.tell("", *console.render(result).splitlines())
        if result.status is not Status.PASSED and not self._stopping:
            reply.dialog.append(printable(result.headline))
        reply.exit = result.exit_code
        return result

    def _note_an_end_by_errors(self) -> None:
        """Threads that stop at their first error leave too few errors for a rule to catch."""
        criteria = self._evaluator.criteria
        is_gate = any(rule.action is Action.FAIL for rule in criteria.rules) and not criteria.allow_unjudged
        if is_gate and self._ended_by_errors and not self._stopping:
            self.problems[
                f"errors ended the thread group {quoted(self._ended_by_errors[0])}, by the plan's own action "
                "(--allow-unjudged lets such a run pass)"
            ] = None

    def _guarded(self, step: Callable[[], bool | None], reply: Reply) -> bool:
        """A fault in the evaluator, or in a user's function, must end in a stop and never in a pass."""
        if self._broken:
            return False
        try:
            return bool(step())
        except Exception as fault:
            self._broken = True
            self.problems[
                str(fault) if isinstance(fault, InputError) else f"the evaluator failed: {fault!r}"
            ] = None
            reply.log += traceback.format_exc().splitlines()
            return False

    def _snapshot(self) -> Result:
        return result_of(self._evaluator, problems=list(self.problems) or [_UNFINISHED], running=True)

    def _announce_anomalies(self, reply: Reply) -> None:
        evaluator = self._evaluator
        if evaluator.notified and evaluator.start_ms is not None:
            at = clock_time(evaluator.notified[0].notified_ms - evaluator.start_ms)
            reply.tell(console.anomaly_notice(evaluator.notified, at))
            evaluator.notified = []

    def _stop_if_due(self, reply: Reply, *, is_running: bool) -> None:
        evaluator = self._evaluator
        if self._stopping:
            return
        if (watch := evaluator.blown) and watch.judge and watch.judge.breach and (stop := stop_of(evaluator)):
            breach = watch.judge.breach
            sentence = watch.rule.announcement.format(
                observed=breach.value, before=breach.before, after=breach.after
            )
            sentence = printable(sentence or f"Rule {quoted(stop.rule)} fired. Auto-shutdown test...")
            reply.stop, reply.exit = printable(stop.evidence), ExitCode.STOPPED
            reply.log.append(sentence)
            reply.print.append(f"AutoStop - {sentence}")
            reply.tell(f"loadfuse: stopping, as {reply.stop}")
        elif self.problems and is_running:
            reply.stop = printable("; ".join(self.problems))
            reply.tell(f"loadfuse: stopping without a verdict, as {reply.stop}")
        else:
            return
        reply.dialog.append(f"The test was stopped, as {reply.stop}.")
        self._stopping = self._reports_due = True
        evaluator.halt()
