"""Keeps a run of any length for charts, in bounded memory, so that spikes and dips survive."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from loadfuse.analysis.analysis import Analysis
from loadfuse.analysis.anomalies import Points
from loadfuse.model.batch import Floats, Ints
from loadfuse.model.charts import DOT, Charts, Dots, Steps
from loadfuse.model.timeline import WHOLE_TEST, Timeline
from loadfuse.series.series import Series

MOST_STEPS = 4096
FEWEST_STEPS = 200
STEPS_OF_ALL_LABELS = 140_000
CALM_DOTS_OF_WHOLE_TEST = 12_000
CALM_DOTS_OF_ALL_LABELS = 200_000
DEVIATING_DOTS = 60_000


class ChartStore(Analysis):
    def __init__(self, labels: Sequence[str], series: Sequence[Series] = ()) -> None:
        self._labels = labels
        self._charted = [each for each in series if each.title]
        watched = [each.metric for each in series if each.is_watched]
        self._watched = {metric.name: (metric.name, metric.unit) for metric in watched}
        self._whole_test = _StepStore(self._charted)
        self._by_label = _StepStore([])
        self._calm_whole_test = _DotStore(CALM_DOTS_OF_WHOLE_TEST)
        self._calm_by_label = _DotStore(CALM_DOTS_OF_ALL_LABELS)
        # Apart from the calm ones, so that an anomaly keeps its detail however long the run is.
        self._deviating = _DotStore(DEVIATING_DOTS)

    def add(self, timeline: Timeline) -> tuple[()]:
        if timeline.seconds:
            self._whole_test.add(timeline, rows=1)
            self._by_label.add(timeline, rows=len(timeline.count))
        return ()

    def add_points(self, points: Points) -> None:
        dots = np.empty(len(points.row), DOT)
        for name in DOT.names or ():
            dots[name] = getattr(points, name)
        calm, whole_test = ~dots["deviating"], dots["row"] == WHOLE_TEST
        self._calm_whole_test.add(dots.compress(calm & whole_test))
        self._calm_by_label.add(dots.compress(calm & ~whole_test))
        self._deviating.add(dots.compress(~calm))

    def section(self) -> dict[str, Any]:
        return {"charts": self.charts()}

    def charts(self) -> Charts:
        stores = (self._calm_whole_test, self._calm_by_label, self._deviating)
        dots = np.concatenate([store.thinned() for store in stores])
        return Charts(
            tuple(self._labels),
            {each.metric.column: (each.title, each.metric.unit) for each in self._charted},
            self._watched,
            self._whole_test.stacked(rows=1),
            self._by_label.stacked(rows=len(self._labels)),
            dots.take(np.argsort(_dot_keys(dots, step_s=1), kind="stable")),
        )


def _peaks(timeline: Timeline, rows: int, series: Sequence[Series]) -> Iterator[Floats]:
    count, divisor = timeline.count[:rows], timeline.divisor[:rows]
    yield timeline.elapsed_sum_ms[:rows] / divisor
    yield timeline.p90_ms[:rows]
    yield timeline.max_ms[:rows]
    yield 100 * timeline.errors[:rows] / divisor
    yield count
    yield -count
    yield from (timeline.series[each.metric.name][None] for each in series)


class _Step(NamedTuple):
    start_s: int
    end_s: int
    seconds: int
    sums: Floats  # (quantities, rows)
    peaks: Floats

    def followed_by(self, later: "_Step") -> "_Step":
        # A label that had no row yet had no sample, which reads 0 in every quantity.
        rows = later.sums.shape[1]
        sums = _widened(self.sums, rows) + later.sums
        peaks = np.fmax(_widened(self.peaks, rows), later.peaks)
        return _Step(self.start_s, later.end_s, self.seconds + later.seconds, sums, peaks)


def _widened(values: Floats, rows: int) -> Floats:
    missing = rows - values.shape[1]
    return np.pad(values, ((0, 0), (0, missing))) if missing else values


class _StepStore:
    """Steps that double in length whenever there are too many."""

    def __init__(self, series: Sequence[Series]) -> None:
        self._series = series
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
        sums = np.array([np.add.reduceat(part[:rows], cuts, axis=1) for part in timeline.sums])
        by_second = _peaks(timeline, rows, self._series)
        peaks = np.array([np.fmax.reduceat(part, cuts, axis=1) for part in by_second])
        for place, (start, end) in enumerate(zip(cuts, [*cuts[1:], timeline.seconds], strict=True)):
            values = sums[:, :, place].astype(np.float32), peaks[:, :, place].astype(np.float32)
            self._append(_Step(first_s + start, first_s + end, end - start, *values))

    def _append(self, step: _Step) -> None:
        if self._steps and self._steps[-1].start_s // self._step_s == step.start_s // self._step_s:
            step = self._steps.pop().followed_by(step)
        self._steps.append(step)

    def stacked(self, rows: int) -> Steps:
        sums = np.zeros((len(self._steps), 5, rows), np.float32)
        peaks = np.zeros((len(self._steps), 6 + len(self._series), rows), np.float32)
        for place, step in enumerate(self._steps):
            sums[place, :, : step.sums.shape[1]] = step.sums
            peaks[place, :, : step.peaks.shape[1]] = step.peaks
        start_s, end_s, seconds = np.array([step[:3] for step in self._steps], np.int64).reshape(-1, 3).T
        columns = [each.metric.column for each in self._series]
        return Steps(self._step_s, start_s, end_s, seconds, sums, peaks, columns)


def _dot_keys(dots: Dots, step_s: int) -> Ints:
    """Equal for the dots of one series in one step, and ordered by row, series and time."""
    series = dots["row"].astype(np.int64) << 9 | dots["series"]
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
