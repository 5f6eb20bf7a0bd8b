"""Finds the transactions whose requests were not saved, as under `subresults=false`."""

import numpy as np
import polars as pl

from loadfuse.model.batch import Bools
from loadfuse.model.dimensions import NESTED, TRANSACTION, UNMEASURED
from loadfuse.results.survey import Survey

_ROWS_A_LABEL = 25


def unsaved_transactions(survey: Survey, used: pl.DataFrame) -> Bools:
    """Which of `used` they are. It is a matter of settings, so a label's last few rows on an engine tell."""
    used = used.with_columns(label=pl.concat_str("file", "engine", "label", separator="\0"))
    flags = pl.col("flags")
    used = used.with_row_index("used").with_columns(
        thread_key=pl.col("engine").hash().reinterpret(signed=True)
    )
    timed = used.filter(flags & (TRANSACTION | UNMEASURED | NESTED) == TRANSACTION)
    last_ms = timed.group_by("label").agg(pl.max("last_end_ms"))
    last_ms = last_ms.with_columns(part=survey.part_of(last_ms["last_end_ms"].to_numpy()))
    labels: list[str] = []
    for (part,), due in last_ms.group_by("part"):
        columns = survey.read(
            max(0, part - 1), part + 1, ("start_ms", "end_ms", "elapsed_ms", "errors", "thread")
        )
        own = columns["used"]
        is_due = np.isin(np.arange(len(used)), timed.join(due, on="label")["used"])[own]
        columns["thread"] = columns["thread"] ^ used["thread_key"].to_numpy()[own]
        rows = pl.DataFrame(columns)
        suspects = rows.filter(is_due).with_columns(label=used["label"][own[is_due]])
        # One in which nothing ran is a success that took no time, apart from its pauses.
        suspects = suspects.filter((pl.col("elapsed_ms") > 0) | (pl.col("errors") > 0))
        suspects = suspects.sort("end_ms").group_by("label").tail(_ROWS_A_LABEL)
        requests = rows.filter((used["flags"].to_numpy() & TRANSACTION == 0)[own])
        requests = requests.filter(pl.col("end_ms") >= (suspects["start_ms"].min() or 0))
        labels += _holding_nothing(suspects, requests)
    return np.isin(np.arange(len(used)), timed.filter(pl.col("label").is_in(labels))["used"])


def _holding_nothing(transactions: pl.DataFrame, requests: pl.DataFrame) -> list[str]:
    start, end, label = pl.col("start_ms"), pl.col("end_ms"), pl.col("label")
    # Each result has its own clock offset, so a request's middle says best where it lies.
    middles = requests.select("thread", middle=(start + end) / 2).sort("middle")
    asked = transactions.with_columns(since=start.cast(pl.Float64)).sort("since")
    pairs = asked.join_asof(
        middles, left_on="since", right_on="middle", by="thread", strategy="forward", check_sortedness=False
    )
    pairs = pairs.with_columns(is_hollow=(pl.col("middle") > end).fill_null(True))
    hollow = pairs.filter(pl.col("is_hollow").mean().over(label) > 0.5)
    # Of a plain transaction around parent samples, those stand in. JMeter writes the inner one first.
    hollow = hollow.sort(start, -end, -pl.col("used").cast(pl.Int64))
    holds_next = ((end.shift(-1) <= end) & (start.shift(-1) < end) & (label.shift(-1) != label)).over(
        "thread"
    )
    holds = hollow.with_columns(holds=holds_next.fill_null(False)).group_by(label).agg(pl.any("holds"))
    return holds.filter(~pl.col("holds"))["label"].to_list()
