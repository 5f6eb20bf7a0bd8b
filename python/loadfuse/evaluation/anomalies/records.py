"""Finds the seconds in which the whole test was far slower than ever before. These need not last to count."""

from __future__ import annotations

import numpy as np

from loadfuse.evaluation.anomalies.pooling import EPOCH_S
from loadfuse.evaluation.batch import Bools, Floats, Ints

HISTORY_S = 900  # of traffic: in a shorter run, an ordinary burst is often a record
MARGIN = 0.31
MARGIN_MS = 5
LEAST_REQUESTS = 5
RECENT_S = 20  # these are not yet part of the record, so that a spike does not excuse itself as it builds
STALLED_SHARE = 0.5


class Records:
    """A second sets a record when nine in ten of its requests outlast the worst earlier second's mean."""

    def __init__(self, sensitivity: float) -> None:
        self._factor = 1 + MARGIN / sensitivity
        self._traffic_s = 0
        self._requests: Floats = np.zeros(RECENT_S)
        self._worst_ms: Floats = np.zeros(RECENT_S)
        self._so_far = np.zeros(EPOCH_S + 1, np.int64)  # records by each second of the epoch

    def add(self, at_s: int, requests: Floats, elapsed_sum_ms: Floats, p10_ms: Floats) -> None:
        seconds = len(requests)
        counts = np.concatenate([self._requests, requests])
        worst_ms = np.concatenate([self._worst_ms, elapsed_sum_ms / np.maximum(requests, 1)])
        np.maximum.accumulate(worst_ms, out=worst_ms)
        self._requests, self._worst_ms = counts[seconds:], worst_ms[seconds:]
        traffic_s = self._traffic_s + (requests > 0).cumsum()
        self._traffic_s = int(traffic_s[-1])

        record = p10_ms > self._factor * worst_ms[:seconds] + MARGIN_MS
        if record.any():
            # Requests that waited out a pause all end together, in the second after it.
            usual = np.convolve(counts[:-1], np.ones(RECENT_S), "valid") / RECENT_S
            record &= counts[RECENT_S - 1 : -1] >= STALLED_SHARE * usual
            record &= (requests >= LEAST_REQUESTS) & (traffic_s > HISTORY_S)
        self._so_far[at_s + 1 : at_s + 1 + seconds] = self._so_far[at_s] + record.cumsum()

    def within(self, start_s: Ints, end_s: Ints) -> Bools:
        """Whether each of these spans of the epoch holds a record."""
        return self._so_far[end_s] > self._so_far[start_s]
