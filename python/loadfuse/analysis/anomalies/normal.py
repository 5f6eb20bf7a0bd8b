"""The weighted mean and deviation of every series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loadfuse.analysis.anomalies.metrics import COUNTED, ERROR, THROUGHPUT, Watched, scaled
from loadfuse.model.batch import Bools, Floats, Ints

BAND = 3  # deviations on either side of the mean
OUTLIER = 2  # deviations: a point further out teaches only as much as one at this distance
LEARNING_POINTS = 20
MEMORY_POINTS = 75  # after so many more, a point has 1/e of its weight left
LEAST_DEVIATION = 0.09  # of a logarithm, so about 9 %
LEAST_THROUGHPUT_DEVIATION = 0.04  # of the root of the rate, so about 8 %
LEAST_COUNT_NOISE = 0.05  # the root of a Poisson count has the variance 0.25, but a loop is more regular
TINY = 1e-9


class TrainingPoints(NamedTuple):
    """Judged points, as (series, n) arrays. A point whose weight is 0 teaches nothing."""

    row: Ints  # (n,)
    mean: Floats
    weight: Floats
    trail_mean: Floats
    trail_weight: Floats  # never 0


class NormalLevels:
    """(series, rows) arrays. A value pooled from weight w has the variance `wander + noise / w`.

    Noise is the scatter of single requests, which pooling averages out; wander is the service's own slow
    movement, which it does not. Knowing them apart keeps the band right while the load changes.
    """

    def __init__(self, metrics: Sequence[Watched]) -> None:
        self.metrics = metrics
        self._least_change = np.array([[metric.least_change] for metric in metrics])
        self._sums = np.zeros((7, len(metrics), 0))  # named where `_derive` unpacks them
        self._points = np.zeros((len(metrics), 0))
        self._derive()

    def grow(self, rows: int) -> None:
        more = (0, rows - self._points.shape[1])
        self._sums = np.pad(self._sums, ((0, 0), (0, 0), more))
        self._points = np.pad(self._points, ((0, 0), more))
        self._derive()

    def forget(self, series: int, row: int) -> None:
        """Takes effect with the next training points."""
        self._sums[:, series, row] = 0
        self._points[series, row] = 0

    def learn(self, training: TrainingPoints, load_changed: bool) -> None:
        row, mean, weight, trail_mean, trail_weight = training
        places = (np.arange(len(self._points))[:, None] * self._points.shape[1] + row).ravel()

        def per_series(values: Floats | Bools) -> Floats:
            sums = np.bincount(places, values.ravel(), self._points.size)
            return sums.astype(float, copy=False).reshape(self._points.shape)

        centre, noise = self.centre.take(row, axis=1), self.noise.take(row, axis=1)
        wander = np.where(self._points >= LEARNING_POINTS, self.wander, np.inf).take(row, axis=1)

        def tamed(means: Floats, weights: Floats) -> Floats:
            reach = OUTLIER * np.sqrt(wander + noise / weights)
            values: Floats = np.minimum(np.maximum(scaled(means), centre - reach), centre + reach)
            return values

        value, trail = tamed(mean, weight + TINY), tamed(trail_mean, trail_weight)
        scatter = weight * (value - trail) ** 2
        value[COUNTED] = mean[COUNTED]  # the mean of roots of small counts would be too low

        points, share = per_series(weight > 0), per_series(weight / trail_weight)
        self._points += points
        # A young normal level forgets faster, which sheds the service's warm-up.
        self._sums *= np.exp(-points / np.clip(self._points / 3, 10, MEMORY_POINTS))
        if load_changed:
            self._sums[:2, THROUGHPUT] *= np.where(points[THROUGHPUT] > 0, 0.05, 1)
        added_weight = per_series(weight)
        self._sums[:2] += added_weight, per_series(weight * value)
        offset = trail - scaled(self._sums[1] / (self._sums[0] + TINY)).take(row, axis=1)
        if load_changed:
            offset[THROUGHPUT] = 0
        spread = per_series(weight * offset**2)
        self._sums[2:] += per_series(scatter), points - share, spread, share, added_weight
        self._derive()

    def _derive(self) -> None:
        weight, total, scatter, freedom, spread, share, spread_weight = self._sums
        self.ready = self._points >= LEARNING_POINTS
        self.centre = scaled(total / (weight + TINY))
        self.noise = scatter / (np.maximum(freedom, 0) + TINY)
        wander = (spread - self.noise * share) / (spread_weight + TINY)
        self.noise[COUNTED] = np.maximum(self.noise[COUNTED], LEAST_COUNT_NOISE)
        least = np.maximum(np.log1p(self._least_change * np.exp(-self.centre)) / BAND, LEAST_DEVIATION)
        errors = self.centre[ERROR]
        least[ERROR] = (np.sqrt(errors**2 + self._least_change[ERROR] / 100) - errors) / BAND
        least[THROUGHPUT] = LEAST_THROUGHPUT_DEVIATION * self.centre[THROUGHPUT]
        self.wander = np.maximum(wander, least**2)
