"""What the detector watches, and the scale on which each metric's noise is about the same at any level."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from loadfuse.model.batch import Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST, Timeline
from loadfuse.series.series import Series

P90_REQUESTS = 5  # with fewer in a second, its p90 follows the count more than the service


class Watched(NamedTuple):
    name: str
    column: str  # without which it cannot be judged
    least_change: float  # in display units: a smaller one never deviates
    level: Callable[[Timeline], Floats]  # by row and second, as is the weight
    weight: Callable[[Timeline], Floats] | None = None  # of a second in a point, if not its requests
    rise_harms: bool = True
    fall_harms: bool = False
    unit: str = ""  # of a series


def _p90_weight(timeline: Timeline) -> Floats:
    return timeline.count * (timeline.count >= P90_REQUESTS)


_OF_EVERY_LABEL = (
    Watched("response_time_ms", "elapsed_ms", 2, lambda it: it.elapsed_sum_ms / it.divisor),
    Watched("p90_response_time_ms", "elapsed_ms", 5, lambda it: it.p90_ms, _p90_weight),
    Watched("latency", "latency_ms", 2, lambda it: it.latency_sum_ms / it.divisor),
    Watched("error", "errors", 1, lambda it: it.errors),
    Watched("requests_per_sec", "count", 0, lambda it: it.count, rise_harms=False, fall_harms=True),
    Watched(
        "response_bytes", "received_bytes", 16, lambda it: it.received_bytes / it.divisor, fall_harms=True
    ),
)
SERIES = tuple(metric.name for metric in _OF_EVERY_LABEL)
ERROR, THROUGHPUT = SERIES.index("error"), SERIES.index("requests_per_sec")
COUNTED = slice(ERROR, THROUGHPUT + 1)  # judged as square roots; the others are pooled as logarithms
TIMES = [SERIES.index(name) for name in ("response_time_ms", "p90_response_time_ms", "latency")]
PER_REQUEST = [*TIMES, SERIES.index("response_bytes")]  # these move when the mix of labels does


def watched(series: Sequence[Series]) -> list[Watched]:
    return [*_OF_EVERY_LABEL, *(_of_series(each) for each in series if each.is_watched)]


def _of_series(series: Series) -> Watched:
    """It belongs to the whole test, and each second that has a value weighs the same."""
    name = series.metric.name

    def weight(timeline: Timeline) -> Floats:
        weights = np.zeros_like(timeline.count)
        weights[WHOLE_TEST] = np.isfinite(timeline.series[name])
        return weights

    return Watched(name, name, 0, lambda it: np.fmax(it.series[name], 0), weight, unit=series.metric.unit)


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
