"""Sums the rules and the totals up, for those outside the evaluator."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from loadfuse.analysis.baseline import measurement_name
from loadfuse.delivery.account import Account
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.judges.judge import Judge
from loadfuse.evaluation.rule_set import RuleSet
from loadfuse.evaluation.totals import Totals
from loadfuse.evaluation.verdicts import breach_verdict, measurements_of, verdict_of
from loadfuse.model.dimensions import MOST_LABELS
from loadfuse.model.events import Gauge, StopFired
from loadfuse.model.result import Action, Baseline, Figures, Outcome, Result, Status, Stop, Verdict
from loadfuse.rules.azure import DEFAULT_ERROR_PCT
from loadfuse.rules.model import PERCENTILE, Comparison, Rule
from loadfuse.wording import TO_ALLOW, amount, counted, quoted


def stop_fired(rules: RuleSet) -> StopFired | None:
    if not ((state := rules.first_stop()) and state.judge and (breach := state.judge.breach)):
        return None
    stop = Stop(state.rule.text, breach.end_ms, breach.value, breach_verdict(state.judge, breach).evidence)
    return StopFired(stop, state.rule.announcement(breach.value, breach.before, breach.after))


def summed_up(seen: Result, account: Account, criteria: Criteria, rules: RuleSet, totals: Totals) -> Result:
    """Adds the verdicts, figures and status to what was `seen` of the run."""
    states, baseline = iter(rules.states), criteria.baseline
    fired, labels = stop_fired(rules), totals.by_label()
    verdicts = [
        verdict_of(next(states), totals, baseline, is_final=not seen.running)
        if isinstance(rule, Rule)
        else Verdict(
            rule.text,
            Outcome.NOT_JUDGED,
            None,
            rule.reason,
            rule.action,
            is_gap=rule.action is not Action.WARN,
        )
        for rule in criteria.rules
    ]
    problems = list(seen.problems)
    total, notes = totals.whole_test(), account.notes
    if criteria.allow_unjudged:
        notes = [*notes, *(f"Allowed by allow_unjudged: {doubt}." for doubt in account.doubts)]
    elif doubts := [*account.doubts, *([] if seen.running else _gaps(verdicts, total))]:
        problems += [*doubts[:-1], f"{doubts[-1]} {TO_ALLOW}"]
    if not labels and not seen.running and not fired:
        problems.append("the test made no request")
    breakdowns: dict[str, Any] = totals.breakdowns()
    result = replace(
        seen,
        stop=fired.stop if fired else None,
        rules=verdicts,
        total=total,
        labels=labels,
        top_errors=totals.top_errors(),
        problems=problems,
        notes=[*criteria.notes, *notes, *_notes(totals)],
        baseline=Baseline(criteria.baseline_name, baseline.total, baseline.labels) if baseline else None,
        measurements={
            measurement_name(state.rule): measurements_of(state)
            for state in rules.states
            if state.rule.comparison is Comparison.CHANGE and not state.lacking
        },
        pooled_labels=totals.contexts.labels.pool_names,
        **breakdowns,
    )
    return replace(
        result, status=_status(result, fell_short=bool(account.doubts) and not criteria.allow_unjudged)
    )


def _gaps(verdicts: list[Verdict], total: Figures) -> list[str]:
    gaps = [f"{quoted(each.text)} could not be judged: {each.evidence}" for each in verdicts if each.is_gap]
    any_judged = any(each.outcome in (Outcome.PASSED, Outcome.BREACHED) for each in verdicts)
    if not gaps and not any_judged and (total.error_pct or 0) >= DEFAULT_ERROR_PCT:
        gaps.append(f"{amount(total.error_pct, '%')} of the requests failed, and no rule judged them")
    return gaps


def gauges(rules: RuleSet) -> list[Gauge]:
    judges = [state.judge for state in rules.states if state.judge]
    return sorted(map(_gauge, judges), key=lambda gauge: -gauge.alarm)


def _gauge(judge: Judge) -> Gauge:
    rule, held_s = judge.rule, judge.held_s
    if judge.breach:
        return Gauge(rule.text, "breached", 1)
    if held_s:
        alarm = min(0.99, held_s / rule.hold_s)
        return Gauge(rule.text, f"{min(held_s, rule.hold_s)} of {rule.hold_s} s", alarm)
    if judge.seconds_judged < rule.first_window_s:
        return Gauge(rule.text, f"window {100 * judge.seconds_judged // rule.window_s} % full")
    values = judge.latest[~np.isnan(judge.latest)]
    if not len(values) or rule.aggregate == PERCENTILE:
        return Gauge(rule.text, "within the limit" if len(values) else "waiting")
    return Gauge(rule.text, f"now {amount(float(values.min() if rule.below else values.max()), rule.unit)}")


def _status(result: Result, *, fell_short: bool) -> Status:
    if result.stop:
        return Status.STOPPED
    if result.running:
        return Status.INCOMPLETE
    # Where load is missing, that is the likelier reason for a rule to have no data.
    if any(rule.outcome is Outcome.BREACHED or not fell_short for rule in result.failures):
        return Status.FAILED
    return Status.INCOMPLETE if result.problems else Status.PASSED


def _notes(totals: Totals) -> Iterator[str]:
    if lone_failures := totals.lone_failures():
        failed = f"{counted(lone_failures, 'transaction')} failed while no request inside did"
        yield f"{failed}. Each counts as an error of the whole test."
    if counts := totals.unmeasured():
        yield (
            f"Left out {counted(sum(counts.values()), 'transaction')} in which JMeter timed no request, such "
            f"as {quoted(max(counts, key=counts.__getitem__))}: it is empty, or a plain one inside a parent "
            "sample."
        )
    if (labels := totals.contexts.labels).pools:
        yield (
            f"There were more than {MOST_LABELS:,} labels. The later ones "
            f"({', '.join(map(quoted, labels.first_pooled))} and so on) are pooled as "
            f"{quoted(labels.pool_names[0])}. Totals, and rules that name a label or use "
            "matching(...), are still exact."
        )
