"""A rule's figure, computed from aggregates."""

import math
import operator

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import (
    AT_CUT,
    LONE_FAILURES,
    ROWS,
    SAMPLES,
    Aggregates,
    Aggregator,
    Operation,
)
from loadfuse.evaluation.aggregates.percentiles import position
from loadfuse.model.batch import Bools, Floats
from loadfuse.rules.model import PERCENTILE, Rule

_OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OF_SINGLE_SAMPLES = ("min", "max", "stdev", PERCENTILE)


class Statistic:
    """Names the aggregators that a rule needs, and turns them into its figure.

    Whether a percentile is past a limit depends only on how many values lie on each side of the limit and
    on the two nearest to it. So a window of any length is judged exactly without being sorted.
    """

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        column, codes = rule.metric.column, rule.metric.codes
        cut = math.floor(rule.limit) if rule.operator in (">", "<=") else math.ceil(rule.limit) - 1
        self.sum = Aggregator(Operation.SUM, column, codes)
        self.low_rows = Aggregator(Operation.LOW_ROWS, column, cut=cut)
        self._own = {
            "min": [Aggregator(Operation.MIN, column)],
            "max": [Aggregator(Operation.MAX, column)],
            "stdev": [self.sum, Aggregator(Operation.SQUARES, column)],
            PERCENTILE: [*(Aggregator(kind, column, cut=cut) for kind in AT_CUT), self.sum],
        }.get(rule.aggregate, [self.sum])
        if rule.counts_lone_failures and not rule.counts:
            self._own.append(LONE_FAILURES)
        self.needs_single_samples = rule.aggregate in _OF_SINGLE_SAMPLES
        self.aggregators = list(dict.fromkeys([SAMPLES, *self._own]))
        if self.needs_single_samples:
            self.aggregators.append(ROWS)

    def breaches(self, values: Floats) -> Bools:
        past: Bools = _OPERATORS[self._rule.operator](values, self._rule.limit)
        return past

    def value(self, aggregates: Aggregates, seconds: Floats | float) -> Floats:
        """NaN where there is none. A percentile is on the right side of the limit, but may be inexact."""
        rule, samples = self._rule, aggregates[SAMPLES]
        own = [aggregates[aggregator] for aggregator in self._own]
        if rule.counts:
            return own[0] / seconds if rule.metric.per_second else own[0]
        if rule.counts_lone_failures:  # they are errors, but no requests
            samples = np.maximum(samples - aggregates[LONE_FAILURES], own[0])
        # NaN spreads through the arithmetic without a warning, unlike a division by zero.
        usable = (samples > 0) & (samples == aggregates[ROWS]) if self.needs_single_samples else samples > 0
        samples = np.where(usable, samples, np.nan)
        if rule.aggregate == PERCENTILE:
            low_rows, low_max, high_min, _ = own
            rank, fraction = position(rule.percentile, samples)
            lower = np.where(low_rows >= rank, low_max, high_min)
            upper = np.where((low_rows > rank) | (low_rows == samples), low_max, high_min)
            lower = np.where(usable, lower, np.nan)
            between: Floats = lower + fraction * (upper - lower)
            return between
        if rule.aggregate == "stdev":
            spread: Floats = np.sqrt(np.maximum(samples * own[1] - own[0] ** 2, 0))
            return spread / samples
        if rule.aggregate in ("min", "max"):
            return np.where(usable, own[0], np.nan)
        return (100 * own[0] if rule.aggregate == "percentage" else own[0]) / samples
