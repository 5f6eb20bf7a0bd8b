"""One reading of the results: the runs to judge, as batches, and what is known of their load."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from loadfuse.delivery.account import Account
from loadfuse.delivery.evidence import Evidence, Tally
from loadfuse.delivery.inferred import inferred_account
from loadfuse.model.batch import COLUMNS, Batch, Ints
from loadfuse.model.dimensions import FAILED_ALONE, OUTSIDE_MAIN, STAND_IN, TRANSACTION
from loadfuse.results.nesting.unsaved import unsaved_transactions
from loadfuse.results.options import ReadOptions
from loadfuse.results.runs.activity import activity_of, groups_of, outside_main, threads_at_end, trails_of
from loadfuse.results.runs.breaks import breaks_between, stretches
from loadfuse.results.runs.choice import Runs
from loadfuse.results.survey import Survey

_HELD = r"(\d+), number of failing samples : (\d+)"


class SettledRows:
    """Spooled rows whose nesting is settled. Passes over them are made only where something needs them."""

    def __init__(self, survey: Survey, names: pl.DataFrame, reading: ReadOptions) -> None:
        self.survey, self.plan = survey, reading.plan
        contexts, flags, last_end_ms = survey.used()
        self.used = used = names[contexts].with_columns(flags=flags, last_end_ms=last_end_ms)
        if reading.count == "requests" and (stands_in := unsaved_transactions(survey, used)).any():
            as_request = flags & ~(TRANSACTION | FAILED_ALONE) | STAND_IN
            self.used = used.with_columns(flags=np.where(stands_in, as_request, flags))
        self.stretches = stretches(survey.periods())
        is_whole = self.stretches.shape[1] == 1
        breaks = [] if is_whole else breaks_between(self.stretches, self.activity, self.plan)
        self.runs = Runs.of(self.stretches, breaks, None if is_whole else self.activity)

    @cached_property
    def activity(self) -> pl.DataFrame:
        return activity_of(self.survey, self.used, self.stretches[0])

    def activity_in(self, run: range) -> pl.DataFrame:
        return self.activity.filter(pl.col("stretch").is_between(run.start, run[-1]))


@dataclass(frozen=True)
class Recording:
    rows: SettledRows
    runs: list[range]  # of stretches
    spreads_stand_ins: bool = False  # each into the requests that its message counts

    @cached_property
    def contexts(self) -> pl.DataFrame:
        """A column for each dimension, and `last_end_ms`; in order of first appearance."""
        used = self.rows.used
        groups = used.select("group", "number").unique()
        if not self.rows.plan.groups and groups["number"].is_unique().all():
            return used
        outside = pl.lit(False)
        for name, number in outside_main(groups_of(self.rows.activity_in(self.runs[-1])), self.rows.plan):
            outside |= (pl.col("group") == name) & (pl.col("number") == number)
        return used.with_columns(pl.col("flags") | outside.cast(pl.Int64) * OUTSIDE_MAIN)

    @property
    def stand_ins(self) -> pl.DataFrame:
        return self.rows.used.filter(pl.col("flags") & STAND_IN != 0)

    @cached_property
    def is_judged(self) -> pl.Series:
        """Of each context: whether it can have rows in these runs."""
        if self.runs == [range(self.rows.stretches.shape[1])]:
            return pl.repeat(True, len(self.contexts), eager=True)
        found = np.zeros(len(self.contexts), bool)
        for run in self.runs:
            for batch in self.batches(run, np.arange(len(found))):
                found[batch.context] = True
        return pl.Series(found)

    def span_ms(self, run: range) -> tuple[int, int]:
        return int(self.rows.stretches[0, run.start]), int(self.rows.stretches[1, run[-1]])

    def batches(self, run: range, ids: Ints) -> Iterator[Batch]:
        """In time order, each holding whole seconds. `ids` has one for each of `contexts`."""
        start_ms, end_ms = self.span_ms(run)
        first, last = self.rows.survey.part_of(np.array([start_ms, end_ms])).tolist()
        names = [name for name in COLUMNS if name != "context"]
        for part in range(first, last + 1):
            columns = self.rows.survey.read(part, part + 1, names)
            batch = Batch(context=columns.pop("used"), **columns)
            if self.rows.stretches.shape[1] > len(run):
                batch = batch[(batch.end_ms >= start_ms) & (batch.end_ms <= end_ms)]
            if batch:
                batch = self._spread(batch) if self.spreads_stand_ins else batch
                yield replace(batch, context=ids.take(batch.context))

    def main_groups(self, run: range) -> Iterator[tuple[str, str, int, int]]:
        """The engine, name, first start and last end of each."""
        main = self.contexts.filter(pl.col("flags") & OUTSIDE_MAIN == 0, pl.col("number") > 0)
        threads = (
            self.rows.activity_in(run)
            .join(main, on=("group", "number"), how="semi")
            .filter(pl.col("requests") > 0)
        )
        spans = threads.group_by("engine", "group", "number").agg(pl.min("first_ms"), pl.max("last_ms"))
        return spans.drop("number").sort("first_ms").iter_rows()

    def account(self, run: range, tally: Tally, *, is_by_thread: bool) -> Account:
        """Of the load, as far as the plan tells what it was to be."""
        threads = self.rows.activity_in(run)
        is_by_thread &= threads_at_end(threads) <= len(threads)
        engines = tally.with_trails(trails_of(threads))
        return inferred_account(
            self.rows.plan, Evidence(engines, is_by_thread, not self.stand_ins.is_empty())
        )

    def _spread(self, batch: Batch) -> Batch:
        counts = self.contexts["message"].str.extract_groups(_HELD).struct.unnest()
        held, failed = counts.cast(pl.Int64).fill_null(0).to_numpy().T * (
            self.contexts["flags"].to_numpy() & STAND_IN != 0
        )
        count = np.maximum(batch.count, held[batch.context])
        return replace(batch, count=count, errors=np.clip(failed[batch.context], batch.errors, count))
