"""A run as figures per label and second: what series and analyses read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loadfuse.model.batch import Floats

WHOLE_TEST = 0  # the row of the whole test; every other row is the label with that id


@dataclass(frozen=True)
class Timeline:
    """Consecutive seconds from epoch second `first_s`, as (rows, seconds) arrays.

    Samples count in the second in which they ended. A second with none reads 0 throughout. A later
    timeline of the same run begins where this one ends, and may have more rows.
    """

    first_s: int
    count: Floats
    errors: Floats
    elapsed_sum_ms: Floats
    latency_sum_ms: Floats
    received_bytes: Floats
    p90_ms: Floats
    max_ms: Floats
    threads: Floats  # (seconds,) over all engines; the last known count where no sample tells
    threads_per_engine: Floats  # (seconds,) the highest
    series: dict[str, Floats] = field(default_factory=dict, kw_only=True)  # (seconds,) each, by name

    @property
    def seconds(self) -> int:
        return len(self.threads)

    @cached_property
    def divisor(self) -> Floats:
        """Turns a sum into a mean, which is 0 in a second without samples."""
        return np.maximum(self.count, 1)

    @property
    def sums(self) -> tuple[Floats, ...]:
        return self.count, self.errors, self.elapsed_sum_ms, self.latency_sum_ms, self.received_bytes

    def between(self, start: int, until: int) -> "Timeline":
        """Those of its seconds, counted from its first."""
        arrays = *self.sums, self.p90_ms, self.max_ms, self.threads, self.threads_per_engine
        series = {name: values[start:until] for name, values in self.series.items()}
        return Timeline(self.first_s + start, *(array[..., start:until] for array in arrays), series=series)

    def pooled(self, rows: list[int]) -> "Timeline":
        """Those rows as one."""
        sums = (array[rows].sum(axis=0, keepdims=True) for array in self.sums)
        peaks = (array[rows].max(axis=0, keepdims=True, initial=0) for array in (self.p90_ms, self.max_ms))
        return Timeline(self.first_s, *(*sums, *peaks, self.threads, self.threads_per_engine))


class Clock(NamedTuple):
    """Three epoch seconds, each at or before the last. They differ only while samples are on their way."""

    ended_s: int  # earlier seconds are over
    requests_s: int  # ... and the requests inside their transactions have arrived
    settled_s: int  # ... and nothing more is expected for them, so that a low count can be believed

    @staticmethod
    def at(second: int) -> "Clock":
        return Clock(second, second, second)
