"""Aggregators: summaries of samples that combine across labels and seconds without the samples."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from loadfuse.model.batch import Floats, Ints


class Operation(str, Enum):
    ROWS = "rows"
    SUM = "sum"
    UNCODED = "failed transactions without a response code"
    FAILED_ALONE = "transactions that failed while none of their requests did"
    SQUARES = "squares"
    MIN = "min"
    MAX = "max"
    LOW_ROWS = "rows at or below the cut"
    LOW_MAX = "largest value at or below the cut"
    HIGH_MIN = "smallest value above the cut"


AT_CUT = (Operation.LOW_ROWS, Operation.LOW_MAX, Operation.HIGH_MIN)
_EXTREMES: dict[Operation, np.ufunc] = dict.fromkeys((Operation.MIN, Operation.HIGH_MIN), np.minimum)
_EXTREMES |= dict.fromkeys((Operation.MAX, Operation.LOW_MAX), np.maximum)
_EMPTY: dict[np.ufunc, float] = {np.minimum: np.inf, np.maximum: -np.inf, np.add: 0.0}


class Aggregator(NamedTuple):
    operation: Operation
    column: str = ""
    codes: tuple[str, ...] = ()  # as in `Metric.codes`
    cut: int = 0

    @property
    def combine(self) -> np.ufunc:
        return _EXTREMES.get(self.operation, np.add)

    @property
    def empty(self) -> float:
        return _EMPTY[self.combine]

    def pooled(self, values: Floats | Ints, groups: Ints, size: int) -> Floats:
        """Combines `values` by group, into (size,)."""
        totals = np.full(size, self.empty)
        self.combine.at(totals, groups, values.astype(np.float64, copy=False))
        return totals


Aggregates = dict[Aggregator, Floats]

ROWS = Aggregator(Operation.ROWS)
SAMPLES = Aggregator(Operation.SUM, "count")
ERRORS = Aggregator(Operation.SUM, "errors")
UNCODED = Aggregator(Operation.UNCODED, "errors")
LONE_FAILURES = Aggregator(Operation.FAILED_ALONE)
LATENCY = Aggregator(Operation.SUM, "latency_ms")
