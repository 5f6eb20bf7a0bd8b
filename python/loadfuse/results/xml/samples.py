"""Turns the samples of an XML file into rows. Their nesting tells what each sample is."""

from typing import NamedTuple

import numpy as np
import polars as pl

from loadfuse.model.batch import Bools, Ints
from loadfuse.model.dimensions import NESTED, TRANSACTION
from loadfuse.results.columns import SUB_RESULT, is_blank, is_transaction
from loadfuse.results.file import ResultFile
from loadfuse.results.rows import BY_ATTRIBUTE, TEXTS, Rows

SEPARATOR = "\0"  # which no XML holds. One string a sample costs far less than a dict

_ZERO_IF_ABSENT = ("IdleTime", "SampleCount", "ErrorCount")


class Samples(NamedTuple):
    """Whole top-level samples with all that they hold, in the order of the opening tags."""

    attributes: list[str]  # each one's names and values, joined by SEPARATOR
    positions: list[int]  # three for each: line, depth, and whether it is an httpSample
    lines_skipped: int


class RowMaker:
    """Takes a file's samples in their order."""

    def __init__(self, file: ResultFile, skipped: set[str], dashboard: bool) -> None:
        self._file = file
        self._columns = {key: name for key, name in BY_ATTRIBUTE.items() if name not in skipped}
        self._dashboard = dashboard
        self._transactions: set[str] = set()

    def rows(self, samples: Samples) -> Rows:
        line, depth, is_http = np.fromiter(samples.positions, np.int64).reshape(-1, 3).T
        frame = _attribute_columns(samples.attributes, self._columns)
        frame = frame.drop(column.name for column in frame if _is_absent(column))
        frame = frame.with_columns(pl.col(name).fill_null("") for name in TEXTS.values() if name in frame)
        frame = frame.with_columns(pl.col(name).fill_null("0") for name in _ZERO_IF_ABSENT if name in frame)
        frame = frame.with_columns(row=line + samples.lines_skipped)
        frame = frame.with_columns(flags=self._flags(frame, depth, is_http.astype(bool)))
        return self._typed(Rows(frame, self._file.place))

    def _typed(self, rows: Rows) -> Rows:
        for name, setting in (("timeStamp", "timestamp_format=ms"), ("elapsed", "time=true")):
            cause = f"so the sample has no time. Save results with jmeter.save.saveservice.{setting}."
            rows.refuse(rows.frame[name].is_null(), name, cause)
        return rows.typed()

    def _flags(self, frame: pl.DataFrame, depth: Ints, is_http: Bools) -> Ints:
        transaction = is_transaction(frame)
        if self._dashboard:
            return transaction * TRANSACTION
        parent = np.full(len(frame), -1)
        levels = [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]
        for level, rows in enumerate(levels[1:]):
            above = np.append(-1, np.flatnonzero(depth <= level))
            parent[rows] = above[np.searchsorted(above, rows) - 1]
        if "label" in frame:
            transaction |= self._cut_short(frame["label"], transaction, parent) & is_blank(frame) & ~is_http
        sub_result = np.zeros(len(frame), bool)
        for rows in levels[1:]:
            sub_result[rows] = sub_result[parent[rows]] | ~transaction[parent[rows]]
        return np.where(sub_result, SUB_RESULT, transaction * TRANSACTION + (depth > 0) * NESTED)

    def _cut_short(self, label: pl.Series, transaction: Bools, parent: Ints) -> Bools:
        """Which samples hold others as a transaction does. JMeter renames a request's sub-results."""
        self._transactions.update(label.filter(transaction).unique())
        children = np.flatnonzero(parent >= 0)
        names = pl.DataFrame({"own": label.gather(children), "outer": label.gather(parent[children])})
        own, outer = pl.col("own"), pl.col("outer")
        held = names.select(~own.str.starts_with(outer + "-") | outer.is_in(self._transactions)).to_series()
        holds = np.zeros(len(label), bool)
        holds[parent[children][held.to_numpy()]] = True
        return holds


def _attribute_columns(samples: list[str], columns: dict[str, str]) -> pl.DataFrame:
    """A column for each wanted attribute, null where a sample lacks it."""
    lists = pl.LazyFrame([samples]).select(pl.first().str.split(SEPARATOR)).collect().to_series()
    sizes = lists.list.len().to_numpy()
    words = lists.filter(sizes > 1).explode()
    wanted = words.gather_every(2).cast(pl.Enum(list(columns)), strict=False).to_physical()
    # The last row takes the unwanted attributes, and the last word is the null.
    places = np.full((len(columns) + 1, len(samples)), len(words), np.uint32)
    owners = np.repeat(np.arange(len(samples)), sizes // 2)
    places[wanted.fill_null(len(columns)).to_numpy(), owners] = np.arange(1, len(words), 2)
    words = words.extend_constant(None, 1).rechunk()
    return pl.DataFrame({name: words.gather(places[row]) for row, name in enumerate(columns.values())})


def _is_absent(column: pl.Series) -> bool:
    """Runs that were appended may have been saved with different attributes."""
    if column.name in ("Latency", "Connect", "bytes", "allThreads"):
        return column.has_nulls()
    return column.name not in ("timeStamp", "elapsed") and column.null_count() == len(column)
