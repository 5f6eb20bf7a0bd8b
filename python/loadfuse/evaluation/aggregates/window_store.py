"""Aggregates along time, and the array kernels that run along them."""

from collections.abc import Iterable

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import Aggregator
from loadfuse.model.batch import Floats, Ints


class WindowStore:
    """A (rows, slots) array for each aggregator, from `first` on. Forgotten slots are folded into one."""

    _SLACK = 64

    def __init__(self, aggregates: Iterable[Aggregator], first: int) -> None:
        self.first = first
        self._arrays = {aggregator: np.full((0, 1), aggregator.empty) for aggregator in aggregates}
        self._rows, self._columns = 0, 1
        self._wanted_from = first

    def reserve(self, rows: int, until: int) -> None:
        if rows <= self._rows and until - self.first < self._columns:
            return
        drop = min(max(0, self._wanted_from - self.first), self._columns - 1)
        self.first += drop
        needed = max(until - self.first + 1, self._columns - drop)
        columns = needed + self._SLACK + needed // 8 if until - self.first >= self._columns - drop else needed
        rows = max(rows, self._rows)
        for aggregator, old in self._arrays.items():
            new = np.full((rows, columns), aggregator.empty)
            new[: self._rows, : self._columns - drop] = old[:, drop:]
            new[: self._rows, 0] = aggregator.combine.reduce(old[:, : drop + 1], axis=1)
            self._arrays[aggregator] = new
        self._rows, self._columns = rows, columns

    def forget_before(self, slot: int) -> None:
        self._wanted_from = slot

    def places(self, rows: Ints, slots: Ints) -> Ints:
        return rows * self._columns + np.maximum(slots - (self.first - 1), 0)

    def add(self, aggregator: Aggregator, places: Ints, values: Floats) -> None:
        aggregator.combine.at(self._arrays[aggregator].reshape(-1), places, values)

    def at(self, aggregator: Aggregator, rows: Ints, slots: Ints) -> Floats:
        return self._arrays[aggregator].take(self.places(rows, slots))

    def span(self, aggregator: Aggregator, start: int, until: int) -> Floats:
        """A writable view of slots start .. until, or of those among them that are remembered."""
        return self._arrays[aggregator][:, max(start - self.first, 0) + 1 : until - self.first + 1]

    def before(self, aggregator: Aggregator, slot: int) -> Floats:
        """(rows, 1): the slot before `slot`."""
        return self._arrays[aggregator][:, slot - self.first : slot - self.first + 1]

    def so_far(self, aggregator: Aggregator, start: int, until: int) -> Floats:
        so_far = self._arrays[aggregator][:, : until - self.first + 1]
        return trailing(so_far, aggregator, self._columns, until - start)

    def windows(self, aggregator: Aggregator, start: int, until: int, length: int) -> Floats:
        return trailing(self.span(aggregator, start - length + 1, until), aggregator, length, until - start)


def trailing(values: Floats, aggregator: Aggregator, length: int, last: int) -> Floats:
    """Combines the `length` columns that end at each of the `last` columns; fewer where the array begins."""
    rows, columns = values.shape
    combine, combined = aggregator.combine, values
    if length > 1 and last == 1:
        combined = combine.reduce(values[:, -length:], axis=1, keepdims=True)
    elif columns <= length:
        combined = combine.accumulate(values, axis=1)
    elif length > 1:
        # Cut into blocks of `length`, a window is the tail of one block and the head of the next.
        padding = np.full((rows, -columns % length), aggregator.empty)
        blocks = np.concatenate([values, padding], axis=1).reshape(rows, -1, length)
        heads = combine.accumulate(blocks, axis=2)
        tails = combine.accumulate(blocks[:, :-1, :0:-1], axis=2)[:, :, ::-1]
        combine(heads[:, 1:, :-1], tails, out=heads[:, 1:, :-1])
        combined = heads.reshape(rows, -1)[:, :columns]
    window_ends: Floats = combined[:, -last:]
    return window_ends


def filled_forward(values: Floats, before: Floats) -> Floats:
    """Replaces each value that is not finite with the last one that was; `before` (rows, 1) precedes all."""
    joined = np.concatenate([before, values], axis=1)
    sources = np.maximum.accumulate(np.where(np.isfinite(joined), np.arange(joined.shape[1]), 0), axis=1)
    return np.take_along_axis(joined, sources, axis=1)[:, 1:]
