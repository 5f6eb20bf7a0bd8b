"""Whole-run aggregates and histograms by track, from which figures and whole-run rules are read."""

from collections.abc import Iterable

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import ERRORS, ROWS, SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.statistic import Statistic
from loadfuse.model.batch import Floats, Ints, first_whole_second
from loadfuse.model.result import Figures
from loadfuse.rules.model import PERCENTILE, Rule

FIRST_START = Aggregator(Operation.MIN, "start_ms")
LAST_END = Aggregator(Operation.MAX, "end_ms")
_ELAPSED = [Aggregator(kind, "elapsed_ms") for kind in (Operation.SUM, Operation.MIN, Operation.MAX)]
_OF_FIGURES = (ROWS, SAMPLES, ERRORS, FIRST_START, LAST_END, *_ELAPSED)
_FIGURE_PERCENTILES = (50, 90, 95, 99)


class RunAggregates:
    def __init__(self, warm_up_s: int = 0) -> None:
        self._first_s = np.inf if warm_up_s else -np.inf
        self._earliest_s = self._first_s
        self._warm_up_s = warm_up_s
        self._gaps_ms: dict[int, float] = {}  # from the end of each run to where the next one counts
        self._totals: Aggregates = {ROWS: np.zeros(0), SAMPLES: np.zeros(0)}
        self._histograms: dict[str, Histogram] = {}

    def keep_figures(self) -> "RunAggregates":
        self.keep(_OF_FIGURES)
        self._histograms["elapsed_ms"] = Histogram()
        return self

    def regrouped(self, rows: Ints, size: int) -> "RunAggregates":
        """A copy of what figures need, with `rows` in place of the tracks."""
        copy, pooled = RunAggregates(), self.pooled(rows, size)
        copy._gaps_ms = self._gaps_ms
        copy._totals = {each: pooled[each] for each in _OF_FIGURES}
        copy._histograms["elapsed_ms"] = self._histograms["elapsed_ms"].regrouped(rows)
        return copy

    def keep_for(self, rule: Rule) -> None:
        if rule.aggregate == PERCENTILE:
            self._histograms.setdefault(rule.metric.column, Histogram())
        else:
            self.keep(Statistic(rule).aggregators)
        if rule.metric.per_second:
            self.keep([FIRST_START, LAST_END])

    def begin(self, start_ms: int, earlier_end_ms: int | None) -> None:
        """`earlier_end_ms` is that of the run before, if there was one."""
        if self._warm_up_s:
            self._first_s = first_whole_second(start_ms) + self._warm_up_s
            self._earliest_s = min(self._earliest_s, self._first_s)
        if earlier_end_ms is not None:
            self._gaps_ms[earlier_end_ms] = max(start_ms, self._first_s * 1000)

    def began_before(self, second: int) -> bool:
        return self._earliest_s < second

    def absorb(self, by_second: SecondAggregates) -> None:
        chosen = np.flatnonzero(by_second.second >= self._first_s)
        if not len(chosen):
            return
        tracks = by_second.track[chosen]
        lacking = int(tracks[-1]) + 1 - len(self._totals[ROWS])
        for aggregator, values in by_second.aggregates(self._totals, chosen).items():
            if lacking > 0:
                blanks = np.full(lacking, aggregator.empty)
                self._totals[aggregator] = np.append(self._totals[aggregator], blanks)
            aggregator.combine.at(self._totals[aggregator], tracks, values)
        all_count = by_second.first_s >= self._first_s
        rows = slice(None) if all_count else by_second.sample_seconds >= self._first_s
        for column, histogram in self._histograms.items():
            histogram.add(by_second.sample_tracks[rows], by_second.columns[column][rows])

    def pooled(self, rows: Ints, size: int) -> Aggregates:
        """Every aggregate by row, where `rows` gives each track's row, or a negative number."""
        tracks = np.flatnonzero(rows[: len(self._totals[ROWS])] >= 0)
        rows = rows[tracks]
        return {each: each.pooled(totals[tracks], rows, size) for each, totals in self._totals.items()}

    def values(self, rule: Rule, rows: Ints, size: int) -> tuple[Floats, Floats]:
        """The rule's exact figure (NaN for none) and the number of samples behind it, by row."""
        aggregates = self.pooled(rows, size)
        if rule.aggregate == PERCENTILE:
            histogram = self._histograms[rule.metric.column].regrouped(rows)
            exact = histogram.percentiles([rule.percentile], size)[0]
            return np.where(aggregates[SAMPLES] == aggregates[ROWS], exact, np.nan), aggregates[SAMPLES]
        if not rule.metric.per_second:
            return Statistic(rule).value(aggregates, 1), aggregates[SAMPLES]
        # A request that began in the warm-up must not stretch the time that the others are spread over.
        aggregates[FIRST_START] = np.maximum(aggregates[FIRST_START], self._earliest_s * 1000)
        return Statistic(rule).value(aggregates, self._duration_s(aggregates)), aggregates[SAMPLES]

    def figures(self, rows: Ints, size: int, *, errors_known: bool) -> list[Figures]:
        aggregates = self.pooled(rows, size)
        count, errors = aggregates[SAMPLES], aggregates[ERRORS]
        total_ms, min_ms, max_ms = (aggregates[aggregator] for aggregator in _ELAPSED)
        percentiles = self._histograms["elapsed_ms"].regrouped(rows).percentiles(_FIGURE_PERCENTILES, size)
        spread = np.where(count == aggregates[ROWS], [min_ms, max_ms, *percentiles], np.nan)
        mean_ms = total_ms / np.where(count, count, np.nan)
        table = np.vstack([mean_ms, spread, count / self._duration_s(aggregates)])
        known = table.T.astype(object)
        known[~np.isfinite(table.T)] = None
        return [
            Figures(int(samples), int(failed) if errors_known else None, *others)
            for samples, failed, others in zip(count, errors, known.tolist(), strict=True)
        ]

    def keep(self, aggregators: Iterable[Aggregator]) -> None:
        self._totals.update({aggregator: np.zeros(0) for aggregator in aggregators})

    def _duration_s(self, aggregates: Aggregates) -> Floats:
        """From the earliest start to the latest end, without the gaps between runs. NaN for no time."""
        first_ms, last_ms = aggregates[FIRST_START], aggregates[LAST_END]
        duration_ms = last_ms - first_ms
        for start_ms, until_ms in self._gaps_ms.items():
            duration_ms -= np.maximum(np.minimum(last_ms, until_ms) - np.maximum(first_ms, start_ms), 0)
        return np.where(duration_ms > 0, duration_ms / 1000, np.nan)
