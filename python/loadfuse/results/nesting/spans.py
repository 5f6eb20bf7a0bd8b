"""How the time spans of a thread's rows lie to one another."""

import numpy as np
import polars as pl

from loadfuse.model.batch import Bools, Ints
from loadfuse.results.columns import SLACK_MS, Columns

# The names that JMeter gives sub-results
NUMBER = r"-(?:0|[1-9][0-9]*)$"
URL = r"^(?:https?|file):/"


class Spans:
    """The time spans of some rows, by key, to look up whether one of them surrounds another row."""

    def __init__(self, rows: Columns, key: Ints, among: Bools) -> None:
        self._start, self._end, self._key = rows["start_ms"], rows["end_ms"], key
        spans = pl.DataFrame({"key": key[among], "start": self._start[among], "end": self._end[among]})
        self._spans = spans.sort("start").with_columns(pl.col("end").cum_max().over("key"))

    def around(self, among: Bools, key: Ints | None = None, slack_ms: int = 0) -> Bools:
        return self._cover(among, key, self._start[among] + slack_ms, self._end[among] - slack_ms)

    def overlapping(self, among: Bools, key: Ints | None = None) -> Bools:
        """Around the row, give or take the slack, and not merely touching it."""
        start, end = self._start[among], self._end[among]
        inner_start, inner_end = np.minimum(start + SLACK_MS, end - 1), np.maximum(end - SLACK_MS, start + 1)
        return self._cover(among, key, inner_start, inner_end)

    def _cover(self, among: Bools, key: Ints | None, start: Ints, end: Ints) -> Bools:
        keys = (self._key if key is None else key)[among]
        asked = pl.DataFrame({"row": np.flatnonzero(among), "key": keys, "start": start, "until": end})
        answers = asked.sort("start").join_asof(self._spans, on="start", by="key", check_sortedness=False)
        covered = np.zeros(len(among), bool)
        covered[answers.filter(pl.col("end") >= pl.col("until"))["row"].to_numpy()] = True
        return covered


def reach_of(thread: Ints, order: list[Ints | Bools], end: Ints, among: Bools) -> Ints:
    """For each row, the latest end of its thread's rows that sort before it; far in the past if none does."""
    keys = {f"key {index}": key[among] for index, key in enumerate(order)}
    frame = pl.DataFrame({"row": np.flatnonzero(among), "thread": thread[among], "end": end[among], **keys})
    frame = frame.sort(*keys).select("row", pl.col("end").cum_max().shift(fill_value=-1).over("thread"))
    reach = np.full(len(end), -1, np.int64)
    reach[frame["row"].to_numpy()] = frame["end"].to_numpy()
    return reach


def is_within(rows: Columns, reach: Ints) -> Bools:
    start, end = rows["start_ms"], rows["end_ms"]
    return (start < reach) & (end <= reach + SLACK_MS * (start + SLACK_MS < reach))


def shares_its_name(rows: Columns, thread: Ints, among: Bools) -> Bools:
    """One thread's requests never straddle each other. Where they do, several threads have the name."""
    start, end = rows["start_ms"], rows["end_ms"]
    reach = reach_of(thread, [start, -end], end, among)
    straddles = among & (start + SLACK_MS < reach) & (reach + SLACK_MS < end)
    shared: Bools = np.isin(thread, thread[straddles]) | (rows["thread"] == 0)
    return shared
