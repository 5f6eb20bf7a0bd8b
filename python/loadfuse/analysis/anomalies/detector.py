"""Runs detection epoch by epoch: normal levels change only between epochs, so one pass tests each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loadfuse.analysis.analysis import Analysis
from loadfuse.analysis.anomalies.band import Band, DetectorSettings, Tested
from loadfuse.analysis.anomalies.excursions import LEVEL_SHIFT_S, Deviation, Excursion, Tracker
from loadfuse.analysis.anomalies.load import Load
from loadfuse.analysis.anomalies.metrics import ERROR, PER_REQUEST, THROUGHPUT, TIMES, displayed, watched
from loadfuse.analysis.anomalies.normal import NormalLevels, TrainingPoints
from loadfuse.analysis.anomalies.pooling import EPOCH_S, Pool, Spans
from loadfuse.analysis.anomalies.ranking import Ranking, by_start, incidents
from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.model.events import Finding
from loadfuse.model.result import Anomaly
from loadfuse.model.timeline import WHOLE_TEST, Timeline
from loadfuse.series.series import Series

YOUNG_S = 120
YOUNG_EPOCH_S = 20  # short epochs let a young run finish learning sooner
FEW_ERRORS = 5
LAG_FACTOR = 4  # slow responses draw out a short hiccup by about so many usual response times
LABELS_SHARE = 1 / 3  # of a change in the whole test, which its labels must show too


@dataclass(frozen=True)
class Points:
    """Judged points, in ms, %, requests/s and bytes. `low` and `high` are NaN while a series learns."""

    row: Ints
    series: Ints  # a place among the watched metrics
    end_s: Ints
    value: Floats  # pooled over the point's trail, which is what the band is drawn for
    low: Floats
    high: Floats
    deviating: Bools


class Detector(Analysis):
    """`labels[row]` names a timeline's row. `missing` names the `Batch` columns that the source lacks."""

    def __init__(
        self,
        settings: DetectorSettings,
        labels: Sequence[str],
        series: Sequence[Series] = (),
        *,
        missing: frozenset[str] = frozenset(),
        on_points: Callable[[Points], None] | None = None,
    ) -> None:
        self._settings = settings
        self._missing = missing
        self._on_points = on_points
        self._metrics = watched(series)
        self._ranking = Ranking(labels, self._metrics)
        self._open: dict[tuple[int, int], Tracker] = {}
        self.restart()

    def restart(self) -> None:
        """Closes what is open and learns afresh, for a new run."""
        for tracker in self._open.values():
            tracker.close()
        self._ranking.stale = True
        self._open = {}
        self._trackers: dict[tuple[int, int], Tracker] = {}
        self._pool = Pool(self._metrics)
        self._normal = NormalLevels(self._metrics)
        self._load = Load(paced="threads" in self._missing)
        self._band = Band(self._settings, self._missing, self._normal, self._load)
        self._training: list[TrainingPoints] = []
        self._places = np.zeros((len(self._metrics), 0), np.int64)  # how many points each series has had
        self._age_s = 0

    def add(self, timeline: Timeline) -> list[Finding]:
        """The anomalies that these seconds notify, as they stand after the last second."""
        self._grow(len(timeline.count))
        notified: list[Excursion] = []
        done = 0
        while done < timeline.seconds:
            epoch_s = YOUNG_EPOCH_S if self._age_s < YOUNG_S else EPOCH_S
            filled_s = self._pool.filled_s
            part = timeline.between(done, done + epoch_s - filled_s)
            threads = np.ones(part.seconds) if "threads" in self._missing else part.threads
            self._pool.add(part, threads)
            self._load.add(filled_s, part.count[WHOLE_TEST], part.elapsed_sum_ms[WHOLE_TEST], threads)
            notified += self._judge(part.first_s - filled_s, filled_s)
            done += part.seconds
            self._settle(timeline.first_s + done)
            if self._pool.filled_s == epoch_s:
                self._end_epoch(epoch_s)
        if not notified:
            return []
        pairs = zip((each.row for each in notified), self._ranking.ranked(notified), strict=True)
        in_order = sorted(pairs, key=lambda pair: (pair[1].notified_ms, by_start(pair[1])))
        return [Finding("anomalies", row, anomaly.notified_ms, anomaly) for row, anomaly in in_order]

    def section(self) -> dict[str, Any]:
        return {"anomalies": self.anomalies(), "incidents": incidents(self.anomalies())}

    def ongoing(self) -> list[Anomaly]:
        return [anomaly for anomaly in self.anomalies() if anomaly.ongoing]

    def anomalies(self) -> list[Anomaly]:
        """All so far, by start. Ranks are relative, so later anomalies can change them."""
        return self._ranking.anomalies()

    def _grow(self, rows: int) -> None:
        known = self._places.shape[1]
        if rows > known:
            rows = max(rows, known + known // 8)  # room to spare, as labels can arrive one by one
            self._pool.grow(rows)
            self._normal.grow(rows)
            self._places = np.pad(self._places, ((0, 0), (0, rows - known)))

    def _judge(self, epoch_start_s: int, after_s: int) -> list[Excursion]:
        row, end = self._pool.points(after_s)
        if not len(row):
            return []
        own, trail = self._pool.spans(row, end)
        tested = self._band.test(row, end, own, trail)
        self._training.append(tested.training)
        if self._on_points:
            self._on_points(self._shown(row, epoch_start_s + end, tested))

        running = np.zeros((len(self._metrics), len(row) + 1), np.int64)
        tested.present.cumsum(axis=1, out=running[:, 1:])
        at_edges = running.take(row.searchsorted(np.arange(self._places.shape[1] + 1)), axis=1)
        before = self._places - at_edges[:, :-1]
        self._places = before + at_edges[:, 1:]
        series, point = tested.deviating.nonzero()
        if not len(series):
            return []
        place = before[series, row[point]] + running[series, point + 1]
        deviations = _deviations(series, point, place, epoch_start_s + end, own, tested)

        self._ranking.stale = True
        notified = []
        keys = zip(series.tolist(), row[point].tolist(), strict=True)
        for key, deviation in zip(keys, deviations, strict=True):
            tracker = self._trackers.get(key) or self._trackers.setdefault(key, Tracker(*key))
            due = tracker.add(deviation, self._settings.run_weight)
            if tracker.open:
                self._open[key] = tracker
            if due and (due.row != WHOLE_TEST or self._adds_to_labels(due, deviation, epoch_start_s)):
                due.notified_s = deviation.end_s
                self._ranking.add(due)
                notified.append(due)
        return notified

    def _adds_to_labels(self, whole: Excursion, point: Deviation, epoch_start_s: int) -> bool:
        """Not so where the whole test repeats its only label, or where just the mix of labels has changed."""
        end_s = point.end_s - epoch_start_s
        requests = self._pool.requests(end_s)
        labels = np.flatnonzero((requests > 0) | self._normal.ready[whole.series])
        if len(labels) == 2 and self._normal.ready[whole.series, labels[1]]:
            return False
        if whole.series in PER_REQUEST:
            rows = np.arange(len(requests))
            _, trails = self._pool.spans(rows, np.full_like(rows, end_s))
            change = self._band.label_change(whole.series, trails)
            whole_change = (whole.observed - whole.expected) / whole.points
            whole.relearn = change * whole_change < LABELS_SHARE * whole_change**2
        return not whole.relearn

    def _settle(self, now_s: int) -> None:
        if self._open:
            places = self._places[tuple(zip(*self._open, strict=True))].tolist()
            for tracker, place in zip(self._open.values(), places, strict=True):
                tracker.settle(place, now_s)
                self._ranking.stale |= not tracker.open
            self._open = {key: tracker for key, tracker in self._open.items() if tracker.open}

    def _end_epoch(self, epoch_s: int) -> None:
        self._age_s += epoch_s
        self._load.next_epoch(epoch_s)
        for (series, row), tracker in self._open.items():
            hang = series == THROUGHPUT and self._load.silent
            each = tracker.open
            if each and not hang and (each.relearn or each.end_s - each.start_s >= LEVEL_SHIFT_S):
                tracker.close()
                self._ranking.stale = True
                self._normal.forget(series, row)
        if self._training:
            by_field = zip(*self._training, strict=True)
            training = TrainingPoints(*(np.concatenate(parts, axis=-1) for parts in by_field))
            self._normal.learn(training, self._load.changed)
            self._training = []
        self._pool.next_epoch(self._normal.centre[THROUGHPUT] ** 2 * self._load.usual_threads)
        self._ranking.trim()

    def _shown(self, row: Ints, end_s: Ints, tested: Tested) -> Points:
        series, point = at = tested.present.nonzero()
        row, centre = row[point], tested.centre[at]
        reach = np.where(self._normal.ready[series, row], tested.half_width[at], np.nan)
        values = np.stack([centre + tested.trail[at], centre - reach, centre + reach])
        value, low, high = displayed(series, values, tested.trail_threads[point])
        return Points(row, series, end_s[point], value, low, high, tested.deviating[at])


def _deviations(
    series: Ints, point: Ints, place: Ints, end_s: Ints, own: Spans, tested: Tested
) -> list[Deviation]:
    at = series, point
    centre, now, lately, seconds = tested.centre[at], tested.own[at], tested.trail[at], own.seconds[point]
    offset = np.where(now > 0, np.minimum(now, lately), np.maximum(now, lately))
    # Points without an error are passed over, so those with a few overstate the rate.
    seen = np.where((series == ERROR) & (own.total[at] < FEW_ERRORS), lately, now)
    observed, expected = displayed(series, np.stack([centre + seen, centre]), tested.own_threads[point])
    usual_ms = expected * np.isin(series, TIMES)
    lag = 1 + np.minimum(LAG_FACTOR * usual_ms // (1000 * seconds), 2).astype(int)
    end_s = end_s[point]
    on_the_band = centre + offset, offset, tested.half_width[at]
    columns = place, end_s - seconds, end_s, lag, *on_the_band, observed, expected
    return list(map(Deviation._make, zip(*(column.tolist() for column in columns), strict=True)))
