"""Finds the samplers whose sub-results a script has named, so that they look like requests."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.model.dimensions import NESTED, TRANSACTION
from loadfuse.results.columns import BLANK, FROM_XML, SLACK_MS, Columns
from loadfuse.results.nesting.spans import NUMBER, URL, shares_its_name

_ROWS_TO_TELL = 2000


@dataclass(frozen=True)
class Holders:
    """Labels."""

    sure: frozenset[str] = frozenset()
    possible: frozenset[str] = frozenset()


class HolderSearch:
    """JMeter writes a sub-result straight after its parent, so neighbouring rows tell."""

    def __init__(self) -> None:
        self._pairs: list[pl.DataFrame] = []
        self._rows: list[pl.DataFrame] = []

    def add(self, rows: Columns) -> None:
        start, end, thread, flags = (rows[name] for name in ("start_ms", "end_ms", "thread", "flags"))
        at = np.flatnonzero((thread[1:] == thread[:-1]) & (start[1:] >= start[:-1]) & (start[1:] <= end[:-1]))
        at = at[(flags[at] & (TRANSACTION | BLANK) != TRANSACTION) & (end[at + 1] <= end[at] + SLACK_MS)]
        is_inside = (start[at + 1] < end[at]) & (rows["received_bytes"][at] >= rows["received_bytes"][at + 1])
        is_inside &= flags[at + 1] & TRANSACTION == 0
        is_inside &= is_inside.any() and _tells_threads_apart(rows)
        is_nested = (flags[at] & TRANSACTION != 0) & (flags[at + 1] & NESTED != 0)
        if len(at := at[np.where(flags[at] & FROM_XML, is_nested, is_inside)]):
            facts = {
                "outer": rows["context"][at],
                "inner": rows["context"][at + 1],
                "is_blank": flags[at] & BLANK != 0,
                "fails_alone": rows["errors"][at] > rows["errors"][at + 1],
                "only_waits": rows["latency_ms"][at] == 0,
                "has_latency": rows["latency_ms"][at + 1] > 0,
            }
            self._pairs.append(pl.DataFrame(facts).group_by(*facts).len())
            self._rows.append(pl.Series("outer", rows["context"]).value_counts())

    def holders(self, contexts: pl.DataFrame, plan: PlannedLoad) -> Holders:
        if not self._pairs:
            return Holders()
        pairs, rows = pl.concat(self._pairs), pl.concat(self._rows)
        outer, inner = (contexts[pairs[side]] for side in ("outer", "inner"))
        pairs = pairs.with_columns(label=outer["label"], held=inner["label"])
        label, held = pl.col("label"), pl.col("held")
        transactions = [*contexts.filter(pl.col("message") != "")["label"], *plan.parent_samples]
        is_named_by_jmeter = (
            held.str.contains(URL) | label.str.contains(NUMBER) | held.str.starts_with(label + "-")
        )
        are_both_samplers = label.is_in(list(plan.samplers)) & held.is_in(list(plan.samplers))
        pairs = pairs.filter(~is_named_by_jmeter, ~label.is_in(transactions), ~are_both_samplers)
        found = pairs.group_by("label").agg(
            pl.sum("len"),
            pl.all("is_blank", "only_waits"),
            pl.any("fails_alone"),
            holds_requests=pl.any("has_latency"),
        )
        totals = rows.group_by(label=contexts["label"][rows["outer"]]).agg(pl.sum("count"))
        sure, possible = set(), set()
        for each in found.join(totals, on="label").iter_rows(named=True):
            is_usual = 2 * each["len"] >= each["count"]
            if each["is_blank"]:  # and so perhaps a parent sample that was cut short
                is_sure, is_possible = not each["holds_requests"], each["fails_alone"]
            else:  # such as a Parallel Controller's sample, if it only waits for requests
                is_sure, is_possible = is_usual and each["only_waits"] and each["holds_requests"], is_usual
            if is_sure or each["label"] in plan.samplers:
                sure.add(each["label"])
            elif is_possible:
                possible.add(each["label"])
        return Holders(frozenset(sure), frozenset(possible))


def _tells_threads_apart(rows: Columns) -> bool:
    """Rows also lie inside one another where threads share a name, or stamps are rounded to the second."""
    first = {name: values[:_ROWS_TO_TELL] for name, values in rows.items()}
    thread, requests = first["thread"], first["flags"] & (TRANSACTION | BLANK) == 0
    has_one_name = (
        len(thread) > _ROWS_TO_TELL // 100 and (thread == thread[0]).all() and first["threads"].max() > 1
    )
    is_shared = has_one_name or shares_its_name(first, thread, requests).any()
    return bool((first["start_ms"] % 1000).any()) and not is_shared
