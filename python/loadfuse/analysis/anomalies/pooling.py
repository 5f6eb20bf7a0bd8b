"""Pools seconds into points. Running totals make a span of any length one subtraction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loadfuse.analysis.anomalies.metrics import BYTES, ERROR, LATENCY, MEAN, P90, SERIES, THROUGHPUT
from loadfuse.model.batch import Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST, Timeline

EPOCH_S = 60  # the longest time for which normal levels and point lengths stay as they are
P90_REQUESTS = 5  # with fewer in a second, its p90 follows the count more than the service

# Thin traffic gets longer points, and a longer trail: the span that is pooled to judge a point.
_FROM_REQUESTS_PER_SEC = np.array([8, 2, 0.2, 0])
_POINT_S = np.array([2, 2, 4, 10])
_TRAIL_S = np.array([8, 14, 32, 60])

_HISTORY_S = int(_TRAIL_S.max())
_P90_COUNT = len(SERIES)
_WEIGHT_OF = np.array([_P90_COUNT if series == P90 else THROUGHPUT for series in range(len(SERIES))])


class Spans(NamedTuple):
    """Sums over n spans of time, each of one row. Weights are requests; throughput's are thread-seconds."""

    total: Floats  # (series, n)
    weight: Floats  # (series, n)
    seconds: Ints
    all_requests: Floats  # of the whole test in the same span


class Pool:
    """The current epoch, and enough of the time before it for the longest trail."""

    def __init__(self) -> None:
        self.filled_s = 0
        self._totals = np.zeros((len(SERIES) + 1, 0, _HISTORY_S + EPOCH_S + 1))
        self._thread_seconds = np.zeros(_HISTORY_S + EPOCH_S + 1)
        self._tier = np.zeros(0, np.intp)
        self._expected = np.zeros(0, bool)

    def grow(self, rows: int) -> None:
        more = (0, rows - len(self._tier))
        self._totals = np.pad(self._totals, ((0, 0), more, (0, 0)))
        self._tier = np.pad(self._tier, more)
        self._expected = np.pad(self._expected, more)

    def add(self, timeline: Timeline, seconds: slice, threads: Floats) -> None:
        count = timeline.count[:, seconds]
        first = _HISTORY_S + self.filled_s
        self.filled_s += len(threads)
        added = slice(first + 1, first + 1 + len(threads))
        new = np.empty((len(SERIES) + 1, *count.shape))
        new[THROUGHPUT] = count
        new[ERROR] = timeline.errors[:, seconds]
        new[_P90_COUNT] = count * (count >= P90_REQUESTS)
        new[P90] = np.log(timeline.p90_ms[:, seconds] + 1) * new[_P90_COUNT]
        divisor = np.maximum(count, 1)
        for series, sums in (
            (MEAN, timeline.elapsed_sum_ms),
            (LATENCY, timeline.latency_sum_ms),
            (BYTES, timeline.received_bytes),
        ):
            np.multiply(np.log(sums[:, seconds] / divisor + 1), count, out=new[series])
        # Adding in the order of time makes the rounding independent of how the seconds were split.
        totals = self._totals[:, : len(count)]
        new[:, :, 0] += totals[:, :, first]
        totals[:, :, added] = new.cumsum(axis=2) if len(threads) > 1 else new
        self._thread_seconds[added] = self._thread_seconds[first] + threads.cumsum()

    def requests(self, end_s: int) -> Floats:
        """Of each row, from a trail before the epoch up to this second of it."""
        return self._totals[THROUGHPUT, :, _HISTORY_S + end_s]

    def points(self, after_s: int) -> tuple[Ints, Ints]:
        """The row and the end, in seconds into the epoch, of each later point. By row, then time."""
        ends = np.arange(after_s + 1, self.filled_s + 1)
        alive = self._expected | (self.requests(self.filled_s) > 0)
        row, place = ((ends % _POINT_S[:, None] == 0)[self._tier] & alive[:, None]).nonzero()
        return row, ends[place]

    def spans(self, row: Ints, end_s: Ints) -> tuple[Spans, Spans]:
        """These points' own spans, and their trails."""
        flat = self._totals.reshape(len(self._totals), -1)
        requests, threads = self._totals[THROUGHPUT, WHOLE_TEST], self._thread_seconds
        last = end_s + _HISTORY_S
        cell = row * self._totals.shape[2] + last
        at_end = flat.take(cell, axis=1)

        def reaching_back(seconds: Ints) -> Spans:
            sums = at_end - flat.take(cell - seconds, axis=1)
            first = last - seconds
            weight = sums.take(_WEIGHT_OF, axis=0)
            weight[THROUGHPUT] = threads[last] - threads[first]
            return Spans(sums[:_P90_COUNT], weight, seconds, requests[last] - requests[first])

        tier = self._tier[row]
        return reaching_back(_POINT_S[tier]), reaching_back(_TRAIL_S[tier])

    def next_epoch(self, usual_requests_per_sec: Floats) -> None:
        kept = slice(self.filled_s, self.filled_s + _HISTORY_S + 1)
        for totals in (self._totals, self._thread_seconds):
            totals[..., : _HISTORY_S + 1] = totals[..., kept] - totals[..., self.filled_s, None]
        self.filled_s = 0
        self._expected = usual_requests_per_sec > 0
        self._tier = (usual_requests_per_sec < _FROM_REQUESTS_PER_SEC[:, None]).sum(axis=0) * self._expected
