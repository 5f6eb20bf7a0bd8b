"""Lets overdue requests stand in for answers in a window. They can show a breach, though never a recovery."""

from collections.abc import Callable

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.evaluation.aggregates.statistic import Statistic
from loadfuse.evaluation.aggregates.window_store import WindowStore
from loadfuse.model.batch import Floats, Ints
from loadfuse.rules.model import METRICS, Rule

FEWEST_STAND_INS = 2

_FIGURE = Aggregator(Operation.MAX, "figure with the requests in flight")
_STANDS_BESIDE = Aggregator(Operation.MAX, "the most answers that leave that figure standing")
STAND_IN_AGGREGATORS = _FIGURE, _STANDS_BESIDE


def overdue_limits_ms(rule: Rule, statistic: Statistic, hang_timeout_s: int) -> tuple[float, float] | None:
    """The arguments of `Unanswered.overdue`. None for a rule on which overdue requests have no bearing."""
    if rule.metric is METRICS["response_time_ms"] and not rule.below:
        return statistic.low_rows.cut, 0
    if rule.is_built_in and rule.metric is METRICS["error"]:
        return 1000 * rule.window_s, 1000 * hang_timeout_s
    return None


class StandIns:
    """`figure` is the rule's, of a window's answers together with the requests that wait."""

    def __init__(
        self,
        rule: Rule,
        statistic: Statistic,
        store: WindowStore,
        figure: Callable[[Aggregates, Aggregates], Floats],
    ) -> None:
        self.hung_s = np.zeros(0)  # by row, for how long they have counted
        self._rule, self._statistic, self._store, self._figure = rule, statistic, store, figure
        self._were_shown = False

    def weigh(self, until_s: int, window: Aggregates, waiting: Aggregates, threads: Floats) -> None:
        """They count in a second when nothing ended, and whenever they hold most of the threads."""
        rule, store = self._rule, self._store
        hold_most = waiting[SAMPLES] > threads / 2
        silent = store.before(SAMPLES, until_s)[:, 0] == 0
        hung = (silent | hold_most) & (waiting[SAMPLES] >= FEWEST_STAND_INS)
        self.hung_s = hung * (np.pad(self.hung_s, (0, len(hung) - len(self.hung_s))) + 1)
        # The few threads that still get answers would outnumber them, as they get so many.
        alone = hold_most & (self.hung_s >= (rule.window_s or 1)) & (not rule.so_far)
        window = {each: np.where(alone, each.empty, values) for each, values in window.items()}
        values = self._figure(window, waiting)
        enough = window[SAMPLES] + waiting[SAMPLES] * self.hung_s >= rule.min_samples
        shown = hung & enough & self._statistic.breaches(values)
        store.before(_FIGURE, until_s)[shown, 0] = values[shown]
        store.before(_STANDS_BESIDE, until_s)[shown, 0] = np.where(hold_most, np.inf, 0)[shown]
        self._were_shown |= bool(shown.any())

    def note_none(self) -> None:
        self.hung_s = self.hung_s[:0]

    def applied_to(self, values: Floats, start_s: int, until_s: int) -> Floats:
        if not self._were_shown:
            return values
        figures, answers, most = (
            self._store.span(it, start_s, until_s) for it in (_FIGURE, SAMPLES, _STANDS_BESIDE)
        )
        return np.where(answers <= most, np.fmax(figures, values), values)

    def ages_at(
        self, second: int, overdue: SecondAggregates | None, selection: Selection
    ) -> tuple[Ints, Ints]:
        """The rows and ages of those that counted."""
        if not overdue or overdue.last_s != second:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        rows = selection.rows[overdue.sample_tracks]
        counted = (rows >= 0) & np.isfinite(self._store.before(_FIGURE, second + 1)[rows, 0])
        return rows[counted], overdue.columns["elapsed_ms"][counted]
