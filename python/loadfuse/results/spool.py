"""Puts any number of rows in time order within bounded memory, by way of a temporary file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from loadfuse.model.batch import Ints
from loadfuse.results.columns import Columns

SLICE_ROWS = 250_000
_ROWS_PER_MARK = 128


@dataclass(frozen=True, slots=True)
class _Stored:
    """One column of one block, as the narrowest distances from its least value."""

    offset: int
    least: int
    most: int
    dtype: np.dtype[Any]


class Spool:
    """Takes blocks of rows, and gives back the rows that ended in any range of seconds."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._blocks: list[dict[str, _Stored]] = []
        self._lengths: list[int] = []
        self._marks: list[Ints] = []  # an even sample of the rows' seconds

    def add(self, columns: Columns) -> None:
        second = columns["end_ms"] // 1000
        order: Ints | slice = slice(None)
        if (second[1:] < second[:-1]).any():
            # NumPy sorts 16-bit keys in linear time.
            distance = second - second.min()
            order = np.argsort(distance.astype(np.min_scalar_type(distance.max())), kind="stable")
        self._blocks.append({name: self._write(values, order) for name, values in columns.items()})
        self._file.flush()
        self._lengths.append(len(second))
        self._marks.append(second[order][len(self._marks) % _ROWS_PER_MARK :: _ROWS_PER_MARK].copy())

    def _write(self, values: Ints, order: Ints | slice) -> _Stored:
        distinct = values if values.strides[0] else values[:1]
        least, most = int(distinct.min()), int(distinct.max())
        stored = _Stored(self._file.tell(), least, most, np.min_scalar_type(most - least))
        if least < most:
            distances = np.empty(len(values), stored.dtype)
            np.subtract(values, least, out=distances, casting="unsafe")
            self._file.write(distances[order].data)
        return stored

    def edges(self) -> Ints:
        """Epoch seconds that bound slices of about `SLICE_ROWS` rows, from the first row to past the last."""
        step = max(1, SLICE_ROWS // _ROWS_PER_MARK)
        ends = [block["end_ms"] for block in self._blocks]
        bounds = [min(end.least for end in ends) // 1000, max(end.most for end in ends) // 1000 + 1]
        return np.union1d(np.sort(np.concatenate(self._marks))[step::step], bounds)

    def locate(self, seconds: Ints) -> Ints:
        """(seconds, blocks): how many of each block's rows ended before each second."""
        rows = np.empty((len(seconds), len(self._blocks)), np.int32)
        for index, (block, length) in enumerate(zip(self._blocks, self._lengths, strict=True)):
            ends = self._column([(block["end_ms"], 0, length)], np.int64)
            rows[:, index] = np.searchsorted(ends // 1000, seconds)
        return rows

    def read(self, first: Ints, stop: Ints, names: Iterable[str]) -> Columns:
        """The rows between two lines of `locate`."""
        parts = [(self._blocks[i], int(first[i]), int(stop[i])) for i in np.flatnonzero(first < stop)]
        columns = {}
        for name in names:
            ranges = [(block[name], low, high) for block, low, high in parts]
            overflows = (stored.least < 0 or stored.most >= 2**31 for stored, _, _ in ranges)
            is_wide = name in ("start_ms", "end_ms") or any(overflows)
            columns[name] = self._column(ranges, np.int64 if is_wide else np.int32)
        return columns

    def _column(self, ranges: Sequence[tuple[_Stored, int, int]], dtype: type[np.signedinteger[Any]]) -> Ints:
        length = sum(high - low for _, low, high in ranges)
        if len(bounds := {bound for stored, _, _ in ranges for bound in (stored.least, stored.most)}) == 1:
            return np.broadcast_to(dtype(bounds.pop()), length)
        values = np.empty(length, dtype)
        filled = 0
        for stored, low, high in ranges:
            part = values[filled : filled + high - low]
            filled += len(part)
            if stored.least == stored.most:
                part[:] = stored.least
                continue
            self._file.seek(stored.offset + low * stored.dtype.itemsize)
            distances = np.frombuffer(self._file.read(len(part) * stored.dtype.itemsize), stored.dtype)
            np.add(distances, stored.least, out=part, dtype=dtype, casting="unsafe")
        return values
