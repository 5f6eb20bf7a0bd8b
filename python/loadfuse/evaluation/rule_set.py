"""A run's rules, each with the aggregates that it is judged from."""

from collections.abc import Hashable
from dataclasses import dataclass

from loadfuse.evaluation.aggregates.aggregator import LATENCY, UNCODED
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.evaluation.aggregates.threads import ThreadCounts
from loadfuse.evaluation.aggregates.whole_run import RunAggregates
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.judges.equal_seconds import EqualSecondsJudge
from loadfuse.evaluation.judges.growth import GrowthJudge
from loadfuse.evaluation.judges.judge import Judge
from loadfuse.evaluation.judges.windows import WindowJudge
from loadfuse.evaluation.overdue import Unanswered
from loadfuse.evaluation.totals import Totals
from loadfuse.model.dimensions import NESTED
from loadfuse.model.result import Action
from loadfuse.model.timeline import Clock
from loadfuse.rules.autostop import AutoStopRule
from loadfuse.rules.model import Comparison, Feed, Rule, ScopeKind


@dataclass(frozen=True)
class RuleState:
    rule: Rule
    selection: Selection
    whole_run: RunAggregates
    judge: Judge | None  # of a rule over time
    lacking: str | None  # what this rule needs, and the run cannot tell


class RuleSet:
    """Rules read feeds: `Feed.SAMPLES`, `Feed.IN_FLIGHT`, a name of findings, or a series' name and scope."""

    def __init__(self, criteria: Criteria, totals: Totals, missing: frozenset[str]) -> None:
        self._hang_timeout_s = criteria.hang_timeout_s
        self._whole_runs: dict[Hashable, dict[int, RunAggregates]] = {Feed.SAMPLES: {0: totals.whole_run}}
        self._judges: dict[Hashable, list[Judge]] = {}
        self._has_begun = False
        self._stopped_for: RuleState | None = None
        self.states = [self._state(rule, totals, missing) for rule in criteria.answerable]

    def reads(self, feed: Hashable) -> bool:
        return feed in self._whole_runs

    def begin(self, start_ms: int, earlier_end_ms: int | None, threads: ThreadCounts) -> None:
        self._has_begun = True
        for whole_run in (each for by_warm_up in self._whole_runs.values() for each in by_warm_up.values()):
            whole_run.begin(start_ms, earlier_end_ms)
        for state in self.states:
            if state.judge:
                state.judge.begin(start_ms, threads)

    def absorb(self, feed: Hashable, by_second: SecondAggregates | None) -> None:
        if by_second:
            for judge in self._judges.get(feed, ()) if self._has_begun else ():
                judge.absorb(by_second)
            for whole_run in self._whole_runs.get(feed, {}).values():
                whole_run.absorb(by_second)

    def judge(self, clock: Clock, last_main_s: int, in_flight: Unanswered | None) -> None:
        for state in self.states:
            if state.judge:
                state.judge.judge(_due_s(state.rule, clock, last_main_s), clock.settled_s, in_flight)

    def first_stop(self) -> RuleState | None:
        """The stop rule that fired first, or the one that the test was stopped for."""
        fired = [
            (state.judge.breach.second, place)
            for place, state in enumerate(self.states)
            if state.rule.action is Action.STOP and state.judge and state.judge.breach
        ]
        return self._stopped_for or (self.states[min(fired)[1]] if fired else None)

    def halt(self) -> None:
        self._stopped_for = self.first_stop()

    def _state(self, rule: Rule, totals: Totals, missing: frozenset[str]) -> RuleState:
        metric, selection, judge = rule.metric, Selection.of_rule(totals.contexts, rule), None
        feeds: dict[Feed, Hashable] = {Feed.SERIES: (metric.name, rule.scope), Feed.FINDINGS: metric.name}
        feed = feeds.get(metric.feed, metric.feed)
        warm_up_s = 0 if rule.over_time else rule.warm_up_s
        whole_run = self._whole_runs.setdefault(feed, {}).setdefault(warm_up_s, RunAggregates(warm_up_s))
        needs = ["in_flight" if metric.feed is Feed.IN_FLIGHT else metric.column]
        if metric.codes:
            needs.append("code")
        if rule.scope.kind is not ScopeKind.WHOLE_TEST:
            needs.append("label")
            if metric.codes or metric.column == "latency_ms":  # to tell what its transactions cannot answer
                totals.whole_run.keep([UNCODED if metric.codes else LATENCY])
        lacking = next((need for need in needs if need in missing), None)
        if not rule.over_time:
            whole_run.keep_for(rule)
        elif not lacking:
            judge = _judge_of(rule, selection, self._hang_timeout_s)
            self._judges.setdefault(feed, []).append(judge)
        return RuleState(rule, selection, whole_run, judge, lacking)


def _judge_of(rule: Rule, selection: Selection, hang_timeout_s: int) -> Judge:
    if rule.comparison is Comparison.GROWTH:
        return GrowthJudge(rule, selection)
    kind = EqualSecondsJudge if isinstance(rule, AutoStopRule) and rule.equal_seconds else WindowJudge
    return kind(rule, selection, hang_timeout_s)


def _due_s(rule: Rule, clock: Clock, last_main_s: int) -> int:
    """How far the rule can be judged without being misled by samples that are still on their way."""
    if rule.below and rule.counts and rule.action is not Action.STOP:
        return min(clock.settled_s, last_main_s)  # tearDown and the silence after are no part of it
    if rule.below or rule.metric.feed not in (Feed.SAMPLES, Feed.IN_FLIGHT):
        return clock.settled_s
    return clock.ended_s if rule.skipped_flags & NESTED else clock.requests_s
