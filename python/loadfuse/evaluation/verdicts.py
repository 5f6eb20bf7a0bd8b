"""How each rule came out, with its evidence in words."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from loadfuse.analysis.baseline import baseline_values, measurement_key, measurement_name
from loadfuse.evaluation.aggregates.aggregator import LATENCY, ROWS, SAMPLES, UNCODED
from loadfuse.evaluation.aggregates.selection import UNSELECTED, Selection
from loadfuse.evaluation.aggregates.statistic import Statistic
from loadfuse.evaluation.judges.growth import percent_change
from loadfuse.evaluation.judges.judge import Judge, Reading
from loadfuse.evaluation.rule_set import RuleState
from loadfuse.evaluation.totals import Totals
from loadfuse.model.dimensions import MOST_LABELS
from loadfuse.model.result import Action, Outcome, Result, Verdict
from loadfuse.rules.autostop import AutoStopRule
from loadfuse.rules.model import Comparison, Feed, Rule, ScopeKind
from loadfuse.wording import amount, counted, quoted

RISE_FROM_ZERO_PCT = 1e9

_PAST = {">": "above", ">=": "at or above", "<": "below", "<=": "at or below"}
_WITH_TRANSACTIONS = ", transactions too, as AutoStop counts"
_ALWAYS_PAUSED = "a rule with < pauses while the load is off or winds down, which left it no second to judge"
_LACKING = {
    "in_flight": "requests in flight are seen only in a live, local run",
    "label": "the results have no labels",
    "code": "the results have no response codes",
    "errors": "the results have no success column",
    "latency_ms": "the results have no latency",
    "connect_ms": "the results have no connect time",
    "received_bytes": "the results have no byte counts",
    "threads": "the results have no thread counts",
    "anomalies": "anomaly detection is off",
}


def verdict_of(state: RuleState, totals: Totals, baseline: Result | None, *, is_final: bool) -> Verdict:
    rule = state.rule
    if state.lacking == "in_flight":  # a stop rule on it guards against hangs, which are caught without it
        return _unjudged(rule, _LACKING[state.lacking])
    if state.lacking:
        return _unanswerable(rule, _LACKING[state.lacking])
    if state.judge and state.judge.breach:
        return breach_verdict(state.judge, state.judge.breach)

    in_scope = state.selection
    if rule.metric.feed is not Feed.SAMPLES:
        in_scope = Selection(totals.contexts, rule.scope)
    seen = totals.whole_run.pooled(np.minimum(in_scope.rows, 0), 1)
    if rule.metric.feed is Feed.IN_FLIGHT and not seen[SAMPLES][0]:  # none may ever have been answered
        seen = state.whole_run.pooled(np.minimum(state.selection.rows, 0), 1)
    reads_zero = rule.metric.name == "requests" and rule.scope.kind is not ScopeKind.EACH
    if not seen[SAMPLES][0] and (not reads_zero or rule.comparison is not Comparison.NONE):
        is_gap = rule.action is Action.STOP and bool(rule.scope.text)
        return replace(_verdict(rule, Outcome.NO_DATA, _no_data(rule, totals)), is_gap=is_gap)
    are_summed = rule.metric.feed is Feed.SAMPLES and seen[SAMPLES] != seen[ROWS]
    if are_summed and Statistic(rule).needs_single_samples:
        return _unanswerable(rule, f"the results sum several samples in a row, which leaves no {rule.figure}")

    transactions = totals.whole_run.pooled(np.where(in_scope.are_transactions, 0, UNSELECTED), 1)
    if rule.scope.text and 0 < seen[SAMPLES][0] == transactions[SAMPLES][0]:
        if rule.metric.codes and seen[UNCODED][0]:
            return _unanswerable(
                rule, "JMeter gives a failed transaction no response code; name its samplers"
            )
        if rule.metric.column == "latency_ms" and not seen[LATENCY][0]:
            return _unanswerable(rule, "JMeter gives a parent sample no latency; name its samplers")

    verdict = _never_breached(state.judge, is_final) if state.judge else _whole_run(state, totals, baseline)
    if not seen[SAMPLES][0]:
        is_gap = verdict.is_gap or (
            rule.action is Action.STOP and bool(rule.scope.text) and not verdict.fails
        )
        return replace(verdict, evidence=f"{verdict.evidence}; {_no_data(rule, totals)}", is_gap=is_gap)
    has_pool = not set(totals.contexts.labels.pools.values()).isdisjoint(in_scope.labels)
    if has_pool and rule.scope.kind is ScopeKind.EACH and verdict.outcome is Outcome.PASSED:
        return _unanswerable(rule, f"labels past the first {MOST_LABELS:,} could not be judged one by one")
    return verdict


def measurements_of(state: RuleState) -> dict[str, float]:
    """A whole-run rule's own figures, by `measurement_key`."""
    selection = state.selection
    values, samples = state.whole_run.values(state.rule, selection.rows, selection.size)
    measured = np.flatnonzero(np.isfinite(values) & (samples >= state.rule.min_samples))
    return {_baseline_key(selection, row): float(values[row]) for row in measured.tolist()}


def _baseline_key(selection: Selection, row: int) -> str:
    return measurement_key(selection.scope.kind, selection.label_name(row) or "")


def _verdict(rule: Rule, outcome: Outcome, evidence: str) -> Verdict:
    figure = rule.figure if rule.comparison is Comparison.NONE else f"{rule.comparison.value}({rule.figure})"
    label = rule.scope.text if rule.scope.kind is ScopeKind.LABEL else None
    terms = rule.action, figure, rule.operator, rule.limit, rule.unit
    return Verdict(rule.text, outcome, None, evidence, *terms, label, measure=rule.measure)


def _unjudged(rule: Rule, reason: str) -> Verdict:
    """The run gave it nothing to judge. A stop rule then had nothing to stop."""
    return replace(_verdict(rule, Outcome.NOT_JUDGED, reason), is_gap=rule.action is Action.FAIL)


def _unanswerable(rule: Rule, reason: str) -> Verdict:
    """It may have been breached unseen."""
    return replace(_unjudged(rule, reason), is_gap=rule.action is not Action.WARN and not rule.is_built_in)


def _no_data(rule: Rule, totals: Totals) -> str:
    if rule.scope.kind is ScopeKind.WHOLE_TEST:
        where = f"in the scope of {quoted(rule.text)}" if totals.span_ms() else "made; jmeter.log may say why"
        return f"no request was {where}"
    if any(map(rule.scope.covers, totals.contexts.labels.names[1:])):
        return f"{quoted(rule.scope.text)} was seen, but had no finished sample that this rule judges"
    labels = {name.lower()[:200]: name for name in totals.contexts.labels.names[1:]}
    nearest = get_close_matches(rule.scope.text.lower()[:200], labels, 3, cutoff=0)
    hint = f" (nearest: {', '.join(quoted(labels[name]) for name in nearest)})" if nearest else ""
    wanted = "is labelled" if rule.scope.kind is ScopeKind.LABEL else "has a label that matches"
    return f"no sample {wanted} {quoted(rule.scope.text)}{hint}"


def _observed(
    rule: Rule, selection: Selection, reading: Reading, breached: bool, when: str = "", held: str = ""
) -> Verdict:
    label = selection.label_name(reading.row)
    subject = f"{label or rule.scope} {rule.figure}".lstrip()
    if rule.comparison is Comparison.NONE:
        found = f"was {amount(reading.value, rule.unit)}"
    else:
        before, after = (amount(value, rule.figure_unit) for value in (reading.before, reading.after))
        found = f"went from {before} to {after}"
        if reading.before > 0:
            found += f" ({'+' if reading.value > 0 else ''}{amount(reading.value, '%')})"
    limit = amount(rule.limit, rule.unit)
    against = f"; the limit is {limit}"
    if breached or held:
        against = f"{',' if breached else '; it stayed'} {_PAST[rule.operator]} {limit}"
    basis = ""
    if reading.in_flight:
        basis = f" (by the age of {counted(reading.in_flight, 'request')} with no answer)"
    elif rule.metric.feed is Feed.SAMPLES:
        mixed = isinstance(rule, AutoStopRule) and selection.are_transactions.any()
        basis = f" ({counted(reading.samples, 'sample')}{_WITH_TRANSACTIONS if mixed else ''})"
    outcome = Outcome.BREACHED if breached else Outcome.PASSED
    verdict = _verdict(rule, outcome, f"{subject} {found}{when}{against}{held}{basis}")
    return replace(verdict, observed=reading.value, label=label)


def _window(rule: Rule) -> str:
    return f" over {rule.window_s} s" if rule.window_s else " so far" if rule.so_far else ""


def breach_verdict(judge: Judge, breach: Reading) -> Verdict:
    rule = judge.rule
    held = f" for {rule.hold_s} s" if rule.hold_s else ""
    verdict = _observed(rule, judge.selection, breach, True, _window(rule), held)
    return replace(verdict, at_ms=breach.end_ms, breaches=list(judge.spans))


def _never_breached(judge: Judge, is_final: bool) -> Verdict:
    rule, reading = judge.rule, judge.nearest()
    needed_s = rule.hold_s + max(rule.window_s, 1) - 1
    if is_final and (once := judge.short_run()):
        is_breached = judge.is_past(once)
        pace = " at its pace" if rule.below and rule.aggregate == "count" else ""
        return _observed(
            rule, judge.selection, once, is_breached, f"{pace} over a run too short for the rule"
        )
    if judge.held_s and judge.seconds_judged < needed_s:
        return _unjudged(rule, f"the run was past the limit when it ended, but shorter than {needed_s} s")
    if reading is None:
        window_s = max(rule.window_s, 1)
        if rule.comparison is Comparison.GROWTH:
            return _unjudged(rule, f"the run had no two windows of {window_s} s in a row to compare")
        if judge.seconds_judged < window_s:
            needed_s = window_s + rule.warm_up_s
            return _unjudged(rule, f"the run was shorter than the {needed_s} s that this rule needs")
        if judge.was_paused:
            return _unjudged(rule, _ALWAYS_PAUSED)
        if rule.metric.feed in (Feed.IN_FLIGHT, Feed.FINDINGS):
            return _nothing_seen(rule)
        return _unjudged(rule, f"no second had {counted(rule.min_samples, 'sample')} to judge")
    held = f" for only {judge.longest_s} of {rule.hold_s} s" if judge.longest_s else ""
    when = _window(rule) if rule.so_far else f"{_window(rule)} at worst"
    return _observed(rule, judge.selection, reading, False, when, held)


def _nothing_seen(rule: Rule) -> Verdict:
    what = "no request was caught in flight" if rule.metric.feed is Feed.IN_FLIGHT else "there was no anomaly"
    return replace(_verdict(rule, Outcome.PASSED, what), observed=0.0)


def _whole_run(state: RuleState, totals: Totals, baseline: Result | None) -> Verdict:
    rule, selection = state.rule, state.selection
    values, samples = state.whole_run.values(rule, selection.rows, selection.size)
    if rule.warm_up_s and not state.whole_run.began_before((totals.span_ms() or (0, 0))[1] // 1000 + 1):
        return _unjudged(rule, f"the run ended within its warm-up of {rule.warm_up_s} s")
    if not samples.any() and rule.metric.feed in (Feed.IN_FLIGHT, Feed.FINDINGS) and not rule.below:
        return _nothing_seen(rule)
    if not samples.any() and rule.warm_up_s and rule.metric.name != "requests":
        return _verdict(rule, Outcome.NO_DATA, f"{quoted(rule.text)} had no sample after its warm-up")
    after = before = values = values if rule.counts else np.where(samples >= rule.min_samples, values, np.nan)
    if rule.scope.kind is ScopeKind.EACH and rule.metric.feed is Feed.SAMPLES:
        # A name that was only ever seen in flight, such as "Pay ${__UUID}", is no label of the run.
        ever_seen = totals.whole_run.pooled(selection.rows, selection.size)[SAMPLES] > 0
        after = before = values = np.where(ever_seen, values, np.nan)
    if rule.comparison is Comparison.CHANGE:
        if not baseline:
            return _unjudged(rule, "there is no baseline")
        known = baseline_values(rule, baseline) or {}
        before = np.array([known.get(_baseline_key(selection, row), np.nan) for row in range(len(after))])
        if np.isnan(before).all():
            return _verdict(rule, Outcome.NO_DATA, f"the baseline has no sample for {measurement_name(rule)}")
        # From zero, any rise is without bound; JSON needs a finite number for it.
        values = np.where(before == 0, np.sign(after) * RISE_FROM_ZERO_PCT, percent_change(before, after))
    if np.isnan(values).all():
        too_few = f"had fewer than {counted(rule.min_samples, 'value')}"
        lack = "took no measurable time" if rule.metric.per_second else too_few
        return _unjudged(rule, f"the run {lack} for {rule.figure}")
    row = selection.worst_row(values, below=rule.below)
    value, old, new = (float(array[row]) for array in (values, before, after))
    reading = Reading(0, row, value, int(samples[row]), before=old, after=new)
    breaches = int(Statistic(rule).breaches(values).sum())
    others = f"; {counted(breaches - 1, 'other label')} too" if breaches > 1 else ""
    verdict = _observed(rule, selection, reading, breaches > 0)
    return replace(verdict, evidence=verdict.evidence + others)
