"""Spooled rows: the names that they use, the runs that they form, and their replay as batches."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from loadfuse.errors import InputError
from loadfuse.model.batch import COLUMNS, TRANSACTION, Batch, Ints
from loadfuse.results.columns import BATCH_FLAGS, BLANK, NAMED, Columns
from loadfuse.results.spool import Spool

RUN_GAP_MS = 30 * 60_000
SILENCE_MS = 60_000  # from here on, a stretch with no sample in progress may lie between two runs


@dataclass(frozen=True)
class RecordedRun:
    start_ms: int
    batches: Callable[[], Iterator[Batch]]  # in time order, each holding whole seconds


class Survey:
    """Spools blocks of rows, and gathers what must be known before any is replayed."""

    def __init__(self, stack: ExitStack, blocks: Iterable[Columns]) -> None:
        self.transactions: set[int] = set()  # labels
        self.has_blanks = self.has_requests = False
        self.engine_end_ms = np.zeros(0, np.int64)
        self._busy: list[Ints] = []
        self._is_used = {name: np.zeros(0, bool) for name in NAMED}
        try:
            self.spool = Spool(stack.enter_context(_temporary_file()))
            for columns in blocks:
                if len(columns["end_ms"]):
                    self.spool.add(columns)
                    self._note(columns)
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file: {error.strerror}. "
                "Free some space, or set TMPDIR to another folder."
            ) from None

    def used(self, name: str) -> Ints:
        """The labels, codes or engines that some row has."""
        return np.flatnonzero(self._is_used[name])

    def _note(self, columns: Columns) -> None:
        for name, is_used in self._is_used.items():
            ids = columns[name] if columns[name].strides[0] else columns[name][:1]
            # Usually every id so far is known to be used, and the block brings no new one.
            if (size := ids.max() + 1) > len(is_used) or not is_used.all():
                self._is_used[name] = is_used = np.pad(is_used, (0, max(0, size - len(is_used))))
                is_used[ids] = True
        end, flags = columns["end_ms"], columns["flags"]
        self.has_requests = self.has_requests or not (flags & TRANSACTION).all()
        if flags.any():
            self.transactions.update(
                np.flatnonzero(np.bincount(columns["label"][flags & TRANSACTION != 0])).tolist()
            )
            self.has_blanks |= bool((flags & BLANK).any())
        engine, latest = columns["engine"], end
        if len(self._is_used["engine"]) == 1:
            engine, latest = engine[:1], end.max(keepdims=True)
        self.engine_end_ms = np.pad(
            self.engine_end_ms, (0, len(self._is_used["engine"]) - len(self.engine_end_ms))
        )
        np.maximum.at(self.engine_end_ms, engine, latest)
        self._busy.append(_busy_periods(columns["start_ms"], end, SILENCE_MS))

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
        renumbering = {}
        for name in NAMED:  # names that only sub-results had are dropped
            if (used := self.used(name))[-1] >= len(used):
                renumbering[name] = np.searchsorted(used, np.arange(used[-1] + 1)).astype(np.int32)

        def batches(first_edge: int, last_edge: int) -> Iterator[Batch]:
            for edge in range(first_edge, last_edge):
                columns = self.spool.read(
                    at_edge[edge], at_edge[edge + 1], (n for n in COLUMNS if n != "source")
                )
                if rows := len(columns["end_ms"]):
                    columns |= {name: new[columns[name]] for name, new in renumbering.items()}
                    if columns["flags"].any():
                        columns["flags"] = columns["flags"] & BATCH_FLAGS
                    yield Batch(**columns, source=np.broadcast_to(np.int32(0), rows))

        bounds = [*np.searchsorted(edges, starts // 1000), len(edges) - 1]
        return [
            RecordedRun(int(start), partial(batches, bounds[i], bounds[i + 1]))
            for i, start in enumerate(starts)
        ]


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
