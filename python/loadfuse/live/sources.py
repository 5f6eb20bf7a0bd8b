"""Where a live run's samples come from. Each source says what it cannot tell, and drives the evaluator."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np

from loadfuse.delivery.account import Account
from loadfuse.delivery.evidence import Evidence, Tally
from loadfuse.delivery.inferred import inferred_account
from loadfuse.delivery.observed import observed_account
from loadfuse.delivery.planned import Phase, PlannedLoad
from loadfuse.errors import InputError
from loadfuse.evaluation.aggregates.threads import RAMP_DOWN_MEMORY_S
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.live.clocks import LiveClock, LocalClock, RemoteClock
from loadfuse.live.hangs import OverdueRequests, SilentEngines, Standstill
from loadfuse.live.protocol import Start, Tick
from loadfuse.live.records import RecordReader
from loadfuse.live.remote_groups import RemoteGroups
from loadfuse.model.batch import Batch
from loadfuse.model.dimensions import OUTSIDE_MAIN
from loadfuse.model.events import Event
from loadfuse.model.timeline import Clock
from loadfuse.wording import quoted

PAUSE_MS = 1000  # ticks further apart mean that JMeter or the evaluator stood still
SLOW_FIRST_REQUEST_MS = 1500


class Source(ABC):
    clock: LiveClock

    def __init__(self, start: Start, criteria: Criteria) -> None:
        self.contexts = criteria.contexts()
        self.plan = PlannedLoad.of(start.outline, Path(start.plan_folder))
        self.missing: frozenset[str] = frozenset()
        self.notes: list[str] = []  # that tell the user what is missing
        self.start_ms: int | None = None  # of the first request of a main thread group
        self.has_samples = False
        self._records = RecordReader(self.contexts)
        self._closed = Clock.at(0)
        self._hang: str | None = None
        if self.plan.missing and not criteria.allow_unjudged:
            fault = f"What the controller {quoted(self.plan.missing[0])} refers to cannot be read"
            raise InputError(f"{fault}, so its requests would be left out. jmeter.log names the file.")

    def take(self, tick: Tick, memory: memoryview, evaluator: Evaluator) -> list[Event] | None:
        """None unless a second was closed."""
        before_ms = self.clock.now_ms
        self.clock.tick(tick.wall_ms, tick.steady_ms)
        samples, in_flight = self._read(tick, memory)
        self.has_samples |= bool(samples)
        if self.start_ms is None and (start_ms := self._first_request_ms(samples, in_flight)):
            self.start_ms = start_ms
            evaluator.begin(start_ms)
        evaluator.add(samples)
        self._follow_engines(tick, before_ms, samples, evaluator)
        if (closed := self.clock.close()) == self._closed:
            return None
        self._follow_load(tick, closed, in_flight, evaluator)
        self._closed = closed
        if in_flight:
            last_ms = np.full(len(in_flight), closed.ended_s * 1000 - 1)
            in_flight = replace(in_flight, start_ms=last_ms, end_ms=last_ms)
        return evaluator.advance(closed, in_flight)

    def take_hang(self) -> str | None:
        """Why the run cannot end by itself."""
        hang, self._hang = self._hang, None
        return hang

    @abstractmethod
    def account(self, last: Tick) -> Account: ...

    def _read(self, tick: Tick, memory: memoryview) -> tuple[Batch, Batch | None]:
        samples, in_flight = self._records.read(tick.contexts, memory)
        return self.clock.corrected(samples), in_flight

    def _first_request_ms(self, samples: Batch, in_flight: Batch | None) -> int | None:
        """A sample's own start is exact, so an unanswered request counts only while there is none."""
        if (start_ms := self.contexts.first_request_ms(samples)) or not in_flight:
            return start_ms
        is_main = self.contexts["flags"][in_flight.context] & OUTSIDE_MAIN == 0
        age_ms = int(in_flight.elapsed_ms[is_main].max(initial=0))
        return self.clock.now_ms - age_ms if age_ms >= SLOW_FIRST_REQUEST_MS else None

    def _follow_schedules(self, start_ms: int, evaluator: Evaluator) -> None:
        """Of one engine that has just begun the test."""
        for group in self.plan.main_groups:
            if group.schedule:
                evaluator.groups.note_schedule(group.name, group.schedule, start_ms)

    @abstractmethod
    def _follow_engines(self, tick: Tick, before_ms: int, samples: Batch, evaluator: Evaluator) -> None: ...

    @abstractmethod
    def _follow_load(self, tick: Tick, closed: Clock, in_flight: Batch | None, evaluator: Evaluator) -> None:
        """Of the seconds that are about to close: which groups ran, and which quiet is to be expected."""


class LocalSource(Source):
    def __init__(self, start: Start, criteria: Criteria) -> None:
        super().__init__(start, criteria)
        self.clock = LocalClock(start.wall_ms, start.steady_ms)
        self._overdue = OverdueRequests(self.plan, criteria.hang_timeout_s)
        self._standstill = Standstill(self.plan, criteria.hang_timeout_s)
        self._threads: Counter[str] | None = None  # by main group, as the last second closed
        self._closed_model_threads = 0

    def account(self, last: Tick) -> Account:
        names = self.contexts.catalogs["group"].names
        busy = {names[group] for group in np.unique(self.contexts["group"]).tolist()}
        if not busy <= {group.name for group in last.groups}:  # forks' threads do not tell their group
            busy |= {group.name for group in last.groups if group.started}
        return observed_account(self.plan, last.groups, busy, last.stopped_ms, last.stopped_from_outside)

    def _follow_engines(self, tick: Tick, before_ms: int, samples: Batch, evaluator: Evaluator) -> None:
        if self._threads is None:
            self._threads = Counter()
            self._follow_schedules(before_ms, evaluator)
        if self.clock.now_ms - before_ms > PAUSE_MS:
            evaluator.note_pause(before_ms, self.clock.now_ms)
        if samples or self.clock.now_ms - before_ms > PAUSE_MS:
            self._standstill.note_work()

    def _follow_load(self, tick: Tick, closed: Clock, in_flight: Batch | None, evaluator: Evaluator) -> None:
        start_s, until_s = self._closed.ended_s, closed.ended_s
        threads: Counter[str] = Counter()
        closed_model = 0
        for group, seen in zip(self.plan.groups, tick.groups, strict=False):
            if group.phase is Phase.MAIN:
                threads[seen.name] += seen.active
                closed_model += 0 if group.schedule else seen.active
        for name, count in threads.items():
            ran = count and self._threads and self._threads[name]
            evaluator.groups.note_running(name, start_s, until_s if ran else start_s, count)
        # Threads end without a sample to tell of it, so samples alone would show a ramp-down too late.
        if evaluator.groups.has_open_model:
            if closed_model and closed_model < self._closed_model_threads:
                evaluator.ignore_quiet(start_s, until_s + RAMP_DOWN_MEMORY_S)
        elif closed_model < self._closed_model_threads or not closed_model:
            evaluator.ignore_quiet(start_s, until_s, idle=not closed_model)
        self._threads, self._closed_model_threads = threads, closed_model
        if in_flight:
            self._standstill.note_work()
        overdue = self._overdue.hang(tick.wall_ms, evaluator.unanswered(in_flight), tick.groups)
        self._hang = overdue or self._standstill.hang(tick.wall_ms, tick.groups)


class RemoteSource(Source):
    clock: RemoteClock

    def __init__(self, start: Start, criteria: Criteria) -> None:
        super().__init__(start, criteria)
        mode = start.sender_mode.lower()
        on_disk = "diskstore" in mode
        self.clock = RemoteClock(start.wall_ms, start.steady_ms, self.contexts, delivers_at_end=on_disk)
        self.missing = frozenset({"in_flight"})
        is_batched = "batch" in mode or mode == "statistical"
        batch_s = (
            inf if on_disk or (is_batched and start.batch_ms < 0) else is_batched * start.batch_ms / 1000
        )
        self._silent = SilentEngines(self.plan, criteria.hang_timeout_s, batch_s)
        self._groups: dict[str, RemoteGroups] = {}  # by engine
        self._tally = Tally(self.plan, self.contexts)
        self._can_account = start.sees_whole_test
        if mode == "statistical":
            self.missing |= {"code", "threads"}
            self.notes.append(
                "In mode Statistical, engines send sums. Rules on percentiles, min, max, stdev, response "
                "codes and threads cannot be judged, and transactions count as requests."
            )
        if on_disk:
            late = "In mode DiskStore, engines send their samples as they end"
            self.notes.append(f"{late}, so no rule can stop the load.")
        if start.elements and not start.sees_whole_test:
            if outside := next((rule for rule in criteria.answerable if rule.origin.field is None), None):
                raise InputError(
                    f"{quoted(outside.text)} needs the whole test, and no element sees all that the remote "
                    "engines do. Add an AutoStop element directly under the test plan, or use loadfuse run.",
                    outside.origin,
                )
            first = start.elements[0].place()
            limit = f"figures and anomalies cover only what {first} sees"
            self.notes.append(f"No element sees the whole test, so {limit}.")

    def account(self, last: Tick) -> Account:
        trails = {state.host: state.trails for state in last.engines if self._can_account}
        engines, is_by_thread = self._tally.with_trails(trails), "threads" not in self.missing
        evidence = Evidence(engines, is_by_thread, ended_by_itself=not last.stopped_from_outside)
        return inferred_account(self.plan, evidence)

    def _read(self, tick: Tick, memory: memoryview) -> tuple[Batch, Batch | None]:
        for state in tick.engines:
            self.clock.engine(state.host)
        return super()._read(tick, memory)

    def _follow_engines(self, tick: Tick, before_ms: int, samples: Batch, evaluator: Evaluator) -> None:
        now_ms, engines = self.clock.now_ms, self.contexts["engine"][samples.context]
        self._tally.add(samples)
        if now_ms - before_ms > PAUSE_MS:
            self._silent.forgive(now_ms - before_ms)
        for state in tick.engines:
            if state.host not in self._groups:
                self._groups[state.host] = RemoteGroups(self.plan, self.contexts)
                self._follow_schedules(now_ms, evaluator)
            own = samples[engines == self.contexts.catalogs["engine"].ids([state.host]).item()]
            self._silent.hear(state.host, now_ms, self._groups[state.host].add(own))
            if state.over:
                self.clock.engine(state.host).over = True
                evaluator.note_engine_end(state.host, self.clock.engine(state.host).heard_until_ms)
            elif self._can_account:
                self._hang = self._silent.hang(state.host, now_ms) or self._hang

    def _follow_load(self, tick: Tick, closed: Clock, in_flight: Batch | None, evaluator: Evaluator) -> None:
        evaluator.ignore_quiet(self._closed.settled_s, self.clock.blind_until_s)
        for groups in self._groups.values():
            for name, start_s, until_s in groups.spans():
                evaluator.groups.note_running(name, start_s, until_s)


SOURCES: dict[str, type[Source]] = {"local": LocalSource, "remote": RemoteSource}
