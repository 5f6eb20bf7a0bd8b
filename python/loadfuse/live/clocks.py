"""Keeps a live run on one steady time line, and says which of its seconds can be closed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from loadfuse.model.batch import Batch, Bools, Ints
from loadfuse.model.dimensions import NESTED, Contexts
from loadfuse.model.timeline import Clock

SETTLING_MS = 50  # from a sample's end to its listener, with ordinary post-processors
TOLERANCE_MS = 500  # clocks that differ by less count as the same
LONGEST_LAG_S = 120
LAG_MEMORY_S = 120
WAIT_FOR_AN_ENGINE_MS = 2500
SLOWEST_DELIVERY_MS = 5000
STEP_BACK_MS = 60_000


class Offsets:
    """What to add to a machine's timestamps. For a while after its clock steps, samples bear either time."""

    def __init__(self, first_ms: int = 0) -> None:
        self.recent_ms = [first_ms]

    def step_to(self, offset_ms: int) -> None:
        self.recent_ms = [*self.recent_ms[-3:], offset_ms]

    def of(self, end_ms: Ints, now_ms: int) -> Ints:
        """For each sample, or for all, the offset that has it end most recently, but not in the future."""
        if len(self.recent_ms) == 1:
            return np.array(self.recent_ms)
        offsets = np.array(self.recent_ms)
        ages = now_ms + TOLERANCE_MS - end_ms - offsets[:, None]
        chosen: Ints = offsets[np.where(ages < 0, np.inf, ages).argmin(axis=0)]
        return chosen


class LiveClock(ABC):
    """JMeter's wall clock as it ran when the test began, whatever steps it takes later."""

    def __init__(self, wall_ms: int, steady_ms: int) -> None:
        self.now_ms = self._began_ms = wall_ms
        self._steady_origin_ms = wall_ms - steady_ms
        self._own = Offsets()
        self._lags: dict[int, int] = {}  # seconds of lateness: until when it is expected to recur

    def tick(self, wall_ms: int, steady_ms: int) -> None:
        offset_ms = self._steady_origin_ms + steady_ms - wall_ms
        if abs(offset_ms - self._own.recent_ms[-1]) > TOLERANCE_MS:
            self._own.step_to(offset_ms)
        else:
            self._steady_origin_ms += self._own.recent_ms[-1] - offset_ms  # a slow drift is no step
        self.now_ms = wall_ms + self._own.recent_ms[-1]

    def corrected(self, batch: Batch) -> Batch:
        """Puts samples on the time line. One that cannot have ended when it says counts as ending now."""
        if not batch:
            return batch
        earliest_ms, latest_ms = self._began_ms - SLOWEST_DELIVERY_MS, self.now_ms + 2 * TOLERANCE_MS
        offsets = self._offsets(batch)
        if offsets.any() or batch.start_ms.min() < earliest_ms or batch.end_ms.max() > latest_ms:
            end_ms = batch.end_ms + offsets
            end_ms = np.where((end_ms >= earliest_ms) & (end_ms <= latest_ms), end_ms, self.now_ms)
            start_ms = np.maximum(batch.start_ms + (end_ms - batch.end_ms), earliest_ms)
            batch = replace(batch, start_ms=start_ms, end_ms=end_ms)
        if (late_s := min(self._note_arrival(batch), LONGEST_LAG_S)) > 0:
            self._lags[late_s] = self.now_ms + (late_s + LAG_MEMORY_S) * 1000
        return batch

    @abstractmethod
    def close(self) -> Clock:
        """How far the run can be judged now."""

    @abstractmethod
    def _offsets(self, batch: Batch) -> Ints: ...

    @abstractmethod
    def _note_arrival(self, batch: Batch) -> int:
        """By how many seconds the batch reaches back into time that seemed complete."""

    def _lag_s(self) -> int:
        return max((late_s for late_s, until_ms in self._lags.items() if until_ms > self.now_ms), default=0)


class LocalClock(LiveClock):
    """Seconds close by the clock, so that silence is judged too."""

    _closed_s = 0

    def close(self) -> Clock:
        self._closed_s = (self.now_ms - SETTLING_MS) // 1000
        return Clock(self._closed_s, self._closed_s, self._closed_s - self._lag_s())

    def _offsets(self, batch: Batch) -> Ints:
        return self._own.of(batch.end_ms, self.now_ms)

    def _note_arrival(self, batch: Batch) -> int:
        return self._closed_s - int(batch.end_ms.min()) // 1000


@dataclass
class RemoteEngine:
    started_ms: int
    heard_until_ms: int
    over: bool = False
    offsets: Offsets | None = None


class RemoteClock(LiveClock):
    """Seconds close as the engines report past them. Their silence may be batching, and closes nothing."""

    def __init__(self, wall_ms: int, steady_ms: int, contexts: Contexts, *, delivers_at_end: bool) -> None:
        super().__init__(wall_ms, steady_ms)
        self._contexts = contexts
        self._engines: dict[int, RemoteEngine] = {}
        self.blind_until_s = 0  # earlier seconds may have been settled without one engine's samples
        self._delivers_at_end = delivers_at_end

    def engine(self, host: str) -> RemoteEngine:
        """It has started when it is first asked for."""
        return self._engine(self._contexts.catalogs["engine"].ids([host]).item())

    def close(self) -> Clock:
        heard_ms = [engine.heard_until_ms for engine in self._engines.values()]
        furthest_ms = max(heard_ms, default=self._began_ms)
        running = [engine for engine in self._engines.values() if not engine.over]
        ended_ms = all_ms = min((engine.heard_until_ms for engine in running), default=furthest_ms)
        if not self._delivers_at_end:
            ended_ms = max(all_ms, min(furthest_ms, self.now_ms - WAIT_FOR_AN_ENGINE_MS))
        ended_s, heard_s = ((time_ms - SETTLING_MS) // 1000 for time_ms in (ended_ms, all_ms))
        lag_s = self._lag_s()
        if heard_s < ended_s - LONGEST_LAG_S:
            heard_s = self.blind_until_s = ended_s - LONGEST_LAG_S
        return Clock(ended_s, ended_s - lag_s, heard_s - lag_s)

    def _engine(self, number: int) -> RemoteEngine:
        return self._engines.setdefault(number, RemoteEngine(self.now_ms, self._began_ms))

    def _by_engine(self, batch: Batch) -> list[tuple[RemoteEngine, Bools]]:
        numbers = self._contexts["engine"][batch.context]
        return [(self._engine(number), numbers == number) for number in np.unique(numbers).tolist()]

    def _offsets(self, batch: Batch) -> Ints:
        offsets = np.zeros(len(batch), np.int64)
        for engine, rows in self._by_engine(batch):
            offsets[rows] = self._learn_skew(engine, batch[rows]).of(batch.end_ms[rows], self.now_ms)
        return offsets

    def _learn_skew(self, engine: RemoteEngine, batch: Batch) -> Offsets:
        """A sample starts after its engine does and ends before it arrives; that bounds the engine's skew."""
        at_most_ms = self.now_ms - int(batch.end_ms.max())
        if engine.offsets is None:
            at_least_ms = engine.started_ms - int(batch.start_ms.min())
            too_slow = at_most_ms > SLOWEST_DELIVERY_MS and not self._delivers_at_end
            behind = at_least_ms > TOLERANCE_MS or too_slow
            skewed = behind or at_most_ms < -TOLERANCE_MS
            skew_ms = at_least_ms if self._delivers_at_end else at_most_ms
            engine.offsets = Offsets(skew_ms if skewed else 0)
        offsets = engine.offsets
        too_early_ms = min(offsets.recent_ms) - at_most_ms
        if too_early_ms > STEP_BACK_MS:
            offsets.step_to(at_most_ms)
        elif too_early_ms > TOLERANCE_MS:  # the first delivery was slow, or the clock was set by a little
            offsets.recent_ms = [at_most_ms]
        prompt = batch.end_ms[self._contexts["flags"][batch.context] & NESTED == 0]
        stale = prompt[prompt + offsets.of(prompt, self.now_ms) < engine.heard_until_ms - STEP_BACK_MS]
        if len(stale):
            offsets.step_to(self.now_ms - int(stale.max()))
        return offsets

    def _note_arrival(self, batch: Batch) -> int:
        late_s = 0
        for engine, rows in self._by_engine(batch):
            end_ms = batch.end_ms[rows]
            late_s = max(late_s, (engine.heard_until_ms - SETTLING_MS) // 1000 - int(end_ms.min()) // 1000)
            engine.heard_until_ms = max(engine.heard_until_ms, int(end_ms.max()))
        return late_s
