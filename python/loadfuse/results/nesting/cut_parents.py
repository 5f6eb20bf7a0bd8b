"""Times the parent samples that were cut short. JMeter leaves their pauses in, even if told not to."""

import numpy as np
import polars as pl

from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.results.columns import SLACK_MS, Columns, taken, thread_keys
from loadfuse.results.nesting.spans import shares_its_name


class CutParents:
    """Holds them back until all their requests have been seen. Slices of rows come latest first."""

    def __init__(self) -> None:
        self._parents: Columns = {}
        self._found = np.zeros((0, 2), np.int64)  # of each: its requests, and the sum of their times

    def add(self, rows: Columns, is_cut: Bools, is_request: Bools) -> None:
        if is_cut.any():
            new = taken(rows, is_cut) | {"next_ms": _next_starts(rows, is_cut, is_request)}
            old = self._parents
            self._parents = {name: np.append(old.get(name, new[name][:0]), new[name]) for name in new}
            self._found = np.pad(self._found, ((0, len(new["flags"])), (0, 0)))
        if not self._parents or not is_request.any():
            return
        # Each result has its own clock offset, so a request's middle says best where it lies.
        middle = (rows["start_ms"] + rows["end_ms"]) / 2
        if not (may_hold := self._parents["start_ms"] <= middle[is_request].max()).any():
            return
        elapsed_ms = rows["elapsed_ms"].astype(np.int64)
        requests = pl.DataFrame({"thread": thread_keys(rows), "at": middle, "time": elapsed_ms})
        requests = requests.filter(is_request & (rows["thread"] != 0)).sort("at")
        ordinal = pl.int_range(1, pl.len() + 1).over("thread")
        running = requests.with_columns(pl.col("time").cum_sum().over("thread"), count=ordinal)
        parents = taken(self._parents, may_hold)
        # Its thread ended with it, so slack at that edge takes in no other request.
        self._found[may_hold] += _totals_at(running, parents, parents["end_ms"] + SLACK_MS + 0.25)
        self._found[may_hold] -= _totals_at(running, parents, parents["start_ms"] - 0.25)

    def timed(self) -> Columns:
        """Each with the sum of its requests' times. Where those were not saved, JMeter's figure stays."""
        if not self._parents:
            return {}
        requests, time_ms = self._found.T
        return self._parents | {"elapsed_ms": np.where(requests, time_ms, self._parents["elapsed_ms"])}

    def labels(self, start_ms: int, end_ms: int) -> dict[int, bool]:
        """Those cut in that time, and whether a thread then went on, so that its end was not the cause."""
        parents = pl.DataFrame({name: self._parents.get(name, []) for name in ("label", "end_ms", "next_ms")})
        went_on = pl.col("next_ms").is_between(start_ms, end_ms).any()
        if parents.is_empty():
            return {}
        return dict(
            parents.filter(pl.col("end_ms").is_between(start_ms, end_ms))
            .group_by("label")
            .agg(went_on)
            .iter_rows()
        )


def _next_starts(rows: Columns, is_cut: Bools, is_request: Bools) -> Ints:
    """For each cut parent, when its thread next began a request; 0 for never."""
    thread = thread_keys(rows)
    is_request = is_request & ~shares_its_name(rows, thread, is_request)
    starts = pl.DataFrame({"thread": thread, "at": rows["start_ms"]}).filter(is_request).sort("at")
    asked = pl.DataFrame(
        {"thread": thread[is_cut], "at": rows["end_ms"][is_cut] + SLACK_MS + 1}
    ).with_row_index()
    found = asked.sort("at").join_asof(
        starts.with_columns(next_ms="at"), on="at", by="thread", strategy="forward", check_sortedness=False
    )
    return found.sort("index")["next_ms"].fill_null(0).to_numpy()


def _totals_at(running: pl.DataFrame, parents: Columns, at_ms: Floats) -> Ints:
    """(parents, 2): how many requests each one's thread had made by then, and in what time."""
    asked = pl.DataFrame({"thread": thread_keys(parents), "at": at_ms}).with_row_index().sort("at")
    found = asked.join_asof(running, on="at", by="thread", check_sortedness=False)
    return found.sort("index").select("count", "time").fill_null(0).to_numpy()
