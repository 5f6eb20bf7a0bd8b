"""One live run: feeds the evaluator, decides on the stop, and tells the sinks."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

from loadfuse.delivery.account import Account
from loadfuse.errors import InputError
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.live.protocol import Finish, Reply, Start, Tick
from loadfuse.live.sources import SOURCES
from loadfuse.model.events import Event, Finding, Progress, StopFired
from loadfuse.model.result import ExitCode, Result, Status
from loadfuse.reports import console
from loadfuse.reports.sink import RunningTest, Sink
from loadfuse.wording import printable

_UNFINISHED = "the run has not ended, or it ended without a verdict"
_UNGUARDED = "No criterion or rule is on, not even an auto stop, so nothing can stop or fail this test."


class LiveRun(RunningTest):
    def __init__(self, start: Start, criteria: Criteria, sinks: Sequence[Sink], reply: Reply) -> None:
        self._source = source = SOURCES[start.source](start, criteria)
        notes = criteria.notes if criteria.rules else [*criteria.notes, _UNGUARDED]
        criteria = replace(criteria, notes=[*notes, *source.notes])
        self._evaluator = Evaluator(criteria, source.contexts, live=True, missing=source.missing)
        self._sinks = sinks
        self._hangs: list[str] = []
        self._last_tick: Tick | None = None
        self._problems: dict[str, None] = {}  # in order, and each once
        self._fired: StopFired | None = None
        self._stopping = self._broken = self._stop_untold = False
        reply.tell(*console.rules_in_force(criteria.rules, criteria.notes))
        for sink in sinks:
            sink.on_start(self, reply)

    def now_ms(self) -> int:
        return self._source.clock.now_ms

    def time_into_run_ms(self, epoch_ms: int) -> int:
        return epoch_ms - (self._source.start_ms or epoch_ms)

    def snapshot(self) -> Result:
        return self._evaluator.snapshot(problems=list(self._problems) or [_UNFINISHED], running=True)

    def progress(self) -> Progress | None:
        return self._evaluator.progress()

    def report(self, *problems: str) -> None:
        """Notes why not every sample can be judged."""
        self._problems |= dict.fromkeys(problems)

    def take(self, tick: Tick, memory: memoryview, reply: Reply) -> None:
        if self._stop_untold:  # only now, so that the stop did not have to wait for the sinks
            self._stop_untold = False
            for sink in self._sinks:
                sink.on_stop(self, reply)
        self.report(*tick.problems)
        self._last_tick = tick
        if tick.lost:
            self.report("samples were lost, as the evaluator fell too far behind")
        is_running = not isinstance(tick, Finish)
        has_advanced = self._evaluate(lambda: self._source.take(tick, memory, self._evaluator), reply)
        if has_advanced and is_running and not (self._stopping or self._fired):
            for sink in self._sinks:
                sink.on_second(self, reply)
        if is_running and (hang := self._source.take_hang()):
            self._hangs.append(hang)
            reply.stop, reply.is_hung = hang, True
        self._stop_if_due(reply, is_running=is_running)

    def finish(self, reply: Reply) -> None:
        self._evaluate(self._evaluator.end, reply)
        self._stop_if_due(reply, is_running=False)
        if self._source.plan.main_groups and self._source.start_ms is None and self._source.has_samples:
            self.report("only setUp and tearDown made requests; jmeter.log may say why")
        account = Account(self._hangs)
        if isinstance(self._last_tick, Finish) and not self._stopping and not self._problems:
            account = self._source.account(self._last_tick)
        result = self._evaluator.snapshot(problems=list(self._problems), account=account)
        reply.tell("")
        for sink in self._sinks:
            sink.on_end(result, reply)
        if result.status is not Status.PASSED and not self._stopping:
            reply.dialog.append(printable(result.headline))
        reply.exit = result.exit_code

    def _evaluate(self, step: Callable[[], list[Event] | None], reply: Reply) -> bool:
        """A fault in the evaluator, or in a user's function, must end in a stop and never in a pass."""
        try:
            if self._broken or (events := step()) is None:
                return False
        except Exception as fault:
            self._broken = True
            self.report(str(fault) if isinstance(fault, InputError) else f"the evaluator failed: {fault!r}")
            reply.log += traceback.format_exc().splitlines()
            return False
        self._fired = next((event for event in events if isinstance(event, StopFired)), self._fired)
        if findings := [event for event in events if isinstance(event, Finding)]:
            for sink in self._sinks:
                sink.on_findings(self, findings, reply)
        return True

    def _stop_if_due(self, reply: Reply, *, is_running: bool) -> None:
        if self._stopping:
            return
        if self._fired:
            sentence = printable(f"{self._fired.announcement}. Auto-shutdown test...")
            reply.stop, reply.exit = printable(self._fired.stop.evidence), ExitCode.STOPPED
            reply.log.append(sentence)
            reply.print.append(f"AutoStop - {sentence}")
            reply.tell(f"loadfuse: stopping, as {reply.stop}")
        elif (self._problems or self._hangs) and is_running:
            reply.stop = printable("; ".join([*self._problems, *self._hangs]))
            reply.tell(f"loadfuse: stopping without a verdict, as {reply.stop}")
        else:
            return
        reply.dialog.append(f"The test was stopped, as {reply.stop}.")
        self._stopping = self._stop_untold = True
        self._evaluator.halt(0 if self._fired else self.now_ms())
