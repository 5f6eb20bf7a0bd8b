"""Where a live run's samples come from. Each source says what it cannot tell, and drives the evaluator."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from loadfuse.errors import InputError
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.live.clocks import LiveClock, LocalClock, RemoteClock
from loadfuse.live.protocol import Start, Tick
from loadfuse.live.records import RecordReader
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
        self.missing: frozenset[str] = frozenset()
        self.notes: list[str] = []  # that tell the user what is missing
        self.start_ms: int | None = None  # of the first request of a main thread group
        self.has_samples = False
        self._records = RecordReader(self.contexts)
        self._closed = Clock.at(0)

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
        self._follow_engines(tick, before_ms, evaluator)
        if (closed := self.clock.close()) == self._closed:
            return None
        self._ignore_quiet(tick, closed, evaluator)
        self._closed = closed
        if in_flight:
            last_ms = np.full(len(in_flight), closed.ended_s * 1000 - 1)
            in_flight = replace(in_flight, start_ms=last_ms, end_ms=last_ms)
        return evaluator.advance(closed, in_flight)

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

    @abstractmethod
    def _follow_engines(self, tick: Tick, before_ms: int, evaluator: Evaluator) -> None: ...

    @abstractmethod
    def _ignore_quiet(self, tick: Tick, closed: Clock, evaluator: Evaluator) -> None:
        """Of the seconds that are about to close, where it is not the service's doing."""


class LocalSource(Source):
    def __init__(self, start: Start, criteria: Criteria) -> None:
        super().__init__(start, criteria)
        self.clock = LocalClock(start.wall_ms, start.steady_ms)
        self._main_threads = 0

    def _follow_engines(self, tick: Tick, before_ms: int, evaluator: Evaluator) -> None:
        if self.clock.now_ms - before_ms > PAUSE_MS:
            evaluator.note_pause(before_ms, self.clock.now_ms)

    def _ignore_quiet(self, tick: Tick, closed: Clock, evaluator: Evaluator) -> None:
        # Threads end without a sample to tell of it, so samples alone would show a ramp-down too late.
        if tick.main_threads < self._main_threads or not tick.main_threads:
            evaluator.ignore_quiet(self._closed.ended_s, closed.ended_s, idle=not tick.main_threads)
        self._main_threads = tick.main_threads


class RemoteSource(Source):
    clock: RemoteClock

    def __init__(self, start: Start, criteria: Criteria) -> None:
        super().__init__(start, criteria)
        mode = start.sender_mode.lower()
        on_disk = "diskstore" in mode
        self.clock = RemoteClock(start.wall_ms, start.steady_ms, self.contexts, delivers_at_end=on_disk)
        self.missing = frozenset({"in_flight"})
        batching = "Silence from remote engines may be batching, so it fires no rule"
        self.notes.append(f"{batching}: a hang shows only when requests time out.")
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

    def _read(self, tick: Tick, memory: memoryview) -> tuple[Batch, Batch | None]:
        for state in tick.engines:
            self.clock.engine(state.host)
        return super()._read(tick, memory)

    def _follow_engines(self, tick: Tick, before_ms: int, evaluator: Evaluator) -> None:
        for state in tick.engines:
            if state.over:
                self.clock.engine(state.host).over = True
                evaluator.note_engine_end(state.host, self.clock.engine(state.host).heard_until_ms)

    def _ignore_quiet(self, tick: Tick, closed: Clock, evaluator: Evaluator) -> None:
        evaluator.ignore_quiet(self._closed.settled_s, self.clock.blind_until_s)


SOURCES: dict[str, type[Source]] = {"local": LocalSource, "remote": RemoteSource}
