"""Samples that wait for their second to close."""

from dataclasses import dataclass

import numpy as np

from loadfuse.model.batch import Batch


@dataclass(frozen=True)
class _Waiting:
    batch: Batch
    first_s: int
    last_s: int
    in_order: bool  # by second

    @staticmethod
    def of(batch: Batch, *, in_order: bool = False) -> "_Waiting":
        ends_ms = batch.end_ms[[0, -1]] if in_order else batch.end_ms
        return _Waiting(batch, int(ends_ms.min()) // 1000, int(ends_ms.max()) // 1000, in_order)

    def split(self, second: int) -> "tuple[Batch, _Waiting]":
        """Sorts once, so that a large batch can be given out in many parts."""
        batch = self.batch
        if not self.in_order:
            batch = batch[np.argsort(batch.end_ms // 1000, kind="stable")]
        cut = int(batch.end_ms.searchsorted(second * 1000))
        return batch[:cut], _Waiting.of(batch[cut:], in_order=True)


class PendingSamples:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []

    def add(self, batch: Batch) -> None:
        if batch:
            self._waiting.append(_Waiting.of(batch))

    def first_second(self, default: int) -> int:
        return min((waiting.first_s for waiting in self._waiting), default=default)

    def take(self, before_s: float = np.inf) -> Batch | None:
        """Removes the samples that ended before that second."""
        due, later = [], []
        for waiting in self._waiting:
            if waiting.last_s < before_s:
                due.append(waiting.batch)
            elif waiting.first_s >= before_s:
                later.append(waiting)
            else:
                part, rest = waiting.split(int(before_s))
                due.append(part)
                later.append(rest)
        self._waiting = later
        return Batch.joined(due) if due else None
