"""Judges a rule second by second: `over`, `so far` and `for`."""

from dataclasses import replace

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.evaluation.aggregates.threads import ThreadCounts
from loadfuse.evaluation.judges.judge import Judge, Reading
from loadfuse.evaluation.judges.raw_values import RawValues
from loadfuse.evaluation.judges.stand_ins import STAND_IN_AGGREGATORS, StandIns, overdue_limits_ms
from loadfuse.evaluation.overdue import Unanswered
from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.model.result import Action
from loadfuse.rules.model import PERCENTILE, Rule
from loadfuse.rules.syntax import MIN_SAMPLES_IN_WINDOW

LATEST_ARRIVAL_S = 120  # how far behind the settled clock a sample still has its second judged again

_STREAK_START = Aggregator(Operation.MIN, "first bad second of the open streak")


def streak_starts(bad: Bools, good: Bools, start_s: int, open_since: Floats) -> Floats:
    """(rows, seconds): the first bad second since the last good one, or inf. Other seconds change nothing."""
    columns = np.arange(bad.shape[1])
    after_good = np.maximum.accumulate(np.where(good, columns + 1, 0), axis=1)
    next_bad = np.minimum.accumulate(np.where(bad, columns, np.inf)[:, ::-1], axis=1)[:, ::-1]
    first_bad = np.take_along_axis(next_bad, np.minimum(after_good, columns), axis=1)
    starts = np.where(~good & (first_bad <= columns), first_bad + start_s, np.inf)
    return np.where(after_good == 0, np.minimum(starts, open_since), starts)


class WindowJudge(Judge):
    _also_windowed: tuple[Aggregator, ...] = ()

    def __init__(self, rule: Rule, selection: Selection, hang_timeout_s: int) -> None:
        super().__init__(rule, selection)
        self._length = rule.window_s or 1
        self._nearest: Reading | None = None
        self._short_breach: Reading | None = None  # of an earlier run
        self._nearness = -np.inf
        self._nearest_values = RawValues(selection, 0)
        self._overdue_ms = overdue_limits_ms(rule, self.statistic, hang_timeout_s)
        self._aggregators += self._also_windowed
        self._windowed = list(self._aggregators)
        self._aggregators += [_STREAK_START, *STAND_IN_AGGREGATORS]

    def begin(self, start_ms: int, threads: ThreadCounts) -> None:
        if self.seconds_judged and (earlier := self.short_run()) and self.is_past(earlier):
            self._short_breach = earlier
        super().begin(start_ms, threads)
        self.held_s, self._has_figure = 0, False
        self._earlier = Histogram()  # of a percentile so far: the values that are no longer kept
        self._stand_ins = StandIns(self.rule, self.statistic, self._store, self._figure_while_hung)
        self._final_s = self._first_s

    def judge(self, until_s: int, settled_s: int, in_flight: Unanswered | None) -> None:
        rule, store = self.rule, self._store
        start_s, until_s = max(self._late_from_s, self._final_s), max(until_s, self._judged_until_s)
        if until_s <= start_s:
            return
        again = start_s < self._judged_until_s
        self._judged_until_s = self._late_from_s = until_s
        self.seconds_judged = max(self.seconds_judged, until_s - self._first_s)
        if not self.selection.size:
            return
        store.reserve(self.selection.size, until_s)
        aggregates = self._by_window(start_s, until_s)
        elapsed_s = np.arange(start_s - self._first_s + 1.0, until_s - self._first_s + 1)
        values = self._figure(aggregates, elapsed_s)
        if rule.min_samples > 1:
            values = np.where(aggregates[SAMPLES] >= rule.min_samples, values, np.nan)
        if rule.hold_s and not rule.counts and (rule.window_s or rule.so_far):
            values = np.where(store.span(SAMPLES, start_s, until_s) > 0, values, np.nan)
        if self._awaits_label:
            values = np.where(self._has_started(np.arange(start_s, until_s), self._length), values, np.nan)
        overdue = self._weigh_overdue(in_flight, aggregates)
        values = self._stand_ins.applied_to(values, start_s, until_s)
        if elapsed_s[0] < rule.first_window_s:
            values = np.where(elapsed_s >= rule.window_s, values, np.nan)
        ignored: Bools | bool = False
        if self._lulls:
            so_far = store.so_far(self.statistic.aggregators[-1], start_s, until_s)
            ignored = self._lulls.by_window(start_s, until_s, self._length, values, so_far)
            self.was_paused |= bool((ignored & ~np.isnan(values)).any())
            values = np.where(ignored, np.nan, values)

        self.latest = values[:, -1]
        self._has_figure = self._has_figure or not np.isnan(values).all()
        bad = self.statistic.breaches(values)
        if self.held_s or again or bad.any():
            self._follow_streaks(values, bad, (~bad & ~np.isnan(values)) | ignored, start_s, overdue)
        if not self.breach:
            self._note_nearest(values, aggregates, start_s)
        self._let_go(min(settled_s, until_s) - LATEST_ARRIVAL_S)

    def nearest(self) -> Reading | None:
        reading = self._nearest
        if not reading or self.rule.aggregate != PERCENTILE:
            return reading
        raw = self._raw if self.rule.so_far else self._nearest_values
        histogram = self._window_histogram(reading.second, raw)
        exact = float(self._percentile(histogram, self.selection.size)[reading.row])
        return reading if np.isnan(exact) else replace(reading, value=exact)

    def short_run(self) -> Reading | None:
        if self._short_breach or not self.seconds_judged or not self.selection.size:
            return self._short_breach
        rule, length_s = self.rule, self._judged_until_s - self._first_s
        # A fail rule's groups may have been shorter than the run.
        never_filled = length_s < rule.window_s or (self.was_paused and rule.action is not Action.STOP)
        # A low count's streak is broken by the run's last, partial second.
        is_cut_off = (
            self.longest_s if rule.below else self.held_s
        ) and length_s < rule.hold_s + self._length - 1
        return (
            self._as_one_window()
            if length_s > 0 and (is_cut_off or (never_filled and not self._has_figure))
            else None
        )

    def _as_one_window(self) -> Reading | None:
        rule, first_s, until_s = self.rule, self._first_s, self._judged_until_s
        self._store.reserve(self.selection.size, until_s)
        aggregates = {each: self._store.so_far(each, until_s - 1, until_s)[:, 0] for each in self._windowed}
        counted = np.ones((self.selection.size, until_s - first_s), bool)
        if self._lulls:
            counted &= ~self._lulls.by_second(first_s, until_s, only_closed=rule.action is Action.STOP)
        if self._awaits_label:
            counted &= self._has_started(np.arange(first_s, until_s), 1)
        seconds = np.where(counted.any(axis=1), counted.sum(axis=1), np.nan)
        values = self.statistic.value(aggregates, seconds)
        if rule.aggregate == PERCENTILE:
            values = self._percentile(self._window_histogram(until_s - 1, self._raw, first_s), len(values))
        elif rule.aggregate == "count" and (rule.below or not rule.window_s) and not rule.so_far:
            values = values * self._length / seconds
        least = rule.min_samples if rule.min_samples > MIN_SAMPLES_IN_WINDOW else int(not rule.counts)
        values = np.where((aggregates[SAMPLES] >= least) & (seconds > 0), values, np.nan)
        if not (worst := self._worst(values[:, None])):
            return None
        return Reading(until_s - 1, worst[0], float(values[worst[0]]), int(aggregates[SAMPLES][worst[0]]))

    def _by_window(self, start_s: int, until_s: int) -> Aggregates:
        if self.rule.so_far:
            return {each: self._store.so_far(each, start_s, until_s) for each in self._windowed}
        return {each: self._store.windows(each, start_s, until_s, self._length) for each in self._windowed}

    def _figure(self, aggregates: Aggregates, elapsed_s: Floats | float) -> Floats:
        return self.statistic.value(aggregates, elapsed_s if self.rule.so_far else self._length)

    def _figure_while_hung(self, window: Aggregates, waiting: Aggregates) -> Floats:
        return self._figure({each: each.combine(window[each], waiting[each]) for each in window}, 1)

    def _weigh_overdue(self, in_flight: Unanswered | None, by_window: Aggregates) -> SecondAggregates | None:
        until_s, size = self._judged_until_s, self.selection.size
        overdue = None
        if self._overdue_ms and in_flight and in_flight.second == until_s - 1:
            overdue = in_flight.overdue(*self._overdue_ms)
        if not overdue:
            self._stand_ins.note_none()
            return None
        chosen, rows = self._choose(overdue)
        found = overdue.aggregates(self.statistic.aggregators, chosen)
        waiting = {aggregator: aggregator.pooled(values, rows, size) for aggregator, values in found.items()}
        window = {aggregator: values[:, -1] for aggregator, values in by_window.items()}
        self._stand_ins.weigh(until_s, window, waiting, self._groups.threads(self.selection))
        return overdue

    def _follow_streaks(
        self, values: Floats, bad: Bools, good: Bools, start_s: int, in_flight: SecondAggregates | None
    ) -> None:
        rule, seconds = self.rule, np.arange(start_s, self._judged_until_s)
        starts = streak_starts(bad, good, start_s, self._store.before(_STREAK_START, start_s))
        self._store.span(_STREAK_START, start_s, self._judged_until_s)[:] = starts
        lengths = np.where(bad, seconds + 1 - starts, 0)
        self.longest_s = max(self.longest_s, int(lengths.max()))
        self.held_s = int(max(0, self._judged_until_s - starts[:, -1].min()))
        fired = lengths >= max(rule.hold_s, 1)
        columns = np.flatnonzero(fired.any(axis=0))
        if not len(columns):
            return
        span_starts = np.where(fired, starts, np.inf).min(axis=0)[columns].astype(np.int64) - self._length + 1
        self._mark(np.maximum(span_starts, self._first_s), seconds[columns] + 1)
        if not self.breach:
            first = columns[0]
            self.breach = self._breach_at(int(seconds[first]), values[:, first], fired[:, first], in_flight)

    def _breach_at(
        self, second: int, values: Floats, fired: Bools, in_flight: SecondAggregates | None
    ) -> Reading:
        rule, store = self.rule, self._store
        rows, ages = self._stand_ins.ages_at(second, in_flight, self.selection)
        waiting = np.bincount(rows, minlength=len(values))
        if rule.aggregate == PERCENTILE:
            histogram = self._window_histogram(second, self._raw)
            histogram.add(rows, ages, self._stand_in_weights(rows, waiting))
            exact = self._percentile(histogram, len(values))
            values = np.where(np.isnan(exact) | ~self.statistic.breaches(exact), values, exact)
        row = self.selection.worst_row(np.where(fired, values, np.nan), below=rule.below)
        samples = store.so_far(SAMPLES, second, second + 1)
        if not rule.so_far:
            samples = store.windows(SAMPLES, second, second + 1, rule.window_s or rule.hold_s)
        return Reading(second, row, float(values[row]), int(samples[row, 0]), int(waiting[row]))

    def _note_nearest(self, values: Floats, aggregates: Aggregates, start_s: int) -> None:
        """Remembers the latest figure of a rule `so far`, and the worst window of any other."""
        rule, ranked = self.rule, values
        if rule.aggregate == PERCENTILE:
            # Only the side of the limit is exact here: rank by the share above it, then by the mean.
            samples = np.where(np.isnan(values), np.nan, np.maximum(aggregates[SAMPLES], 1))
            low_rows = aggregates[self.statistic.low_rows]
            ranked = (aggregates[self.statistic.sum] - 2.0**32 * low_rows) / samples
        if rule.so_far:
            judged = np.flatnonzero(~np.isnan(values).all(axis=0))
            ranked = np.where(np.arange(values.shape[1]) == judged[-1:].sum(), ranked, np.nan)
        if not (worst := self._worst(ranked)):
            return
        nearness = self._badness(float(ranked[worst]))
        if rule.so_far or nearness > self._nearness:
            self._nearness = nearness
            (row, column), count = worst, int(aggregates[SAMPLES][worst])
            self._nearest = Reading(start_s + column, row, float(values[worst]), count)
            self._nearest_values = self._raw.copy()

    def _window_histogram(self, second: int, raw: RawValues, start_s: int | None = None) -> Histogram:
        """By row, the values of the window that ends with that second."""
        histogram = self._earlier.regrouped(np.arange(self.selection.size))
        start_s = start_s or (self._first_s if self.rule.so_far else second - self._length + 1)
        for rows, seconds, values in raw.between(start_s, second + 1):
            histogram.add(rows, values, self._weights(rows, seconds))
        return histogram

    def _weights(self, rows: Ints, seconds: Ints) -> Floats | None:
        """Of values in a percentile. None where all weigh the same."""
        return None

    def _stand_in_weights(self, rows: Ints, waiting: Ints) -> Floats | None:
        return None

    def _let_go(self, final_s: int) -> None:
        """Drops what only the seconds before `final_s` would need."""
        self._final_s = max(self._final_s, final_s)
        self._store.forget_before(final_s - max(self._length, self.rule.hold_s))
        if not self.rule.so_far:
            self._raw.release(final_s - self._length)
            return
        released = self._raw.release(self._judged_until_s)
        for rows, seconds, values in released.between(self._first_s, self._judged_until_s):
            self._earlier.add(rows, values, self._weights(rows, seconds))
