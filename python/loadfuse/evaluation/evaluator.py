"""The one evaluator: samples in, time as an argument, events and snapshots out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loadfuse.delivery.account import Account
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.overdue import AnsweredWaits, Unanswered
from loadfuse.evaluation.pending import PendingSamples
from loadfuse.evaluation.rule_set import RuleSet
from loadfuse.evaluation.summary import gauges, stop_fired, summed_up
from loadfuse.evaluation.timelines import Timelines
from loadfuse.evaluation.totals import Totals
from loadfuse.model.batch import Batch, first_whole_second
from loadfuse.model.dimensions import OUTSIDE_MAIN, TRANSACTION, Contexts
from loadfuse.model.events import Event, Progress
from loadfuse.model.result import Result, Status
from loadfuse.model.timeline import Clock
from loadfuse.rules.model import Feed

VALUES_PER_STEP = 500_000  # bounds the arrays of one step, however many seconds close at once


class Evaluator:
    """Call `begin` when the first request starts, `add` samples, and `advance` the clock.

    Batches take their ids from `contexts`. `missing` names the columns and dimensions that their source
    cannot tell, and "in_flight" if it sees no unanswered requests.
    """

    def __init__(
        self,
        criteria: Criteria,
        contexts: Contexts,
        *,
        missing: frozenset[str] = frozenset(),
        live: bool = False,
    ) -> None:
        if not criteria.analyses.detector:
            missing |= {"anomalies"}
        self._criteria = criteria
        self._contexts = contexts
        self._missing = missing
        self._live = live
        self._totals = Totals(contexts, errors_known="errors" not in missing)
        self._rules = RuleSet(criteria, self._totals, missing)
        self._timelines = Timelines(criteria, contexts, self._rules, missing, live=live)
        self.groups = self._timelines.groups
        self._waits = None if "in_flight" in missing else AnsweredWaits(contexts)
        self._open = PendingSamples()
        self._clock = Clock(0, 0, 0)
        self._start_ms: int | None = None
        self._last_sample_s = self._last_main_s = self._resumed_ms = self._samples_after_stop = 0
        self._has_fired = False
        self._halted_ms: int | None = None

    def begin(self, start_ms: int) -> None:
        """Starts the judging of a run. A file may hold several."""
        earlier = None if self._start_ms is None else self._totals.span_ms()
        if self._start_ms is None:
            self._start_ms = start_ms
        self._clock = Clock.at(start_ms // 1000)
        self._timelines.begin(start_ms)
        self._rules.begin(start_ms, earlier[1] if earlier else None, self._timelines.threads)

    def add(self, batch: Batch) -> None:
        """Takes samples in any order."""
        if self._waits:
            self._waits.add(batch)
        if self._halted_ms is not None:
            after = batch.end_ms >= self._halted_ms
            self._samples_after_stop += self._totals.count_requests(batch[after])
            batch = batch[~after]
        if len(batch):
            last_ms = last_main_ms = int(batch.end_ms.max())
            if (outside_main := self._contexts["flags"] & OUTSIDE_MAIN != 0).any():
                last_main_ms = int(batch.end_ms[~outside_main[batch.context]].max(initial=0))
            self._last_sample_s = max(self._last_sample_s, last_ms // 1000)
            self._last_main_s = max(self._last_main_s, last_main_ms // 1000)
            self._open.add(batch)

    def ignore_quiet(self, start_s: int, until_s: int, *, idle: bool = False) -> None:
        """Keeps `<` stop rules from firing on these seconds. `idle` says that no thread was running."""
        if self._start_ms is not None:
            self._timelines.threads.ignore_quiet(start_s, until_s, idle=idle)

    def note_pause(self, start_ms: int, until_ms: int) -> None:
        """JMeter or the evaluator stood still, so neither that quiet nor that wait is the service's doing."""
        self.ignore_quiet(start_ms // 1000, until_ms // 1000 + 1)
        self._resumed_ms = until_ms

    def note_engine_end(self, engine: str, end_ms: int) -> None:
        """Its threads count no longer than that."""
        self._timelines.engine_end_s[self._contexts.catalogs["engine"].ids([engine]).item()] = end_ms // 1000

    def advance(self, clock: Clock | int, in_flight: Batch | None = None) -> list[Event]:
        """Closes the seconds before `clock`. `in_flight` holds unanswered requests, aged in `elapsed_ms`."""
        if self._halted_ms is not None:
            clock, in_flight = max(self._clock.ended_s, first_whole_second(self._halted_ms)), None
        if isinstance(clock, int):
            clock = Clock.at(clock)
        self._rules.absorb(Feed.IN_FLIGHT, SecondAggregates.of(in_flight, self._contexts))
        waiting = self.unanswered(in_flight)
        cursor_s = self._open.first_second(clock.ended_s)
        if self._start_ms is not None:
            cursor_s = min(cursor_s, self._clock.ended_s)
        step_s = max(1, VALUES_PER_STEP // max(len(self._contexts.labels.names), len(self._contexts.tracks)))
        events: list[Event] = []
        for ended_s in (*range(cursor_s + step_s, clock.ended_s, step_s), clock.ended_s):
            step = Clock(ended_s, min(ended_s, clock.requests_s), min(ended_s, clock.settled_s))
            events += self._step(step, step_s, waiting)
        if not self._has_fired and (fired := stop_fired(self._rules)):
            self._has_fired = True
            events.append(fired)
        return events

    def unanswered(self, in_flight: Batch | None) -> Unanswered | None:
        return self._waits.of(in_flight) if self._waits and in_flight else None

    def halt(self, at_ms: int = 0) -> None:
        """The test is being stopped: samples that end after then, and the closed seconds, count apart."""
        self._halted_ms = max(at_ms, self._clock.ended_s * 1000)
        self._rules.halt()
        self.ignore_quiet(self._clock.settled_s, first_whole_second(self._halted_ms))  # they may never fill
        if waiting := self._open.take():
            self.add(waiting)

    def end(self) -> list[Event]:
        """The run is over: closes every second up to its last sample."""
        self.ignore_quiet(self._last_sample_s, self._last_sample_s + 1)
        return self.advance(max(self._clock.ended_s, self._last_sample_s + 1))

    def snapshot(
        self, *, problems: Sequence[str] = (), account: Account | None = None, running: bool = False
    ) -> Result:
        """`problems` are reasons, known to the caller, why not every sample was judged."""
        start_ms, end_ms = self._totals.span_ms() or (self._start_ms, self._start_ms)
        seen = Result(Status.INCOMPLETE, start_ms=start_ms, end_ms=end_ms, live=self._live, running=running)
        seen = replace(seen, problems=[*problems])
        seen = replace(seen, samples_after_stop=self._samples_after_stop, **self._timelines.sections())
        return summed_up(seen, account or Account(), self._criteria, self._rules, self._totals)

    def progress(self) -> Progress | None:
        """Far cheaper than a snapshot. None until a second of a live run is final."""
        if (latest := self._timelines.latest) is None or self._start_ms is None:
            return None
        elapsed_ms = (latest.first_s + latest.seconds) * 1000 - self._start_ms
        return Progress(elapsed_ms, latest, gauges(self._rules), self._timelines.ongoing())

    def _step(self, clock: Clock, step_s: int, in_flight: Unanswered | None) -> list[Event]:
        batch = self._open.take(clock.ended_s)
        by_second = SecondAggregates.of(batch, self._contexts)
        if batch and by_second:
            self._totals.add(batch)
            self._rules.absorb(Feed.SAMPLES, by_second)
            self._absorb_final_ages(batch)
        if self._start_ms is None:
            return []
        self._timelines.add(batch)
        findings: list[Event] = []
        for start_s in range(self._clock.settled_s, clock.settled_s, step_s):
            findings += self._timelines.settle(start_s, min(clock.settled_s, start_s + step_s), by_second)
        ended_s, _, settled_s = map(max, self._clock, clock)
        self._clock = Clock(ended_s, clock.requests_s, settled_s)
        self._rules.judge(self._clock, self._last_main_s, in_flight)
        return findings

    def _absorb_final_ages(self, batch: Batch) -> None:
        """Requests in flight are looked at once a second, so only an answer shows how old each one got."""
        if self._rules.reads(Feed.IN_FLIGHT) and "in_flight" not in self._missing:
            is_one_wait = (self._contexts["flags"][batch.context] & TRANSACTION == 0) & (batch.count == 1)
            unpaused = batch.start_ms >= self._resumed_ms
            ages = replace(batch, elapsed_ms=np.where(is_one_wait & unpaused, batch.elapsed_ms, 0))
            self._rules.absorb(Feed.IN_FLIGHT, SecondAggregates.of(ages, self._contexts))
