"""Spooled rows: the contexts that they use, the runs that they form, and their replay as batches."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np

from loadfuse.errors import InputError
from loadfuse.model.batch import COLUMNS, Batch, Ints
from loadfuse.model.dimensions import ALL_FLAGS
from loadfuse.results.columns import BLANK, Columns
from loadfuse.results.spool import Spool

RUN_GAP_MS = 30 * 60_000
SILENCE_MS = 60_000  # from here on, a stretch with no sample in progress may lie between two runs


@dataclass(frozen=True)
class RecordedRun:
    start_ms: int
    # In time order, each holding whole seconds. It takes an id for each of the recording's contexts.
    batches: Callable[[Ints], Iterator[Batch]]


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

    def silences(self) -> Ints:
        """(silences, 2): how far into the results each long silence inside a run began, and its length."""
        starts, ends = self._periods(SILENCE_MS)
        lengths = starts[1:] - ends[:-1]
        found: Ints = np.column_stack([ends[:-1] - starts[0], lengths])[lengths <= RUN_GAP_MS]
        return found

    def _periods(self, gap_ms: int) -> Ints:
        starts, ends = np.hstack(self._busy)
        return _busy_periods(starts, ends, gap_ms)

    def runs(self) -> list[RecordedRun]:
        starts, _ = self._periods(RUN_GAP_MS)
        edges = np.union1d(self.spool.edges(), starts // 1000)
        at_edge = self.spool.locate(edges)

        def batches(first_edge: int, last_edge: int, ids: Ints) -> Iterator[Batch]:
            (contexts, flags, _), table = self.used(), np.zeros(self._last_end_ms.shape, np.intp)
            table[flags, contexts] = ids
            for edge in range(first_edge, last_edge):
                columns = self.spool.read(at_edge[edge], at_edge[edge + 1], (*COLUMNS, "flags"))
                if len(columns["end_ms"]):
                    columns["context"] = table.take(self._places(columns))
                    yield Batch(*(columns[name] for name in COLUMNS))

        bounds = [*np.searchsorted(edges, starts // 1000), len(edges) - 1]
        spans = zip(starts.tolist(), pairwise(bounds), strict=True)
        return [RecordedRun(start_ms, partial(batches, *span)) for start_ms, span in spans]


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
