"""The one evaluator: samples in, time as an argument, a stop decision and a result out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from loadfuse.analysis.anomalies import Detector, DetectorSettings
from loadfuse.analysis.charts import ChartStore
from loadfuse.evaluation.aggregates.aggregator import LATENCY, UNCODED
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.tracks import Selection, Tracks
from loadfuse.evaluation.aggregates.whole_run import RunAggregates
from loadfuse.evaluation.judges.growth import GrowthJudge
from loadfuse.evaluation.judges.judge import Judge
from loadfuse.evaluation.judges.windows import WindowJudge
from loadfuse.evaluation.pending import PendingSamples
from loadfuse.evaluation.threads import ThreadCounts
from loadfuse.evaluation.timelines import timeline_of
from loadfuse.evaluation.totals import Totals
from loadfuse.model.batch import OUTSIDE_MAIN, TRANSACTION, Batch, Floats, Ints
from loadfuse.model.catalog import Catalog
from loadfuse.model.result import Anomaly, Result
from loadfuse.model.timeline import Timeline
from loadfuse.rules.model import Action, Comparison, Feed, Rule, ScopeKind, UnanswerableRule, code_matches
from loadfuse.series.functions import Function, FunctionMetric

MOST_LABELS = 5000
MOST_CODES = 1000
VALUES_PER_STEP = 500_000  # bounds the arrays of one step, however many seconds close at once


@dataclass(frozen=True)
class Criteria:
    """What a run is judged by."""

    rules: Sequence[Rule | UnanswerableRule] = ()
    functions: Mapping[str, Function] = field(default_factory=dict)
    detector: DetectorSettings | None = field(default_factory=DetectorSettings)
    baseline: Result | None = None
    baseline_name: str = ""
    allow_unjudged: bool = False
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Clock:
    """Three epoch seconds, each at or before the last. They differ only while samples are on their way."""

    ended_s: int  # earlier seconds are over
    requests_s: int  # ... and the requests inside their transactions have arrived
    settled_s: int  # ... and nothing more is expected for them, so that a low count can be believed


@dataclass(frozen=True)
class Watch:
    """A rule, and where its figure is kept: over time in a judge, and for the whole run in a ledger."""

    rule: Rule
    selection: Selection
    ledger: RunAggregates
    judge: Judge | None


def _feed_of(rule: Rule) -> Hashable:
    """Rules with equal feeds read the same rows."""
    if rule.metric.feed is Feed.FUNCTION:
        return rule.metric.name, rule.scope
    return rule.metric.name if rule.metric.feed is Feed.THREADS else rule.metric.feed


class Evaluator:
    """Call `begin` when the first request starts, `add` samples, and `advance` the clock."""

    def __init__(
        self,
        criteria: Criteria,
        *,
        live: bool = False,
        missing: frozenset[str] = frozenset(),
        charts: bool = False,
    ) -> None:
        self.criteria = criteria
        self.live = live
        self.missing = missing  # the Batch columns, and "in_flight", that the origin of the samples lacks
        rules = [rule for rule in criteria.rules if isinstance(rule, Rule)]
        self._scopes = list({rule.scope for rule in rules if rule.scope.kind is not ScopeKind.WHOLE_TEST})
        self._code_patterns = list({rule.metric.codes for rule in rules if rule.metric.codes})
        self.labels = Catalog(MOST_LABELS, "other labels", self._label_traits)
        self.codes = Catalog(MOST_CODES, "other codes", self._code_traits)
        self.tracks = Tracks(self.labels)
        self.totals = Totals(self.tracks, self.codes)
        self.engine_end_s: dict[int, int] = {}
        self.history = ChartStore(self.labels.names) if charts else None
        self.detector: Detector | None = None
        if criteria.detector:
            on_points = self.history.add_points if self.history else None
            self.detector = Detector(
                criteria.detector, self.labels.names, missing=missing, on_points=on_points
            )
        self.start_ms: int | None = None
        self.latest: Timeline | None = None
        self.notified: list[Anomaly] = []
        self._ledgers: dict[Hashable, dict[int, RunAggregates]] = {Feed.SAMPLES: {0: self.totals.ledger}}
        self._judges: dict[Hashable, list[Judge]] = {}
        self.watches = [self._watch(rule) for rule in rules]
        self._open, self._unsettled = PendingSamples(), PendingSamples()
        self._threads: ThreadCounts | None = None
        self._clock = Clock(0, 0, 0)
        self.last_sample_s = self._last_main_s = 0
        self._tear_down_ms = np.inf
        self._resumed_ms = 0
        self._halted = False
        self._blown_at_halt: Watch | None = None
        self.samples_after_stop = 0

    def begin(self, start_ms: int) -> None:
        """Starts the judging of a run. A file may hold several."""
        if self.start_ms is None:
            self.start_ms = start_ms
        elif self.detector:
            self.detector.restart()
        first_s = start_ms // 1000
        self._clock = Clock(first_s, first_s, first_s)
        self._threads = ThreadCounts(first_s, self.engine_end_s, known="threads" not in self.missing)
        self._functions = {
            _feed_of(rule): FunctionMetric(
                rule.metric.name,
                self.criteria.functions[rule.metric.name],
                Selection(self.tracks, rule.scope),
            )
            for rule in (watch.rule for watch in self.watches)
            if rule.metric.feed is Feed.FUNCTION
        }
        for watch in self.watches:
            watch.ledger.begin(start_ms)
            if watch.judge:
                watch.judge.begin(start_ms, self._threads)

    def add(self, batch: Batch) -> None:
        """Takes samples in any order. Label and code ids come from `labels` and `codes`."""
        if self._halted:
            after = batch.end_ms >= self._clock.ended_s * 1000
            self.samples_after_stop += self.totals.count_requests(batch[after])
            batch = batch[~after]
        if len(batch):
            last_ms = last_main_ms = int(batch.end_ms.max())
            if batch.flags.max() >= OUTSIDE_MAIN:
                last_main_ms = int(batch.end_ms[batch.flags & OUTSIDE_MAIN == 0].max(initial=0))
            self.last_sample_s = max(self.last_sample_s, last_ms // 1000)
            self._last_main_s = max(self._last_main_s, last_main_ms // 1000)
            self._open.add(batch)

    def excuse(self, start_s: int, until_s: int, *, idle: bool = False) -> None:
        """Keeps `<` stop rules from firing on these seconds, whose quiet is not the service's doing.

        `idle` says that no thread was running.
        """
        if self._threads:
            self._threads.excuse(start_s, until_s, idle=idle)

    def note_pause(self, start_ms: int, until_ms: int) -> None:
        """JMeter or the evaluator stood still, so neither that quiet nor that wait is the service's doing."""
        self.excuse(start_ms // 1000, until_ms // 1000 + 1)
        self._resumed_ms = until_ms

    def advance(self, clock: Clock | int, in_flight: Batch | None = None) -> None:
        """Closes the seconds before `clock`. `in_flight` holds unanswered requests, aged in `elapsed_ms`."""
        if isinstance(clock, int):
            clock = Clock(clock, clock, clock)
        if self._halted:
            clock = Clock(*[self._clock.ended_s] * 3)
        waiting = self._cells(in_flight)
        self._absorb(Feed.IN_FLIGHT, waiting)
        cursor_s = self._open.first_second(clock.ended_s)
        if self._threads:
            cursor_s = min(cursor_s, self._clock.ended_s)
        while True:
            cursor_s = min(clock.ended_s, cursor_s + self._longest_step_s())
            self._step(
                Clock(cursor_s, min(cursor_s, clock.requests_s), min(cursor_s, clock.settled_s)), waiting
            )
            if cursor_s == clock.ended_s:
                return

    def halt(self) -> None:
        """The test is being stopped: samples that end from now on are in no verdict."""
        self._halted, self._blown_at_halt = True, self.blown
        self.excuse(self._clock.settled_s, self._clock.ended_s)  # their samples may never all arrive
        if waiting := self._open.take():
            self.add(waiting)

    def end(self) -> None:
        """The run is over: closes every second up to its last sample."""
        self.excuse(self.last_sample_s, self.last_sample_s + 1)
        self.advance(max(self._clock.ended_s, self.last_sample_s + 1))

    @property
    def blown(self) -> Watch | None:
        """The stop rule that fired first, or the one that the test was stopped for."""
        if self._blown_at_halt:
            return self._blown_at_halt
        fired = [
            (watch.judge.breach.second, place)
            for place, watch in enumerate(self.watches)
            if watch.rule.action is Action.STOP and watch.judge and watch.judge.breach
        ]
        return self.watches[min(fired)[1]] if fired else None

    def lacks(self, rule: Rule) -> str | None:
        """What the origin of the samples would have to hold for this rule, and does not."""
        metric = rule.metric
        needs = ["in_flight" if metric.feed is Feed.IN_FLIGHT else metric.column]
        needs += ["code"] * bool(metric.codes) + ["label"] * (rule.scope.kind is not ScopeKind.WHOLE_TEST)
        return next((need for need in needs if need in self.missing), None)

    def _watch(self, rule: Rule) -> Watch:
        selection, judge = Selection.of_rule(self.tracks, rule), None
        warm_up_s = 0 if rule.over_time else rule.warm_up_s
        ledger = self._ledgers.setdefault(_feed_of(rule), {}).setdefault(warm_up_s, RunAggregates(warm_up_s))
        if rule.scope.kind is not ScopeKind.WHOLE_TEST:  # to tell what its transactions cannot answer
            self.totals.ledger.keep(
                [UNCODED] * bool(rule.metric.codes) + [LATENCY] * (rule.metric.column == "latency_ms")
            )
        if not rule.over_time:
            ledger.keep_for(rule)
        elif not self.lacks(rule):
            judge = (GrowthJudge if rule.comparison is Comparison.GROWTH else WindowJudge)(rule, selection)
            self._judges.setdefault(_feed_of(rule), []).append(judge)
        return Watch(rule, selection, ledger, judge)

    def _label_traits(self, label: str) -> Hashable:
        covering = tuple(scope for scope in self._scopes if scope.covers(label))
        return None if any(scope.kind is ScopeKind.LABEL for scope in covering) else covering

    def _code_traits(self, code: str) -> Hashable:
        return tuple(code_matches(code, patterns) for patterns in self._code_patterns)

    def _longest_step_s(self) -> int:
        return max(1, VALUES_PER_STEP // max(len(self.labels.names), len(self.tracks)))

    def _cells(self, batch: Batch | None) -> SecondAggregates | None:
        return SecondAggregates(batch, self.tracks.of(batch), self.codes) if batch else None

    def _absorb(self, feed: Hashable, cells: SecondAggregates | None) -> None:
        if cells:
            for judge in self._judges.get(feed, ()) if self._threads else ():
                judge.absorb(cells)
            for ledger in self._ledgers.get(feed, {}).values():
                ledger.absorb(cells)

    def _step(self, clock: Clock, in_flight: SecondAggregates | None) -> None:
        batch = self._open.take(clock.ended_s)
        cells = self._cells(batch)
        self._absorb(Feed.SAMPLES, cells)
        if cells:
            self.totals.absorb(cells)
            self._absorb_final_ages(cells.batch)
        if not self._threads:
            return
        if batch:
            self._unsettled.add(batch)
        if batch and self.start_ms and (self.tracks.flags & OUTSIDE_MAIN).any():
            starts_ms = batch.start_ms[(batch.flags & OUTSIDE_MAIN != 0) & (batch.start_ms > self.start_ms)]
            self._tear_down_ms = min(self._tear_down_ms, starts_ms.min() if len(starts_ms) else np.inf)
        settled_s = self._clock.settled_s
        while settled_s < clock.settled_s:
            start_s, settled_s = settled_s, min(clock.settled_s, settled_s + self._longest_step_s())
            self._settle(self._threads, start_s, settled_s, cells)
        self._clock = Clock(max(self._clock.ended_s, clock.ended_s), clock.requests_s, settled_s)
        for watch in self.watches:
            if watch.judge:
                watch.judge.judge(self._due_s(watch.rule), settled_s, in_flight)

    def _absorb_final_ages(self, batch: Batch) -> None:
        """Requests in flight are looked at once a second, so only an answer shows how old each one got."""
        if Feed.IN_FLIGHT in self._ledgers and "in_flight" not in self.missing:
            is_one_wait = (batch.flags & TRANSACTION == 0) & (batch.count == 1)
            ages_ms = batch.elapsed_ms * (is_one_wait & (batch.start_ms >= self._resumed_ms))
            self._absorb(Feed.IN_FLIGHT, self._cells(replace(batch, elapsed_ms=ages_ms)))

    def _due_s(self, rule: Rule) -> int:
        """How far the rule can be judged without being misled by samples that are still on their way."""
        clock = self._clock
        if rule.below and rule.counts and rule.action is not Action.STOP:
            return min(clock.settled_s, self._last_main_s)  # tearDown and the silence after are no part of it
        if rule.below or rule.metric.feed not in (Feed.SAMPLES, Feed.IN_FLIGHT):
            return clock.settled_s
        return clock.ended_s if rule.as_handed else clock.requests_s

    def _settle(
        self, threads: ThreadCounts, start_s: int, until_s: int, fresh: SecondAggregates | None
    ) -> None:
        """Turns seconds that are final into a timeline, and feeds the metrics that are made from it."""
        batch = self._unsettled.take(until_s)
        cells = fresh
        if not fresh or batch is not fresh.batch or fresh.first_s < start_s:
            cells = self._cells(batch and batch.no_earlier_than(start_s * 1000))
        total, per_engine = threads.settle(cells, start_s, until_s)
        self._absorb_series("active_threads", start_s, np.where(total, total, np.nan))
        self._absorb_series("threads_per_engine", start_s, per_engine)
        if not (self.live or self.detector or self.history or self._functions):
            return
        self.latest = timeline = timeline_of(cells, self.tracks, start_s, total)
        if self.history:
            self.history.add(timeline)
        if self.detector and (notified := self.detector.feed(timeline)):
            self.notified += [anomaly for _, anomaly in notified]
            seconds = np.array([anomaly.notified_ms // 1000 - 1 for _, anomaly in notified])
            self._absorb_derived(Feed.ANOMALIES, seconds, label=np.array([row for row, _ in notified]))
        for feed, function in self._functions.items():
            self._absorb_series(feed, start_s, function.values(timeline))

    def _absorb_series(self, feed: Hashable, start_s: int, values: Floats) -> None:
        """Feeds one value per second to the rules on a metric that is not made of samples."""
        if feed in self._ledgers:
            known = np.flatnonzero(np.isfinite(values))
            self._absorb_derived(feed, start_s + known, elapsed_ms=values[known], threads=values[known])

    def _absorb_derived(self, feed: Hashable, seconds: Ints, **columns: Ints | Floats) -> None:
        flags = np.where((seconds + 1) * 1000 > self._tear_down_ms, OUTSIDE_MAIN, 0)
        self._absorb(feed, self._cells(Batch.of(seconds * 1000, flags=flags, **columns)))
