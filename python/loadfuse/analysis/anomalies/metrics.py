"""The six series of each label, and the scale on which each one's noise is about the same at any level."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loadfuse.model.batch import Floats, Ints


class _Series(NamedTuple):
    name: str
    column: str  # of `Batch`, without which the series cannot be judged
    rise_harms: bool
    fall_harms: bool
    least_change: float  # in display units: a smaller one never deviates


TABLE = (
    _Series("response_time_ms", "elapsed_ms", True, False, 2),
    _Series("p90_response_time_ms", "elapsed_ms", True, False, 5),
    _Series("latency", "latency_ms", True, False, 2),
    _Series("error", "errors", True, False, 1),
    _Series("requests_per_sec", "count", False, True, 0),
    _Series("response_bytes", "received_bytes", True, True, 16),
)
SERIES = tuple(series.name for series in TABLE)
MEAN, P90, LATENCY, ERROR, THROUGHPUT, BYTES = range(len(TABLE))
TIMES = (MEAN, P90, LATENCY)
COUNTED = slice(ERROR, THROUGHPUT + 1)  # judged as square roots; the others are pooled as logarithms


def scaled(means: Floats) -> Floats:
    """Pooled means, (series, n), on the scale of the band."""
    values = means.copy()
    np.sqrt(means[COUNTED], out=values[COUNTED])
    return values


def displayed(series: Ints | int, values: Floats, threads: Floats | float = 1) -> Floats:
    """Scaled values in ms, %, requests/s and bytes. On its scale, throughput is per thread."""
    values = np.maximum(values, 0)
    counted = np.where(series == ERROR, np.minimum(100 * values**2, 100), values**2 * threads)
    return np.where((series == ERROR) | (series == THROUGHPUT), counted, np.expm1(np.minimum(values, 50)))
