"""Spooled rows: the contexts that they use, when they were busy, and their parts in time order."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO

import numpy as np

from loadfuse.errors import InputError
from loadfuse.model.batch import Ints
from loadfuse.model.dimensions import ALL_FLAGS
from loadfuse.results.columns import BLANK, Columns
from loadfuse.results.spool import Spool

SILENCE_MS = 1500  # JMeter takes longer to start, so no shorter stretch lies between two runs


class Survey:
    """Spools blocks of rows, and gathers what must be known before any is replayed."""

    def __init__(self, stack: ExitStack, blocks: Iterable[Columns]) -> None:
        self.has_blanks = False
        self._last_end_ms = np.full((1, 0), -1, np.int64)  # by flags and context
        self._busy: list[Ints] = []
        try:
            self.spool = Spool(stack.enter_context(_temporary_file()))
            for columns in blocks:
                if len(columns["end_ms"]):
                    self.spool.add(columns)
                    self._note(columns)
        except OSError as error:
            way_out = "Free some space, or set TMPDIR to another folder."
            raise InputError(f"Cannot write a temporary file: {error.strerror}. {way_out}") from None

    def used(self) -> tuple[Ints, Ints, Ints]:
        """Each context and flags that some row has, in order of the contexts, and their latest end."""
        contexts, flags = np.nonzero(self._last_end_ms.T >= 0)
        return contexts, flags, self._last_end_ms[flags, contexts]

    def _note(self, columns: Columns) -> None:
        flags, contexts = columns["flags"], columns["context"]
        self.has_blanks |= bool((flags & BLANK).any())
        needed = int((flags & ALL_FLAGS).max()) + 1, int(contexts.max()) + 1
        if (more := np.maximum(np.subtract(needed, self._last_end_ms.shape), 0)).any():
            self._last_end_ms = np.pad(self._last_end_ms, [(0, size) for size in more], constant_values=-1)
        np.maximum.at(self._last_end_ms.reshape(-1), self._places(columns), columns["end_ms"])
        self._busy.append(_busy_periods(columns["start_ms"], columns["end_ms"], SILENCE_MS))

    def _places(self, columns: Columns) -> Ints:
        """Of each row in the flattened table of latest ends."""
        flags, contexts = self._last_end_ms.shape
        if flags == 1:
            return columns["context"]
        return (columns["flags"] & ALL_FLAGS).astype(np.intp) * contexts + columns["context"]

    def periods(self) -> Ints:
        """(2, periods): the starts and ends of the times in which samples were in progress."""
        starts, ends = np.hstack(self._busy)
        return _busy_periods(starts, ends, SILENCE_MS)

    @property
    def parts(self) -> int:
        return len(self._edges_s) - 1

    def part_of(self, end_ms: Ints) -> Ints:
        return np.maximum(self._edges_s.searchsorted(end_ms // 1000, "right") - 1, 0)

    def read(self, first_part: int, until_part: int, names: Iterable[str]) -> Columns:
        """Whole seconds of rows. The column `used` has each one's place in `used()`."""
        columns = self.spool.read(
            self._at_edge[first_part], self._at_edge[until_part], (*names, "context", "flags")
        )
        places = self._places({name: columns.pop(name) for name in ("context", "flags")})
        return columns | {"used": self._used_by_place.take(places)}

    @cached_property
    def _edges_s(self) -> Ints:
        return self.spool.edges()

    @cached_property
    def _at_edge(self) -> Ints:
        return self.spool.locate(self._edges_s)

    @cached_property
    def _used_by_place(self) -> Ints:
        (contexts, flags, _), table = self.used(), np.zeros(self._last_end_ms.shape, np.intp)
        table[flags, contexts] = np.arange(len(contexts))
        return table


def _busy_periods(start: Ints, end: Ints, gap_ms: int) -> Ints:
    """(2, periods): the starts and ends of the stretches that longer silences separate."""
    # Rows that follow one another closely leave no room for a silence, and need no sort.
    if start.max() - end.min() <= gap_ms or np.abs(np.diff(end)).max() <= gap_ms:
        return np.array([[start.min()], [end.max()]])
    start, end = np.sort(start), np.sort(end)
    gaps = np.flatnonzero(start[1:] - end[:-1] > gap_ms)
    return np.array([start[np.append(0, gaps + 1)], end[np.append(gaps, -1)]])


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # on a full disk, closing tries the failed write again
            file.close()
