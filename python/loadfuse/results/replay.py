"""Feeds saved results through the evaluator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.model.dimensions import NESTED, TRANSACTION, UNMEASURED, Contexts
from loadfuse.model.result import Result
from loadfuse.results.options import OnProgress, ReadOptions
from loadfuse.results.recording import Recording, read_results
from loadfuse.rules.model import ScopeKind

DASHBOARD_PERCENTILE_ROWS = 20_000
READING_SHARE = 0.7  # of the time, for the progress bar

_UNSAVED_FAILURES = (
    "transactions tell of failed requests that the results do not hold, so rules on the whole test miss "
    "them. Save results with jmeter.save.saveservice.subresults=true, or name the transactions in the rules"
)


def replay(paths: Sequence[str | Path], criteria: Criteria, reading: ReadOptions) -> Result:
    rules = criteria.answerable
    needed = {rule.metric.column for rule in rules}
    needed |= {"nested" for rule in rules if rule.skipped_flags & NESTED}
    first_part = replace(reading, progress=lambda share: reading.progress(share * READING_SHARE))
    with read_results(paths, first_part, frozenset({"connect_ms", "nested"} - needed)) as recording:
        flags = recording.contexts["flags"].to_numpy()
        if transactions_stand_in := reading.count == "requests" and (flags & TRANSACTION).all():
            flags = np.where(flags & (NESTED | UNMEASURED), flags, 0)
        contexts = criteria.contexts()
        evaluator = Evaluator(criteria, contexts, missing=recording.missing | {"in_flight"})
        recording = replace(recording, contexts=recording.contexts.with_columns(flags=flags))
        _feed(evaluator, contexts, recording, reading.progress)
    notes, problems = list(recording.notes), []
    total = evaluator.total()
    is_gated = any(rule.scope.kind is ScopeKind.WHOLE_TEST for rule in rules) and not criteria.allow_unjudged
    if transactions_stand_in:
        notes.append("The results hold only transactions, so those count as the whole test's requests.")
    # One of slack, as a file may be cut off between a transaction and its samples.
    elif is_gated and recording.fewest_failed_requests > (total.errors or 0) + 1:
        problems.append(_UNSAVED_FAILURES)
    if reading.count == "dashboard" and total.count > DASHBOARD_PERCENTILE_ROWS:
        last = f"{DASHBOARD_PERCENTILE_ROWS:,}"
        notes.append(f"Percentiles cover every sample, where JMeter's dashboard keeps the last {last}.")
    return evaluator.snapshot(problems=problems, notes=notes)


def _feed(evaluator: Evaluator, contexts: Contexts, recording: Recording, progress: OnProgress) -> None:
    ids = contexts.define(recording.contexts.to_dict(as_series=False))
    engine_ends_ms = dict(recording.contexts.group_by("engine").agg(pl.max("last_end_ms")).iter_rows())
    for engine, end_ms in engine_ends_ms.items():
        evaluator.note_engine_end(engine, end_ms)
    for run in recording.runs:
        length_ms = max(1, max(engine_ends_ms.values()) - run.start_ms)
        for place, batch in enumerate(run.batches(ids)):
            if place == 0:
                evaluator.begin(contexts.first_request_ms(batch) or run.start_ms)
            # Only now is it known that the last batch did not end the run, whose last second is partial.
            first_ms = int(batch.end_ms.min())
            evaluator.advance(first_ms // 1000)
            evaluator.add(batch)
            progress(READING_SHARE + (1 - READING_SHARE) * (first_ms - run.start_ms) / length_ms)
        evaluator.end()
