"""Single values, kept for as long as a percentile rule may have to name its exact figure."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from loadfuse.evaluation.aggregates.seconds import SortedSeconds
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.model.batch import Ints


class RawValues:
    def __init__(self, selection: Selection, first_s: int, parts: Iterable[SortedSeconds] = ()) -> None:
        self._selection = selection
        self._first_s = first_s
        self._parts = deque(parts)

    def add(self, part: SortedSeconds) -> None:
        self._parts.append(part)

    def copy(self) -> "RawValues":
        return RawValues(self._selection, self._first_s, self._parts)

    def release(self, before_s: int) -> "RawValues":
        """Gives up the oldest parts that end before that second."""
        released = RawValues(self._selection, self._first_s)
        while self._parts and self._parts[0].last_s < before_s:
            released.add(self._parts.popleft())
        return released

    def between(self, start_s: int, until_s: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Rows, seconds and values, part by part."""
        start_s = max(start_s, self._first_s)
        for part in self._parts:
            if part.last_s >= start_s:
                rows = self._selection.rows.take(part.track)
                chosen = np.flatnonzero((rows >= 0) & (part.second >= start_s) & (part.second < until_s))
                values, sizes = part.groups.values(chosen)
                yield np.repeat(rows[chosen], sizes), np.repeat(part.second[chosen], sizes), values
