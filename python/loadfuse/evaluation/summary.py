"""Sums an evaluator's state up as a `Result`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loadfuse.analysis.anomalies import incidents
from loadfuse.analysis.baseline import measurement_name
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.evaluation.verdicts import measurements_of, verdict_of
from loadfuse.model.result import Baseline, Outcome, Result, Status, Stop, Verdict
from loadfuse.rules.model import Action, Comparison, Rule
from loadfuse.wording import counted, quoted


def stop_of(evaluator: Evaluator) -> Stop | None:
    if not (watch := evaluator.blown):
        return None
    verdict = verdict_of(watch, evaluator)
    assert verdict.at_ms is not None
    assert verdict.observed is not None
    return Stop(verdict.text, verdict.at_ms, verdict.observed, verdict.evidence)


def result_of(
    evaluator: Evaluator, *, problems: Sequence[str] = (), notes: Sequence[str] = (), running: bool = False
) -> Result:
    """`problems` are reasons, known to the caller, why not every sample was judged."""
    criteria, totals = evaluator.criteria, evaluator.totals
    watches = iter(evaluator.watches)
    verdicts = [
        verdict_of(next(watches), evaluator)
        if isinstance(rule, Rule)
        else Verdict(rule.text, Outcome.NOT_JUDGED, evidence=rule.reason, action=rule.action)
        for rule in criteria.rules
    ]
    errors_known = "errors" not in evaluator.missing
    labels = totals.by_label(errors_known=errors_known)
    problems = list(problems)
    if not labels and not running and not evaluator.blown:
        problems.append("the test made no request")
    if not criteria.allow_unjudged and not running:
        problems += [
            f"{quoted(verdict.text)} could not be judged: {verdict.evidence} (--allow-unjudged lets "
            "such a run pass)"
            for verdict in verdicts
            if verdict.action is Action.FAIL and verdict.outcome is Outcome.NOT_JUDGED
        ]
    anomalies = evaluator.detector.anomalies() if evaluator.detector else []
    start_ms, end_ms = totals.span_ms() or (evaluator.start_ms, evaluator.start_ms)
    baseline = criteria.baseline
    result = Result(
        status=Status.INCOMPLETE,
        stop=stop_of(evaluator),
        rules=verdicts,
        total=totals.whole_test(errors_known=errors_known),
        labels=labels,
        anomalies=anomalies,
        incidents=incidents(anomalies),
        engines=totals.by_engine(errors_known=errors_known),
        top_errors=totals.top_errors(),
        start_ms=start_ms,
        end_ms=end_ms,
        live=evaluator.live,
        running=running,
        samples_after_stop=evaluator.samples_after_stop,
        problems=problems,
        notes=[*criteria.notes, *notes, *_unmeasured_notes(evaluator), *_pooling_notes(evaluator)],
        baseline=Baseline(criteria.baseline_name, baseline.total, baseline.labels) if baseline else None,
        measurements={
            measurement_name(watch.rule): measurements_of(watch)
            for watch in evaluator.watches
            if watch.rule.comparison is Comparison.CHANGE and not evaluator.lacks(watch.rule)
        },
        charts=evaluator.history.charts() if evaluator.history else None,
    )
    return replace(result, status=_status(result))


def _status(result: Result) -> Status:
    if result.stop:
        return Status.STOPPED
    if result.running:
        return Status.INCOMPLETE
    if result.failures:
        return Status.FAILED
    return Status.INCOMPLETE if result.problems else Status.PASSED


def _unmeasured_notes(evaluator: Evaluator) -> list[str]:
    if not (counts := evaluator.totals.unmeasured()):
        return []
    return [
        f"Left out {counted(sum(counts.values()), 'transaction')} in which JMeter timed no request, such as "
        f"{quoted(max(counts, key=counts.__getitem__))}: it is empty, or a plain one inside a parent sample."
    ]


def _pooling_notes(evaluator: Evaluator) -> list[str]:
    labels = evaluator.labels
    if not labels.pools:
        return []
    return [
        f"There were more than {labels.limit:,} labels. The later ones "
        f"({', '.join(map(quoted, labels.first_pooled))} "
        f"and so on) are pooled as {quoted(labels.names[min(labels.pools)])}. Totals, and rules that "
        "name a label or "
        "use matching(...), are still exact."
    ]
