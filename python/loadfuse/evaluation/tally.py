"""Tallies: summaries of samples that combine across labels and seconds without the samples."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

import numpy as np

from loadfuse.evaluation.batch import Floats, Ints


class Kind(str, Enum):
    ROWS = "rows"
    SUM = "sum"
    UNCODED = "failed transactions without a response code"
    SQUARES = "squares"
    MIN = "min"
    MAX = "max"
    LOW_ROWS = "rows at or below the cut"
    LOW_MAX = "largest value at or below the cut"
    HIGH_MIN = "smallest value above the cut"


AROUND_CUT = (Kind.LOW_ROWS, Kind.LOW_MAX, Kind.HIGH_MIN)
_MINIMA = (Kind.MIN, Kind.HIGH_MIN)
_MAXIMA = (Kind.MAX, Kind.LOW_MAX)


class Tally(NamedTuple):
    kind: Kind
    column: str = ""
    codes: tuple[str, ...] = ()  # as in `Metric.codes`
    cut: int = 0

    @property
    def combine(self) -> np.ufunc:
        return np.minimum if self.kind in _MINIMA else np.maximum if self.kind in _MAXIMA else np.add

    @property
    def empty(self) -> float:
        return np.inf if self.kind in _MINIMA else -np.inf if self.kind in _MAXIMA else 0.0

    def pooled(self, values: Floats | Ints, groups: Ints, size: int) -> Floats:
        """Combines `values` by group, into (size,)."""
        totals = np.full(size, self.empty)
        self.combine.at(totals, groups, values.astype(np.float64, copy=False))
        return totals


Tallies = dict[Tally, Floats]

ROWS = Tally(Kind.ROWS)
SAMPLES = Tally(Kind.SUM, "count")
ERRORS = Tally(Kind.SUM, "errors")
UNCODED = Tally(Kind.UNCODED, "errors")
LATENCY = Tally(Kind.SUM, "latency_ms")
FIRST_START = Tally(Kind.MIN, "start_ms")
LAST_END = Tally(Kind.MAX, "end_ms")
