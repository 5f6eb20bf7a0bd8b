"""Judges AutoStop's percentile, in which every second weighs the same, however many samples it has."""

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import ROWS, SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import ROUNDING
from loadfuse.evaluation.judges.windows import WindowJudge
from loadfuse.model.batch import Floats, Ints

_BUSY_SECONDS = Aggregator(Operation.SUM, "seconds with samples")
_LOW_SHARES = Aggregator(Operation.SUM, "each second's share of values at or below the cut")


class EqualSecondsJudge(WindowJudge):
    _interpolates = False
    _also_windowed = (_BUSY_SECONDS, _LOW_SHARES)

    def _by_window(self, start_s: int, until_s: int) -> Aggregates:
        rows = self._store.span(ROWS, start_s, until_s)
        low_rows = self._store.span(self.statistic.low_rows, start_s, until_s)
        self._store.span(_BUSY_SECONDS, start_s, until_s)[:] = rows > 0
        self._store.span(_LOW_SHARES, start_s, until_s)[:] = low_rows / np.maximum(rows, 1)
        return super()._by_window(start_s, until_s)

    def _figure(self, aggregates: Aggregates, elapsed_s: Floats | float) -> Floats:
        has_none = np.isnan(super()._figure(aggregates, elapsed_s))
        low = aggregates[_LOW_SHARES] >= self.rule.percentile / 100 * aggregates[_BUSY_SECONDS] - ROUNDING
        return np.where(has_none, np.nan, self.statistic.low_rows.cut + np.where(low, 0, 1))

    def _figure_while_hung(self, window: Aggregates, waiting: Aggregates) -> Floats:
        hung_s = self._stand_ins.hung_s
        low_shares = hung_s * waiting[self.statistic.low_rows] / np.maximum(waiting[SAMPLES], 1)
        waiting = waiting | {_BUSY_SECONDS: hung_s, _LOW_SHARES: low_shares}
        return super()._figure_while_hung(window, waiting)

    def _weights(self, rows: Ints, seconds: Ints) -> Floats:
        return 1 / self._store.at(ROWS, rows, seconds)

    def _stand_in_weights(self, rows: Ints, waiting: Ints) -> Floats:
        return self._stand_ins.hung_s[rows] / waiting[rows]
