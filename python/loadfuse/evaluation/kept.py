"""Single values, kept for as long as a percentile rule may have to name its exact figure."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from loadfuse.evaluation.batch import Ints
from loadfuse.evaluation.cells import SortedCells
from loadfuse.evaluation.tracks import Selection


class KeptValues:
    def __init__(self, selection: Selection, first_s: int, parts: Iterable[SortedCells] = ()) -> None:
        self._selection = selection
        self._first_s = first_s
        self._parts = deque(parts)

    def add(self, cells: SortedCells) -> None:
        self._parts.append(cells)

    def copy(self) -> KeptValues:
        return KeptValues(self._selection, self._first_s, self._parts)

    def release(self, before_s: int) -> KeptValues:
        """Gives up the oldest parts that end before that second."""
        released = KeptValues(self._selection, self._first_s)
        while self._parts and self._parts[0].last_s < before_s:
            released.add(self._parts.popleft())
        return released

    def between(self, start_s: int, until_s: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Rows, seconds and values, part by part."""
        start_s = max(start_s, self._first_s)
        for cells in self._parts:
            if cells.last_s >= start_s:
                rows = self._selection.rows.take(cells.track)
                chosen = np.flatnonzero((rows >= 0) & (cells.second >= start_s) & (cells.second < until_s))
                values, sizes = cells.groups.values(chosen)
                yield np.repeat(rows[chosen], sizes), np.repeat(cells.second[chosen], sizes), values
