"""The one layout in which samples reach the evaluator, live or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    """Equally long columns, a row per sample, in any order.

    Times of day are int64. The other columns may have any integer type that holds their values, are never
    negative, and are 0 where the source lacks them. Redirects and embedded resources have no rows.
    """

    start_ms: Ints
    end_ms: Ints
    elapsed_ms: Ints
    latency_ms: Ints
    connect_ms: Ints
    received_bytes: Ints
    count: Ints  # at least 1; more where one row sums several samples; its times are then sums too
    errors: Ints
    threads: Ints  # active on the sample's engine
    context: Ints  # its label, code and so on: an id from `Contexts`

    def __len__(self) -> int:
        return len(self.end_ms)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Batch":
        return Batch(*(getattr(self, name)[rows] for name in COLUMNS))

    @staticmethod
    def joined(batches: "Sequence[Batch]") -> "Batch":
        if len(batches) == 1:
            return batches[0]
        return Batch(*(np.concatenate([getattr(batch, name) for batch in batches]) for name in COLUMNS))


COLUMNS = tuple(field.name for field in fields(Batch))


def first_whole_second(from_ms: int) -> int:
    return -(-from_ms // 1000)


def run_starts(*columns: Ints) -> Ints:
    """The rows that differ from the one before in any column, and the first."""
    starts = np.zeros(len(columns[0]), bool)
    starts[0] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts.nonzero()[0]
