"""What the judges of rules over time share: tallies along time, kept values, and findings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from loadfuse.evaluation.batch import Bools, Floats, Ints, first_whole_second
from loadfuse.evaluation.cells import Cells
from loadfuse.evaluation.grid import Grid
from loadfuse.evaluation.kept import KeptValues
from loadfuse.evaluation.percentiles import Histogram
from loadfuse.evaluation.statistic import Statistic
from loadfuse.evaluation.tally import Kind, Tally
from loadfuse.evaluation.threads import ThreadCounts
from loadfuse.evaluation.tracks import UNSELECTED, Selection
from loadfuse.rules.model import PERCENTILE, Action, Feed, Rule, ScopeKind

MOST_SPANS = 500

_FIRST_SEEN = Tally(Kind.MIN, "second")

Seconds = TypeVar("Seconds", int, Ints)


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


def first_judged_second(rule: Rule, start_ms: int) -> int:
    """Rounds up where part of a second would mislead: in a warm-up, or as a low count."""
    if rule.warm_up_s or (rule.below and rule.counts):
        return first_whole_second(start_ms) + rule.warm_up_s
    return start_ms // 1000


class Judge(ABC):
    """Follows one rule through time. Samples may be absorbed in any order, ahead of or behind the clock."""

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
        self._tallies: list[Tally] = list(self.statistic.tallies)

    def begin(self, start_ms: int, threads: ThreadCounts) -> None:
        """Starts on a run. Findings from earlier runs stay."""
        self._first_s = self._judged_until_s = self._late_from_s = first_judged_second(self.rule, start_ms)
        self._grid = Grid(self._tallies, self._slot(self._first_s))
        self._threads = threads if self.rule.below and self.rule.action is Action.STOP else None
        self._first_seen_s: Floats = np.zeros(0)
        self._kept = KeptValues(self.selection, self._first_s)

    def absorb(self, cells: Cells) -> None:
        chosen, rows = self._choose(cells)
        if not len(chosen):
            return
        seconds = cells.second[chosen]
        self._grid.reserve(self.selection.size, self._slot(cells.last_s) + 1)
        places = self._grid.places(rows, self._slot(seconds))
        for tally, values in cells.tallies(self.statistic.tallies, chosen).items():
            self._grid.add(tally, places, values)
        if self.rule.aggregate == PERCENTILE:
            self._kept.add(cells.sorted(self.rule.metric.column))
        if cells.first_s < self._judged_until_s:
            self._late_from_s = min(self._late_from_s, int(seconds.min()))

    @abstractmethod
    def judge(self, until_s: int, settled_s: int, in_flight: Cells | None) -> None:
        """Judges the seconds before `until_s`. `in_flight` is what was unanswered as the last one ended."""

    @abstractmethod
    def nearest(self) -> Reading | None:
        """What to show for a rule that was not breached. None if it could never be judged."""

    def _slot(self, seconds: Seconds) -> Seconds:
        """The place on the grid's time axis."""
        return seconds

    def _choose(self, cells: Cells) -> tuple[Ints, Ints]:
        """The cells in scope and past the warm-up, and their rows."""
        rows = self.selection.rows.take(cells.track)
        wanted = rows != UNSELECTED
        if self._awaits_label:
            seen = _FIRST_SEEN.pooled(cells.second[wanted], rows[wanted], self.selection.size)
            seen[: len(self._first_seen_s)] = np.minimum(seen[: len(self._first_seen_s)], self._first_seen_s)
            self._first_seen_s = seen
        if cells.first_s < self._first_s:
            wanted &= cells.second >= self._first_s
        chosen = wanted.nonzero()[0]
        return chosen, rows[chosen]

    def _has_started(self, seconds: Ints, window_s: int) -> Bools:
        """(rows, seconds): whether the label was running for the window that ends with each second."""
        rows = self.selection.size - len(self._first_seen_s)
        first_seen_s = np.append(self._first_seen_s, np.full(rows, np.inf))[:, None]
        return seconds >= first_seen_s + window_s * self.rule.below

    def _percentile(self, histogram: Histogram, size: int) -> Floats:
        found: Floats = histogram.percentiles(
            [self.rule.percentile], size, interpolate=not self.rule.equal_seconds
        )[0]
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
        for start, end in zip(
            (starts_s[firsts] * 1000).tolist(), (ends_s[lasts] * 1000).tolist(), strict=True
        ):
            while self.spans and (start <= self.spans[-1][1] or len(self.spans) >= MOST_SPANS):
                earlier_start, earlier_end = self.spans.pop()
                start, end = min(start, earlier_start), max(end, earlier_end)
            self.spans.append((start, end))
