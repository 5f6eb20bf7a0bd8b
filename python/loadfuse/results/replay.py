"""Feeds saved results through the evaluator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from loadfuse.evaluation.evaluator import Criteria, Evaluator
from loadfuse.evaluation.summary import result_of
from loadfuse.model.batch import NESTED, UNMEASURED
from loadfuse.model.result import Result
from loadfuse.results.recording import Recording, read_results
from loadfuse.rules.model import Rule, ScopeKind

DASHBOARD_PERCENTILE_ROWS = 20_000
READING_SHARE = 0.7  # of the time, for the progress bar

_UNSAVED_FAILURES = (
    "transactions tell of failed requests that the results do not hold, so rules on the whole "
    "test miss them. "
    "Save results with jmeter.save.saveservice.subresults=true, or name the transactions in the rules"
)

Timestamps = Literal["start", "end"]
Counting = Literal["requests", "dashboard"]


def replay(
    paths: Sequence[str | Path],
    criteria: Criteria,
    *,
    timestamps: Timestamps = "start",
    count: Counting = "requests",
    charts: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Result:
    rules = [rule for rule in criteria.rules if isinstance(rule, Rule)]
    needed = {rule.metric.column for rule in rules} | {"nested" for rule in rules if rule.as_handed}
    with read_results(
        paths,
        timestamps=timestamps,
        dashboard=count == "dashboard",
        unneeded=frozenset({"connect_ms", "nested"} - needed),
        progress=lambda share: progress(share * READING_SHARE),
    ) as recording:
        evaluator = Evaluator(criteria, missing=recording.missing | {"in_flight"}, charts=charts)
        transactions_stand_in = count == "requests" and not recording.has_requests
        _feed(evaluator, recording, transactions_stand_in, progress)
    notes, problems = list(recording.notes), []
    total = evaluator.totals.whole_test(errors_known=True)
    if transactions_stand_in:
        notes.append("The results hold only transactions, so those count as the whole test's requests.")
    # One of slack, as a file may be cut off between a transaction and its samples.
    elif recording.fewest_failed_requests > (total.errors or 0) + 1 and not criteria.allow_unjudged:
        problems += [_UNSAVED_FAILURES] * any(rule.scope.kind is ScopeKind.WHOLE_TEST for rule in rules)
    if count == "dashboard" and total.count > DASHBOARD_PERCENTILE_ROWS:
        notes.append(
            "Percentiles cover every sample, where JMeter's dashboard keeps the "
            f"last {DASHBOARD_PERCENTILE_ROWS:,}."
        )
    return result_of(evaluator, problems=problems, notes=notes)


def _feed(
    evaluator: Evaluator, recording: Recording, transactions_stand_in: bool, progress: Callable[[float], None]
) -> None:
    label_ids, code_ids = evaluator.labels.ids(recording.labels), evaluator.codes.ids(recording.codes)
    evaluator.engine_end_s.update(enumerate(end_ms // 1000 for end_ms in recording.engine_end_ms))
    if len(recording.engines) > 1:
        evaluator.totals.engines = recording.engines
    for run in recording.runs():
        length_ms = max(1, max(recording.engine_end_ms) - run.start_ms)
        for place, batch in enumerate(run.batches()):
            batch = replace(batch, label=label_ids.take(batch.label), code=code_ids.take(batch.code))
            if transactions_stand_in:
                batch = replace(batch, flags=np.where(batch.flags & (NESTED | UNMEASURED), batch.flags, 0))
            if place == 0:
                evaluator.begin(batch.first_request_ms() or run.start_ms)
            # Only now is it known that the last batch did not end the run, whose last second is partial.
            first_ms = int(batch.end_ms.min())
            evaluator.advance(first_ms // 1000)
            evaluator.add(batch)
            progress(READING_SHARE + (1 - READING_SHARE) * (first_ms - run.start_ms) / length_ms)
        evaluator.end()
