"""Pools seconds into points. Running totals make a span of any length one subtraction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loadfuse.analysis.anomalies.metrics import ERROR, THROUGHPUT, Watched
from loadfuse.model.batch import Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST, Timeline

EPOCH_S = 60  # the longest time for which normal levels and point lengths stay as they are

# Thin traffic gets longer points, and a longer trail: the span that is pooled to judge a point.
_FROM_REQUESTS_PER_SEC = np.array([8, 2, 0.2, 0])
_POINT_S = np.array([2, 2, 4, 10])
_TRAIL_S = np.array([8, 14, 32, 60])

_HISTORY_S = int(_TRAIL_S.max())


class Spans(NamedTuple):
    """Sums over n spans of time, each of one row. Weights are requests; throughput's are thread-seconds."""

    total: Floats  # (series, n)
    weight: Floats  # (series, n)
    seconds: Ints
    all_requests: Floats  # of the whole test in the same span


class Pool:
    """The current epoch, and enough of the time before it for the longest trail."""

    def __init__(self, metrics: Sequence[Watched]) -> None:
        self.filled_s = 0
        self._metrics = metrics
        # The totals are those of the metrics, and then those of the weights that are not requests.
        self._weights = [metric.weight for metric in metrics if metric.weight]
        self._weight_of = np.full(len(metrics), THROUGHPUT)
        is_weighted = [bool(each.weight) for each in metrics]
        self._weight_of[is_weighted] = len(metrics) + np.arange(len(self._weights))
        self._totals = np.zeros((len(metrics) + len(self._weights), 0, _HISTORY_S + EPOCH_S + 1))
        self._thread_seconds = np.zeros(_HISTORY_S + EPOCH_S + 1)
        self._tier = np.zeros(0, np.intp)
        self._expected = np.zeros(0, bool)

    def grow(self, rows: int) -> None:
        more = (0, rows - len(self._tier))
        self._totals = np.pad(self._totals, ((0, 0), more, (0, 0)))
        self._tier = np.pad(self._tier, more)
        self._expected = np.pad(self._expected, more)

    def add(self, timeline: Timeline, threads: Floats) -> None:
        count = timeline.count
        first = _HISTORY_S + self.filled_s
        self.filled_s += len(threads)
        added = slice(first + 1, first + 1 + len(threads))
        new = np.empty((len(self._totals), *count.shape))
        for place, weight in enumerate(self._weights, len(self._metrics)):
            new[place] = weight(timeline)
        for place, metric in enumerate(self._metrics):
            if place in (ERROR, THROUGHPUT):
                new[place] = metric.level(timeline)
            else:
                weights = new[self._weight_of[place]] if metric.weight else count
                np.multiply(np.log(metric.level(timeline) + 1), weights, out=new[place])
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
        place = row * self._totals.shape[2] + last
        at_end = flat.take(place, axis=1)

        def reaching_back(seconds: Ints) -> Spans:
            sums = at_end - flat.take(place - seconds, axis=1)
            first = last - seconds
            weight = sums.take(self._weight_of, axis=0)
            weight[THROUGHPUT] = threads[last] - threads[first]
            return Spans(sums[: len(weight)], weight, seconds, requests[last] - requests[first])

        tier = self._tier[row]
        return reaching_back(_POINT_S[tier]), reaching_back(_TRAIL_S[tier])

    def next_epoch(self, usual_requests_per_sec: Floats) -> None:
        kept = slice(self.filled_s, self.filled_s + _HISTORY_S + 1)
        for totals in (self._totals, self._thread_seconds):
            totals[..., : _HISTORY_S + 1] = totals[..., kept] - totals[..., self.filled_s, None]
        self.filled_s = 0
        self._expected = usual_requests_per_sec > 0
        self._tier = (usual_requests_per_sec < _FROM_REQUESTS_PER_SEC[:, None]).sum(axis=0) * self._expected
