"""Makes timelines of the seconds that are final, and feeds them to series and analyses."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import ROWS, Aggregator, Operation
from loadfuse.evaluation.aggregates.groups import Groups
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import Selection, are_shown, failed_alone
from loadfuse.evaluation.aggregates.threads import ThreadCounts
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.pending import PendingSamples
from loadfuse.evaluation.rule_set import RuleSet
from loadfuse.model.batch import Batch, Floats, Ints
from loadfuse.model.dimensions import OUTSIDE_MAIN, TRANSACTION, Contexts
from loadfuse.model.events import Finding
from loadfuse.model.result import Anomaly
from loadfuse.model.timeline import WHOLE_TEST, Timeline
from loadfuse.rules.model import Feed, Scope

_SUMMED = ("count", "errors", "elapsed_ms", "latency_ms", "received_bytes")
_SUMS = [Aggregator(Operation.SUM, column) for column in _SUMMED]


class Timelines:
    def __init__(
        self, criteria: Criteria, contexts: Contexts, rules: RuleSet, missing: frozenset[str], *, live: bool
    ) -> None:
        self.engine_end_s: dict[int, int] = {}
        self.groups = Groups(contexts)
        self.latest: Timeline | None = None
        self._contexts = contexts
        self._rules = rules
        self._threads_known = "threads" not in missing
        self._analyses = list(criteria.analyses.start(contexts.labels.names, criteria.series, missing))
        by_name = {series.metric.name: series for series in criteria.series}
        on_series = [rule for rule in criteria.answerable if rule.metric.feed is Feed.SERIES]
        feeds = [(rule.metric.name, rule.scope) for rule in on_series]
        if self._analyses:
            feeds += [(name, Scope()) for name, each in by_name.items() if each.title or each.is_watched]
        self._series = {(name, scope): by_name[name] for name, scope in feeds}
        self._selections = {scope: Selection(contexts, scope) for _, scope in feeds if scope != Scope()}
        self._are_read = bool(live or self._analyses or feeds)
        self._unsettled = PendingSamples()

    def begin(self, start_ms: int) -> None:
        first_s = start_ms // 1000
        self.threads = ThreadCounts(
            self._contexts, first_s, self.engine_end_s, self.groups, known=self._threads_known
        )
        self._start_ms, self._tear_down_ms = start_ms, np.inf
        self._series = {feed: series.fresh() for feed, series in self._series.items()}
        for analysis in self._analyses if self.latest else ():
            analysis.restart()

    def add(self, batch: Batch | None) -> None:
        """Takes samples whose seconds are over, though more may yet come for those."""
        if batch:
            self._unsettled.add(batch)
            if (outside_main := self._contexts["flags"] & OUTSIDE_MAIN != 0).any():
                starts_ms = batch.start_ms[outside_main[batch.context] & (batch.start_ms > self._start_ms)]
                self._tear_down_ms = min(self._tear_down_ms, starts_ms.min() if len(starts_ms) else np.inf)

    def settle(self, start_s: int, until_s: int, fresh: SecondAggregates | None) -> list[Finding]:
        """`fresh` spares the work of summing up the same samples again."""
        batch, by_second = self._unsettled.take(until_s), fresh
        if not (batch and fresh and fresh.columns["end_ms"] is batch.end_ms and fresh.first_s >= start_s):
            batch = batch and replace(batch, end_ms=np.maximum(batch.end_ms, start_s * 1000))
            by_second = SecondAggregates.of(batch, self._contexts)
        threads = self.threads.settle(by_second, start_s, until_s)
        if not self._are_read:
            return []
        arrays = np.zeros((len(_SUMS) + 2, len(self._contexts.labels.names), until_s - start_s))
        if by_second:
            _spread_out(by_second, self._contexts, start_s, arrays)
        self.latest = timeline = Timeline(start_s, *(*arrays, *threads))
        for (name, scope), series in self._series.items():
            if scope in self._selections:
                values = series.values(timeline.pooled(self._selections[scope].labels))
            else:
                values = timeline.series[name] = series.values(timeline)
            if self._rules.reads((name, scope)):
                known = np.flatnonzero(np.isfinite(values) & (values != series.idle))
                self._feed((name, scope), WHOLE_TEST, start_s + known, {series.metric.column: values[known]})
        findings = [finding for analysis in self._analyses for finding in analysis.add(timeline)]
        for metric in filter(self._rules.reads, {finding.metric for finding in findings}):
            rows, at_ms = np.array([(each.row, each.at_ms) for each in findings if each.metric == metric]).T
            self._feed(metric, rows, at_ms // 1000 - 1, {metric: np.ones(len(rows))})
        return findings

    def sections(self) -> dict[str, Any]:
        return {field: value for analysis in self._analyses for field, value in analysis.section().items()}

    def ongoing(self) -> list[Anomaly]:
        return [anomaly for analysis in self._analyses for anomaly in analysis.ongoing()]

    def _feed(self, feed: Hashable, label: Ints | int, seconds: Ints, values: dict[str, Floats]) -> None:
        if len(seconds):
            outside_main = (seconds + 1) * 1000 > self._tear_down_ms
            keys, places = np.unique(2 * label + outside_main, return_inverse=True)
            tracks = self._contexts.tracks.ids({"label": keys // 2, "flags": keys % 2 * OUTSIDE_MAIN})[places]
            columns = {**values, "count": np.ones(len(seconds))}
            self._rules.absorb(feed, SecondAggregates(self._contexts, tracks, seconds, columns))


def _spread_out(by_second: SecondAggregates, contexts: Contexts, first_s: int, arrays: Floats) -> None:
    """Fills a timeline's (rows, seconds) arrays."""
    seconds, tracks = arrays.shape[-1], contexts.tracks
    shown = np.flatnonzero(are_shown(tracks)[by_second.track])
    columns = by_second.second[shown] - first_s
    places = tracks["label"][by_second.track[shown]] * seconds + columns
    is_request = tracks["flags"][by_second.track[shown]] & TRANSACTION == 0
    for array, values in zip(arrays, by_second.aggregates(_SUMS, shown).values(), strict=False):
        np.add.at(array.reshape(-1), places, values)
        array[WHOLE_TEST] = np.bincount(columns, values * is_request, seconds)
    if (alone := failed_alone(tracks)[by_second.track[shown]]).any():
        lone_failures = by_second.aggregates([ROWS], shown[alone])[ROWS]
        count, errors = arrays[:2, WHOLE_TEST]
        errors[:] = np.minimum(count, errors + np.bincount(columns[alone], lone_failures, seconds))
    for chosen, targets in ((shown, places), (shown[is_request], columns[is_request])):
        if len(chosen):
            filled, groups = by_second.merged(by_second.single_times(), chosen, targets)
            arrays[-2].put(filled, groups.percentile(90))
            arrays[-1].put(filled, groups.at(groups.bounds[1:] - 1))
