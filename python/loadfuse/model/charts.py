"""What the charts of a run show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from loadfuse.model.batch import Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST

# The title and unit of each metric in which every label is searched for anomalies
ANOMALY_METRICS = {
    "response_time_ms": ("response time", "ms"),
    "p90_response_time_ms": ("p90 response time", "ms"),
    "latency": ("latency", "ms"),
    "error": ("error rate", "%"),
    "requests_per_sec": ("throughput", "/s"),
    "response_bytes": ("response size", "B"),
}

Dots = NDArray[np.void]
DOT = np.dtype(
    [
        ("row", np.int32),
        ("series", np.int16),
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
class Steps:
    step_s: int
    start_s: Ints
    end_s: Ints
    seconds: Ints
    sums: Floats  # (steps, quantities, rows)
    peaks: Floats
    series: list[str]  # the names of the last peaks

    def trace(self, row: int) -> Trace:
        count, errors, elapsed_ms, latency_ms, received_bytes = self.sums[:, :, row].T
        mean_ms, p90_ms, max_ms, error_pct, most, minus_fewest, *others = self.peaks[:, :, row].T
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
            **dict(zip(self.series, others, strict=True)),
        }
        return Trace(self.step_s, self.start_s.copy(), self.end_s.copy(), lines)


@dataclass(frozen=True)
class Charts:
    """A run at one moment."""

    labels: tuple[str, ...]  # by row
    series: dict[str, tuple[str, str]]  # the title and unit of each, by the name of its line
    watched: dict[str, tuple[str, str]]  # the same by name, of those whose dots follow the usual metrics'
    _whole_test: Steps
    _by_label: Steps
    _dots: Dots  # in order of row, series and time

    def trace(self, row: int) -> Trace:
        return (self._whole_test if row == WHOLE_TEST else self._by_label).trace(row)

    def dots(self, row: int) -> Dots:
        """The anomaly detector's points that were kept, as `DOT` records in order of series and time."""
        first, end = np.searchsorted(self._dots["row"], np.array([row, row + 1], np.int32))
        return self._dots[first:end].copy()
