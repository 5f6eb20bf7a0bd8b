"""Judges `growth(...)`: back-to-back windows, each against the one before."""

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.evaluation.judges.judge import Judge, Reading, Second
from loadfuse.evaluation.overdue import Unanswered
from loadfuse.model.batch import Floats
from loadfuse.rules.model import PERCENTILE, Rule

_FIGURE = Aggregator(Operation.MAX, "figure")


def percent_change(before: Floats, after: Floats) -> Floats:
    """NaN where `before` is not above 0."""
    return 100 * (after - before) / np.where(np.isfinite(before) & (before > 0), before, np.nan)


class GrowthJudge(Judge):
    def __init__(self, rule: Rule, selection: Selection) -> None:
        super().__init__(rule, selection)
        self._aggregators.append(_FIGURE)
        self._nearest: Reading | None = None

    def _slot(self, seconds: Second) -> Second:
        return (seconds - self._first_s) // self.rule.window_s

    def judge(self, until_s: int, settled_s: int, in_flight: Unanswered | None) -> None:
        start, until = self._slot(self._judged_until_s), self._slot(until_s)
        if until <= start or not self.selection.size:
            return
        window_s, store = self.rule.window_s, self._store
        start_s, self._judged_until_s = self._judged_until_s, self._first_s + until * window_s
        store.reserve(self.selection.size, until)
        store.span(_FIGURE, start, until)[:] = after = self._figures(start, until, start_s)
        before = np.concatenate([store.before(_FIGURE, start), after[:, :-1]], axis=1)
        growth = percent_change(before, after)
        ends_s = self._first_s + np.arange(start + 1, until + 1) * window_s

        def reading(row: int, column: int) -> Reading:
            samples = int(store.span(SAMPLES, start, until)[row, column])
            value, old, new = (float(array[row, column]) for array in (growth, before, after))
            return Reading(int(ends_s[column]) - 1, row, value, samples, before=old, after=new)

        fired = self.statistic.breaches(growth)
        if len(columns := np.flatnonzero(fired.any(axis=0))):
            self._mark(ends_s[columns] - window_s, ends_s[columns])
            if not self.breach and (worst := self._worst(growth[:, columns[:1]])):
                self.breach = reading(worst[0], int(columns[0]))
        worst, nearest = self._worst(growth), self._nearest
        if worst and (not nearest or self._badness(growth[worst]) > self._badness(nearest.value)):
            self._nearest = reading(*worst)
        store.forget_before(until - 1)
        self._raw.release(self._judged_until_s)

    def nearest(self) -> Reading | None:
        return self._nearest

    def _figures(self, start: int, until: int, start_s: int) -> Floats:
        """(rows, windows): each window's own figure."""
        rule = self.rule
        aggregates = {each: self._store.span(each, start, until) for each in self.statistic.aggregators}
        figures = self.statistic.value(aggregates, rule.window_s)
        usable = ~np.isnan(figures) & (rule.counts | (aggregates[SAMPLES] >= rule.min_samples))
        if rule.aggregate == PERCENTILE:
            histogram = Histogram()
            for rows, seconds, values in self._raw.between(start_s, self._judged_until_s):
                histogram.add(rows * (until - start) + self._slot(seconds) - start, values)
            figures = self._percentile(histogram, figures.size).reshape(figures.shape)
        if self._awaits_label:  # the window in which it starts is only partly filled
            starts_s = self._first_s + np.arange(start, until) * rule.window_s
            usable &= self._has_started(starts_s, 0)
        if self._lulls:
            lulls = self._lulls.by_second(start_s, self._judged_until_s)
            usable &= ~lulls.reshape(len(usable), -1, rule.window_s).any(axis=2)
        return np.where(usable, figures, np.nan)
