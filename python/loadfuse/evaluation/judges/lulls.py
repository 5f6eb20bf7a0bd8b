"""The seconds in which a low figure is to be expected, so that a rule with `<` passes over them."""

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.evaluation.aggregates.threads import ThreadCounts
from loadfuse.evaluation.aggregates.window_store import trailing
from loadfuse.model.batch import Bools, Floats
from loadfuse.model.result import Action
from loadfuse.rules.model import Feed, Rule

# Completions trail a rising schedule, so they must fall clearly short of it.
SHORTFALL = 0.75


class Lulls:
    def __init__(self, rule: Rule, selection: Selection, threads: ThreadCounts, first_s: int) -> None:
        self._rule, self._selection, self._threads, self._first_s = rule, selection, threads, first_s
        self._counts_samples = rule.counts and rule.metric.feed is Feed.SAMPLES
        self._per_arrival: Floats = np.zeros(0)
        self._arrived: Floats = np.zeros(0)  # by row, before `_counted_s`
        self._counted_s = first_s

    def by_second(self, start_s: int, until_s: int, *, only_closed: bool = False) -> Bools:
        """(rows, seconds): none of the row's groups ran, or for a stop rule, the load wound down."""
        lulls = np.zeros((self._selection.size, until_s - start_s), bool)
        if self._counts_samples:
            lulls |= ~self._threads.groups.running(self._selection, start_s, until_s, only_closed=only_closed)
        if self._rule.action is Action.STOP:
            lulls |= self._threads.ignored(start_s, until_s)
        return lulls

    def by_window(self, start_s: int, until_s: int, length: int, values: Floats, so_far: Floats) -> Bools:
        """Of the windows that end with those seconds. `so_far` is the rule's count up to each."""
        from_s, seconds = max(self._first_s, start_s - length + 1), until_s - start_s

        def anywhere(lulls: Bools) -> Bools:
            return trailing(lulls.astype(np.float64), SAMPLES, length, seconds) > 0

        lulls, groups = anywhere(self.by_second(from_s, until_s)), self._threads.groups
        if not (groups.has_open_model and self._counts_samples and self._rule.action is Action.STOP):
            return lulls
        arrivals = trailing(groups.arrivals(self._selection, from_s, until_s), SAMPLES, length, seconds)
        expected = (
            arrivals * self._learn(start_s, until_s, so_far) / (length if self._rule.metric.per_second else 1)
        )
        is_scheduled = (expected >= self._rule.limit) & ~(
            (values < self._rule.limit) & (values > SHORTFALL * expected)
        )
        return lulls | (anywhere(self.by_second(from_s, until_s, only_closed=True)) & ~is_scheduled)

    def _learn(self, start_s: int, until_s: int, so_far: Floats) -> Floats:
        """(rows, seconds): the most that an arrival has been seen to add, allowing for chance."""
        more = (0, self._selection.size - len(self._arrived))
        self._arrived, best = np.pad(self._arrived, more), np.pad(self._per_arrival, more)[:, None]
        if (fresh_s := until_s - self._counted_s) > 0:
            arrivals = self._threads.groups.arrivals(self._selection, self._counted_s, until_s)
            arrived = self._arrived[:, None] + arrivals.cumsum(axis=1)
            shown = min(fresh_s, until_s - start_s)
            seen = so_far[:, -shown:] / (arrived + 3 * np.sqrt(arrived) + 2 * arrivals + 1)[:, -shown:]
            seen = np.pad(seen, ((0, 0), (until_s - start_s - shown, 0)))
            best = np.maximum.accumulate(np.maximum(best, seen), axis=1)
            self._arrived, self._per_arrival, self._counted_s = arrived[:, -1], best[:, -1], until_s
        # An arrival makes a request, unless the label is plainly one that only some arrivals reach.
        is_rare = (best < 0.5) & (self._arrived[:, None] * best > 20) & (not self._selection.is_whole_test)
        return np.where(is_rare, best, np.maximum(best, 1))
