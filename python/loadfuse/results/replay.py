"""Feeds saved results through the evaluator. Where they have two readings, a pass needs both."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from loadfuse.delivery.evidence import Tally
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.model.batch import Ints, first_whole_second
from loadfuse.model.dimensions import NESTED, OUTSIDE_MAIN, TRANSACTION
from loadfuse.model.result import Action, Outcome, Result, Status, Verdict
from loadfuse.results.options import ReadOptions
from loadfuse.results.readings import OtherReading, Readings, read_results
from loadfuse.results.runs.recording import Recording
from loadfuse.rules.model import Feed

DASHBOARD_PERCENTILE_ROWS = 20_000
READING_SHARE = 0.7  # of the time, for the progress bar


def replay(paths: Sequence[str | Path], criteria: Criteria, reading: ReadOptions) -> Result:
    rules = criteria.answerable
    needed = {rule.metric.column for rule in rules}
    needed |= {"nested" for rule in rules if rule.skipped_flags & NESTED}
    first_part = replace(reading, progress=lambda share: reading.progress(share * READING_SHARE))
    with read_results(paths, first_part, frozenset({"connect_ms", "nested"} - needed)) as readings:
        likeliest = _Judged(readings, readings.likeliest, criteria, reading)
        result = likeliest.result()
        for other in readings.others():
            if other.is_of_runs:
                result = _with_last_run(
                    result, likeliest, _Judged(readings, other.recording, criteria, reading), other
                )
            elif result.status is not Status.PASSED or not rules:
                break
            elif any(map(_is_breach, _verdicts(readings, other.recording, criteria, reading))):
                result = likeliest.result(other.doubt)
        return result


def _with_last_run(as_one: Result, whole: "_Judged", last_part: "_Judged", other: OtherReading) -> Result:
    """Weighs the results as one run against their last part as a run of its own."""
    last, is_likely = last_part.result(), other.recording.rows.runs.is_likely(other.recording.runs)
    if as_one.status is Status.PASSED and last.status is not Status.PASSED:
        # A part of a run always has fewer requests and labels than the whole.
        telling = [
            it for it in last.rules if not (it.operator.startswith("<") and it.measure.aggregate == "count")
        ]
        if last_part.has_doubts or any(map(_is_breach, telling)):
            return last if is_likely else whole.result(other.doubt)
    elif as_one.status is not Status.PASSED and last.status is Status.PASSED and is_likely:
        doubted = whole.result(other.doubt)
        return replace(doubted, status=Status.INCOMPLETE, stop=None) if doubted.problems else as_one
    return as_one


def _verdicts(
    readings: Readings, recording: Recording, criteria: Criteria, reading: ReadOptions
) -> list[Verdict]:
    rules = criteria.answerable
    if recording.spreads_stand_ins:  # their own labels' figures are exact as they are
        rules = [
            rule for rule in rules if rule.skipped_flags & TRANSACTION and rule.metric.feed is Feed.SAMPLES
        ]
    return _Judged(readings, recording, replace(criteria, rules=rules), reading).result().rules


def _is_breach(verdict: Verdict) -> bool:
    return verdict.outcome is Outcome.BREACHED and verdict.action is not Action.WARN


class _Judged:
    """One reading of the results, put through an evaluator."""

    def __init__(
        self, readings: Readings, recording: Recording, criteria: Criteria, reading: ReadOptions
    ) -> None:
        self._recording, self._reading = recording, reading
        self._contexts = criteria.contexts()
        self._evaluator = Evaluator(
            criteria, self._contexts, missing=frozenset({*readings.missing, "in_flight"})
        )
        judged = recording.contexts.filter(recording.is_judged)
        ids = np.zeros(len(recording.contexts), np.intp)
        ids[recording.is_judged.to_numpy()] = self._contexts.define(
            judged.to_dict(as_series=False), pool_namesakes=reading.count == "dashboard"
        )
        for engine, end_ms in judged.group_by("engine").agg(pl.max("last_end_ms")).iter_rows():
            self._evaluator.note_engine_end(engine, end_ms)
        tallies = [Tally(reading.plan, self._contexts) for _ in recording.runs if reading.plan.groups]
        for run, tally in zip_longest(recording.runs, tallies):
            if any(rule.below and rule.over_time for rule in criteria.answerable):
                self._note_groups(run)
            self._feed(run, ids, tally)
        self._account = readings.account(recording, tallies)
        self.has_doubts = bool(self._account.doubts)

    def result(self, doubt: str = "") -> Result:
        doubts = [f"the verdict depends on what the results cannot tell: {doubt}"] if doubt else []
        result = self._evaluator.snapshot(
            account=replace(self._account, doubts=self._account.doubts + doubts)
        )
        if self._reading.count == "dashboard" and result.total.count > DASHBOARD_PERCENTILE_ROWS:
            last = f"{DASHBOARD_PERCENTILE_ROWS:,}"
            result.notes.append(
                f"Percentiles cover every sample, where JMeter's dashboard keeps the last {last}."
            )
        return result

    def _note_groups(self, run: range) -> None:
        groups = self._evaluator.groups
        for _, name, first_ms, last_ms in self._recording.main_groups(run):
            if (planned := self._reading.plan.group_of(name)) and planned.schedule:
                groups.note_schedule(
                    name, planned.schedule, first_ms - round(1000 * planned.schedule.busy_s[0])
                )
            groups.note_running(name, first_whole_second(first_ms), last_ms // 1000)

    def _feed(self, run: range, ids: Ints, tally: Tally | None) -> None:
        evaluator, (start_ms, end_ms) = self._evaluator, self._recording.span_ms(run)
        has_begun = False
        for batch in self._recording.batches(run, ids):
            # Only now is it known that the last batch did not end the run, whose last second is partial.
            first_ms = int(batch.end_ms.min())
            if not has_begun and (self._contexts["flags"][batch.context] & OUTSIDE_MAIN == 0).any():
                has_begun = True
                evaluator.begin(self._contexts.first_request_ms(batch) or start_ms)
            evaluator.advance(first_ms // 1000)
            evaluator.add(batch)
            if tally:
                tally.add(batch)
            self._reading.progress(
                READING_SHARE + (1 - READING_SHARE) * (first_ms - start_ms) / max(1, end_ms - start_ms)
            )
        evaluator.end()
