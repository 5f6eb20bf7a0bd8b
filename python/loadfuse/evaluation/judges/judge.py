"""What the judges of rules over time share: aggregates along time, raw values, and findings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import UNSELECTED, Selection
from loadfuse.evaluation.aggregates.statistic import Statistic
from loadfuse.evaluation.aggregates.threads import ThreadCounts
from loadfuse.evaluation.aggregates.window_store import WindowStore
from loadfuse.evaluation.judges.lulls import Lulls
from loadfuse.evaluation.judges.raw_values import RawValues
from loadfuse.evaluation.overdue import Unanswered
from loadfuse.model.batch import Bools, Floats, Ints, first_whole_second
from loadfuse.rules.model import PERCENTILE, Feed, Rule, ScopeKind

MOST_SPANS = 500

_FIRST_SEEN = Aggregator(Operation.MIN, "second")

Second = TypeVar("Second", int, Ints)


@dataclass(frozen=True)
class Reading:
    """A rule's figure in one row at the end of one second."""

    second: int
    row: int
    value: float
    samples: int = 0
    in_flight: int = 0  # how many unanswered requests stood in for response times
    before: float = 0  # the two windows' own figures, under growth(...)
    after: float = 0

    @property
    def end_ms(self) -> int:
        return (self.second + 1) * 1000


def first_judged_second(rule: Rule, start_ms: int) -> int:
    """Rounds up where part of a second would mislead: in a warm-up, or as a low count."""
    if rule.warm_up_s or (rule.below and rule.counts):
        return first_whole_second(start_ms) + rule.warm_up_s
    return start_ms // 1000


class Judge(ABC):
    """Follows one rule through time. Samples may be absorbed in any order, ahead of or behind the clock."""

    _interpolates = True  # between the values on either side of a percentile

    def __init__(self, rule: Rule, selection: Selection) -> None:
        self.rule = rule
        self.selection = selection
        self.statistic = Statistic(rule)
        self.breach: Reading | None = None
        self.spans: list[tuple[int, int]] = []  # epoch ms
        self.held_s = 0  # how long the open streak of bad seconds is
        self.longest_s = 0
        self.latest: Floats = np.zeros(0)  # by row; of a percentile, only the side of the limit is exact
        self.seconds_judged = 0
        self.was_paused = False  # whether a figure was passed over for a lull that was to be expected
        # A label that is misspelt, or has yet to start, has no rate. Only its count of requests is truly 0.
        each, whole_test = (rule.scope.kind is kind for kind in (ScopeKind.EACH, ScopeKind.WHOLE_TEST))
        of_label = rule.counts and not whole_test and rule.metric.feed is Feed.SAMPLES
        self._awaits_label = of_label and (each or rule.metric.name != "requests")
        self._aggregators: list[Aggregator] = list(self.statistic.aggregators)

    def begin(self, start_ms: int, threads: ThreadCounts) -> None:
        """Starts on a run. Findings from earlier runs stay."""
        self._first_s = self._judged_until_s = self._late_from_s = first_judged_second(self.rule, start_ms)
        self._store = WindowStore(self._aggregators, self._slot(self._first_s))
        self._groups = threads.groups
        self._lulls = Lulls(self.rule, self.selection, threads, self._first_s) if self.rule.below else None
        self._first_seen_s: Floats = np.zeros(0)
        self._raw = RawValues(self.selection, self._first_s)

    def absorb(self, by_second: SecondAggregates) -> None:
        chosen, rows = self._choose(by_second)
        if not len(chosen):
            return
        seconds = by_second.second[chosen]
        self._store.reserve(self.selection.size, self._slot(by_second.last_s) + 1)
        places = self._store.places(rows, self._slot(seconds))
        for aggregator, values in by_second.aggregates(self.statistic.aggregators, chosen).items():
            self._store.add(aggregator, places, values)
        if self.rule.aggregate == PERCENTILE:
            self._raw.add(by_second.sorted(self.rule.metric.column))
        if by_second.first_s < self._judged_until_s:
            self._late_from_s = min(self._late_from_s, int(seconds.min()))

    @abstractmethod
    def judge(self, until_s: int, settled_s: int, in_flight: Unanswered | None) -> None:
        """Judges the seconds before `until_s`. `in_flight` is what was unanswered as the last one ended."""

    @abstractmethod
    def nearest(self) -> Reading | None:
        """What to show for a rule that was not breached. None if it could never be judged."""

    def short_run(self) -> Reading | None:
        """The figure of a run that was too short for the rule, as if it were one window."""
        return None

    def is_past(self, reading: Reading) -> bool:
        return bool(self.statistic.breaches(np.array(reading.value)))

    def _slot(self, seconds: Second) -> Second:
        """The place on the store's time axis."""
        return seconds

    def _choose(self, by_second: SecondAggregates) -> tuple[Ints, Ints]:
        """The groups in scope and past the warm-up, and their rows."""
        rows = self.selection.rows.take(by_second.track)
        wanted = rows != UNSELECTED
        if self._awaits_label:
            seen = _FIRST_SEEN.pooled(by_second.second[wanted], rows[wanted], self.selection.size)
            seen[: len(self._first_seen_s)] = np.minimum(seen[: len(self._first_seen_s)], self._first_seen_s)
            self._first_seen_s = seen
        if by_second.first_s < self._first_s:
            wanted &= by_second.second >= self._first_s
        chosen = wanted.nonzero()[0]
        return chosen, rows[chosen]

    def _has_started(self, seconds: Ints, window_s: int) -> Bools:
        """(rows, seconds): whether the label was running for the window that ends with each second."""
        rows = self.selection.size - len(self._first_seen_s)
        first_seen_s = np.append(self._first_seen_s, np.full(rows, np.inf))[:, None]
        return seconds >= first_seen_s + window_s * self.rule.below

    def _percentile(self, histogram: Histogram, size: int) -> Floats:
        found: Floats = histogram.percentiles([self.rule.percentile], size, interpolate=self._interpolates)[0]
        return found

    def _worst(self, values: Floats) -> tuple[int, int] | None:
        """The row and column that lie furthest in the bad direction, the earliest among equals."""
        badness = np.fmax(-values if self.rule.below else values, -np.inf).max(axis=0)
        column = int(badness.argmax())
        if badness[column] == -np.inf:
            return None
        return self.selection.worst_row(values[:, column], below=self.rule.below), column

    def _badness(self, value: float) -> float:
        return -value if self.rule.below else value

    def _mark(self, starts_s: Ints, ends_s: Ints) -> None:
        """Records breached spans, given in order of their ends."""
        starts_s = np.minimum.accumulate(starts_s[::-1])[::-1]
        firsts = np.append(0, np.flatnonzero(starts_s[1:] > ends_s[:-1]) + 1)[:MOST_SPANS]
        lasts = np.append(firsts[1:], len(ends_s)) - 1
        for start, end in (np.column_stack([starts_s[firsts], ends_s[lasts]]) * 1000).tolist():
            while self.spans and (start <= self.spans[-1][1] or len(self.spans) >= MOST_SPANS):
                earlier_start, earlier_end = self.spans.pop()
                start, end = min(start, earlier_start), max(end, earlier_end)
            self.spans.append((start, end))
