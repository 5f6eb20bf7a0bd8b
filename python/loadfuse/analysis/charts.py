"""Keeps a run of any length for charts, in bounded memory, so that spikes and dips survive."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loadfuse.model.batch import Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST, Timeline

if TYPE_CHECKING:
    from loadfuse.analysis.anomalies import Points

MOST_STEPS = 4096
FEWEST_STEPS = 200
STEPS_OF_ALL_LABELS = 140_000
CALM_DOTS_OF_WHOLE_TEST = 12_000
CALM_DOTS_OF_ALL_LABELS = 200_000
DEVIATING_DOTS = 60_000

Dots = NDArray[np.void]
DOT = np.dtype(
    [
        ("row", np.int32),
        ("series", np.int8),
        ("end_s", np.int64),
        ("value", np.float32),
        ("low", np.float32),
        ("high", np.float32),
        ("deviating", np.bool_),
    ]
)


@dataclass(frozen=True)
class Trace:
    """One label, or the whole test, in steps of up to `step_s` seconds. Time with no timeline has no step.

    Each of `lines` has a value per step: NaN for the times and shares of a step with no sample. A name that
    begins with `peak_` or `lowest_` is the step's most extreme second.
    """

    step_s: int
    start_s: Ints
    end_s: Ints
    lines: dict[str, Floats]


@dataclass(frozen=True)
class _Steps:
    step_s: int
    start_s: Ints
    end_s: Ints
    seconds: Ints
    sums: Floats  # (steps, quantities, rows)
    peaks: Floats

    def trace(self, row: int) -> Trace:
        count, errors, elapsed_ms, latency_ms, received_bytes = self.sums[:, :, row].T
        mean_ms, p90_ms, max_ms, error_pct, most, minus_fewest, threads = self.peaks[:, :, row].T
        sampled = np.where(count > 0, 1, np.nan)
        requests = count * sampled
        lines = {
            "mean_ms": elapsed_ms / requests,
            "peak_mean_ms": mean_ms * sampled,
            "peak_p90_ms": p90_ms * sampled,
            "peak_ms": max_ms * sampled,
            "latency_ms": latency_ms / requests,
            "error_pct": 100 * errors / requests,
            "peak_error_pct": error_pct * sampled,
            "requests_per_sec": count / self.seconds,
            "peak_requests_per_sec": most.copy(),
            "lowest_requests_per_sec": np.abs(minus_fewest),
            "bytes_per_sec": received_bytes / self.seconds,
            "peak_threads": threads.copy(),
        }
        return Trace(self.step_s, self.start_s.copy(), self.end_s.copy(), lines)


@dataclass(frozen=True)
class Charts:
    """What a `ChartStore` held at one moment. `labels[row]` names a row."""

    labels: tuple[str, ...]
    _whole_test: _Steps
    _by_label: _Steps
    _dots: Dots  # in order of row, series and time

    def trace(self, row: int) -> Trace:
        return (self._whole_test if row == WHOLE_TEST else self._by_label).trace(row)

    def dots(self, row: int) -> Dots:
        """The anomaly detector's points that were kept, as `DOT` records in order of series and time."""
        first, end = np.searchsorted(self._dots["row"], np.array([row, row + 1], np.int32))
        return self._dots[first:end].copy()


class ChartStore:
    """`labels[row]` names a timeline's row; the list may grow during the run."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._whole_test = _StepStore()
        self._by_label = _StepStore()
        self._calm_whole_test = _DotStore(CALM_DOTS_OF_WHOLE_TEST)
        self._calm_by_label = _DotStore(CALM_DOTS_OF_ALL_LABELS)
        # Apart from the calm ones, so that an anomaly keeps its detail however long the run is.
        self._deviating = _DotStore(DEVIATING_DOTS)

    def add(self, timeline: Timeline) -> None:
        if timeline.seconds:
            self._whole_test.add(timeline, rows=1)
            self._by_label.add(timeline, rows=len(timeline.count))

    def add_points(self, points: Points) -> None:
        dots = np.empty(len(points.row), DOT)
        for name in DOT.names or ():
            dots[name] = getattr(points, name)
        calm, whole_test = ~dots["deviating"], dots["row"] == WHOLE_TEST
        self._calm_whole_test.add(dots.compress(calm & whole_test))
        self._calm_by_label.add(dots.compress(calm & ~whole_test))
        self._deviating.add(dots.compress(~calm))

    def charts(self) -> Charts:
        stores = (self._calm_whole_test, self._calm_by_label, self._deviating)
        dots = np.concatenate([store.thinned() for store in stores])
        return Charts(
            tuple(self._labels),
            self._whole_test.stacked(rows=1),
            self._by_label.stacked(rows=len(self._labels)),
            dots.take(np.argsort(_dot_keys(dots, step_s=1), kind="stable")),
        )


def _sums(timeline: Timeline, rows: int) -> Iterator[Floats]:
    for name in ("count", "errors", "elapsed_sum_ms", "latency_sum_ms", "received_bytes"):
        yield getattr(timeline, name)[:rows]


def _peaks(timeline: Timeline, rows: int) -> Iterator[Floats]:
    count = timeline.count[:rows]
    divisor = np.maximum(count, 1)
    yield timeline.elapsed_sum_ms[:rows] / divisor
    yield timeline.p90_ms[:rows]
    yield timeline.max_ms[:rows]
    yield 100 * timeline.errors[:rows] / divisor
    yield count
    yield -count
    yield np.broadcast_to(timeline.threads, count.shape)


class _Step(NamedTuple):
    start_s: int
    end_s: int
    seconds: int
    sums: Floats  # (quantities, rows)
    peaks: Floats

    def followed_by(self, later: _Step) -> _Step:
        # A label that had no row yet had no sample, which reads 0 in every quantity.
        rows = later.sums.shape[1]
        sums = _widened(self.sums, rows) + later.sums
        peaks = np.maximum(_widened(self.peaks, rows), later.peaks)
        return _Step(self.start_s, later.end_s, self.seconds + later.seconds, sums, peaks)


def _widened(cells: Floats, rows: int) -> Floats:
    missing = rows - cells.shape[1]
    return np.pad(cells, ((0, 0), (0, missing))) if missing else cells


class _StepStore:
    """Steps that double in length whenever there are too many."""

    def __init__(self) -> None:
        self._step_s = 1
        self._steps: list[_Step] = []

    def add(self, timeline: Timeline, rows: int) -> None:
        room = min(max(STEPS_OF_ALL_LABELS // rows, FEWEST_STEPS), MOST_STEPS)
        while len(self._steps) + timeline.seconds // self._step_s > room:
            self._step_s *= 2
            shorter, self._steps = self._steps, []
            for step in shorter:
                self._append(step)
        first_s = timeline.first_s
        cuts = [0, *range(self._step_s - first_s % self._step_s, timeline.seconds, self._step_s)]
        sums = np.array([np.add.reduceat(part, cuts, axis=1) for part in _sums(timeline, rows)])
        peaks = np.array([np.maximum.reduceat(part, cuts, axis=1) for part in _peaks(timeline, rows)])
        for place, (start, end) in enumerate(zip(cuts, [*cuts[1:], timeline.seconds], strict=True)):
            cells = sums[:, :, place].astype(np.float32), peaks[:, :, place].astype(np.float32)
            self._append(_Step(first_s + start, first_s + end, end - start, *cells))

    def _append(self, step: _Step) -> None:
        if self._steps and self._steps[-1].start_s // self._step_s == step.start_s // self._step_s:
            step = self._steps.pop().followed_by(step)
        self._steps.append(step)

    def stacked(self, rows: int) -> _Steps:
        sums = np.zeros((len(self._steps), 5, rows), np.float32)
        peaks = np.zeros((len(self._steps), 7, rows), np.float32)
        for place, step in enumerate(self._steps):
            sums[place, :, : step.sums.shape[1]] = step.sums
            peaks[place, :, : step.peaks.shape[1]] = step.peaks
        start_s, end_s, seconds = np.array([step[:3] for step in self._steps], np.int64).reshape(-1, 3).T
        return _Steps(self._step_s, start_s, end_s, seconds, sums, peaks)


def _dot_keys(dots: Dots, step_s: int) -> Ints:
    """Equal for the dots of one series in one step, and ordered by row, series and time."""
    series = dots["row"].astype(np.int64) << 4 | dots["series"]
    keys: Ints = (series << 40) + dots["end_s"] // step_s
    return keys


class _DotStore:
    """For each series and step, the dot furthest outside its band, or else the last."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._step_s = 1
        self._records = bytearray()  # grows in place, where joining arrays of records is slow

    def add(self, dots: Dots) -> None:
        self._records += dots.tobytes()
        if len(self._records) > 2 * self._room * DOT.itemsize:
            self.thinned()

    def thinned(self) -> Dots:
        dots = _furthest(np.frombuffer(self._records, DOT), self._step_s)
        while len(dots) > self._room:
            self._step_s *= 2
            dots = _furthest(dots, self._step_s)
        self._records = bytearray(dots.tobytes())
        return dots


def _furthest(dots: Dots, step_s: int) -> Dots:
    if not len(dots):
        return dots
    keys = _dot_keys(dots, step_s)
    order = np.argsort(keys, kind="stable")
    begins = np.diff(keys[order], prepend=-1) != 0
    firsts = np.flatnonzero(begins)
    # Within the band none is preferred: keeping those nearest its edges would draw two false stripes.
    outside = np.maximum(np.maximum(dots["value"] - dots["high"], dots["low"] - dots["value"]), 0)
    distance = np.where(np.isnan(outside), dots["value"], outside)[order]  # no band yet: the highest
    furthest = distance == np.maximum.reduceat(distance, firsts)[np.cumsum(begins) - 1]
    return dots.take(np.maximum.reduceat(np.where(furthest, order, 0), firsts))
