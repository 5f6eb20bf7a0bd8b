"""What each thread did in each stretch of the results."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from loadfuse.delivery.evidence import Trail
from loadfuse.delivery.planned import Phase, PlannedLoad
from loadfuse.model.batch import Ints
from loadfuse.model.dimensions import FAILED_ALONE, TRANSACTION
from loadfuse.results.runs.origins import OUTSIDE_MAIN_NAME
from loadfuse.results.survey import Survey

ORIGIN = ("file", "engine", "group", "number")
_COUNT_BITS = 20
THREADS_AT_END = (1 << _COUNT_BITS) - 1  # the bits of `last_threads` that hold the count
_MINOR = 2  # times as many requests make another group the main one
_SPAN = pl.min("first_ms"), pl.max("last_ms"), pl.sum("requests")
_TRAIL = *_SPAN, pl.max("last_start_ms"), pl.max("last_failure_ms")


def activity_of(survey: Survey, used: pl.DataFrame, starts_ms: Ints) -> pl.DataFrame:
    """A row for each thread and stretch: its `ORIGIN`, its trail, and the thread counts that it reported."""
    origins = used.select(ORIGIN).unique(maintain_order=True).with_row_index("origin")
    origin = used.join(origins, on=ORIGIN, maintain_order="left")["origin"].to_numpy()
    flags = used["flags"].to_numpy()
    is_request, can_fail = flags & TRANSACTION == 0, flags & (TRANSACTION | FAILED_ALONE) != TRANSACTION
    keys = "stretch", "origin", "thread"
    merged = *_TRAIL, pl.max("most_threads"), pl.min("last_threads")
    label = used["label"].rank("dense").to_numpy()
    # Only the search for runs needs labels.
    labels = [pl.col("labels").explode().unique()] if len(starts_ms) > 1 else []
    parts = []
    for part in range(survey.parts):
        rows = survey.read(part, part + 1, ("start_ms", "end_ms", "thread", "threads", "count", "errors"))
        own, end_ms = rows["used"], rows["end_ms"]
        columns = {
            "stretch": starts_ms.searchsorted(end_ms, "right") - 1,
            "origin": origin[own],
            "thread": rows["thread"].astype(np.int64),
            "labels": label[own],
            "first_ms": rows["start_ms"],
            "last_ms": end_ms * can_fail[own],
            "requests": rows["count"].astype(np.int64) * is_request[own],
            "last_start_ms": rows["start_ms"] * is_request[own],
            "last_failure_ms": end_ms * (can_fail[own] & (rows["errors"] > 0)),
            "most_threads": rows["threads"].astype(np.int64),
            # The latest row sorts first, and carries its count along.
            "last_threads": np.where(rows["threads"] > 0, (-end_ms << _COUNT_BITS) + rows["threads"], 0),
        }
        parts.append(pl.DataFrame(columns).group_by(keys).agg(*merged, *labels))
    return pl.concat(parts).group_by(keys).agg(*merged, *labels).join(origins, on="origin")


def threads_at_end(activity: pl.DataFrame) -> int:
    """That the latest row reported; 0 if none did."""
    return int(activity.select(pl.min("last_threads")).item() or 0) & THREADS_AT_END


def trails_of(activity: pl.DataFrame) -> dict[str, list[Trail]]:
    """By engine."""
    threads = (
        activity.group_by("engine", "group", "number", "thread").agg(_TRAIL).filter(pl.col("requests") > 0)
    )
    named = threads.with_columns(thread=pl.format("{} {}-", "group", "number")).sort("engine", "first_ms")
    fields = list(Trail.__annotations__)
    engines = named.partition_by("engine", as_dict=True)
    return {
        str(engine): [Trail(*row) for row in own.select(fields).iter_rows()]
        for (engine,), own in engines.items()
    }


def groups_of(activity: pl.DataFrame) -> pl.DataFrame:
    return activity.group_by("group", "number").agg(*_SPAN, threads=pl.col("thread").n_unique())


def outside_main(groups: pl.DataFrame, plan: PlannedLoad) -> Iterator[tuple[str, int]]:
    """The names and numbers of setUp and tearDown groups.

    Without a plan: each phase has a group 1, and runs alone. Which is the main one shows by name or by size.
    """
    rows = groups.filter(pl.col("number") > 0, pl.col("requests") > 0).to_dicts()
    unnamed = [row for row in rows if not OUTSIDE_MAIN_NAME.search(row["group"])]
    for row in rows:
        if planned := plan.group_of(row["group"], row["number"]):
            is_outside = planned.phase is not Phase.MAIN
        else:
            others = [other for other in unnamed if other is not row]
            firsts = [other for other in others if other["number"] == 1]
            is_before = all(row["last_ms"] <= other["first_ms"] for other in others if other in firsts)
            is_after = all(row["first_ms"] >= other["last_ms"] for other in others)
            is_minor = row["number"] == 1 and any(
                row["threads"] <= other["threads"] and _MINOR * row["requests"] < other["requests"]
                for other in firsts
            )
            is_outside = bool(firsts) and (is_before or is_after) and (is_minor or row not in unnamed)
        if is_outside:
            yield row["group"], row["number"]
