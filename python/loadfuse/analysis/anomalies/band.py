"""Tests points against their series' bands."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loadfuse.analysis.anomalies.load import Load
from loadfuse.analysis.anomalies.metrics import ERROR, THROUGHPUT, displayed, scaled
from loadfuse.analysis.anomalies.normal import BAND, TINY, NormalLevels, TrainingPoints
from loadfuse.analysis.anomalies.pooling import Spans
from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST

WHOLE_TEST_CHANGE = 0.1  # a label's throughput deviates only if the whole test's moved by this share too
MISSED_REQUESTS = 8  # so many must have been due for a label's silence to mean anything in a paced plan


@dataclass(frozen=True)
class DetectorSettings:
    sensitivity: float = 1.0  # above 1 narrows the band
    run_weight: int = 4  # the most that one point of an unbroken run counts; 1 is the plain 18-of-30 rule
    both_directions: bool = False


class Tested(NamedTuple):
    """(series, n) arrays on the scale of the band."""

    present: Bools  # False where a series has no point
    deviating: Bools
    centre: Floats
    own: Floats  # this and the next two are distances from the centre
    trail: Floats
    half_width: Floats
    own_threads: Floats  # this and the next are (n,), and turn throughput into requests/s
    trail_threads: Floats
    training: TrainingPoints


class Band:
    """A point deviates when its trail, which has less noise, and the point itself both lie outside."""

    def __init__(
        self, settings: DetectorSettings, missing: frozenset[str], normal: NormalLevels, load: Load
    ) -> None:
        self._deviations = BAND / settings.sensitivity
        self._known = np.array([[metric.column not in missing] for metric in normal.metrics])
        self._rise = np.array([[metric.rise_harms or settings.both_directions] for metric in normal.metrics])
        self._fall = np.array([[metric.fall_harms or settings.both_directions] for metric in normal.metrics])
        self._normal = normal
        self._load = load

    def test(self, row: Ints, end_s: Ints, own: Spans, trail: Spans) -> Tested:
        normal = self._normal
        centre, ready = normal.centre.take(row, axis=1), normal.ready.take(row, axis=1)
        present = (own.weight > 0) & self._known
        present[THROUGHPUT] &= (trail.total[THROUGHPUT] > 0) | (centre[THROUGHPUT] > 0)
        trail_weight = trail.weight + TINY
        own_mean, trail_mean = own.total / (own.weight + TINY), trail.total / trail_weight
        now, lately = scaled(own_mean), scaled(trail_mean)
        own_threads = self._working_threads(own, centre[THROUGHPUT])
        trail_threads = self._working_threads(trail, centre[THROUGHPUT])
        now[THROUGHPUT] = np.sqrt(own.total[THROUGHPUT] / (own_threads * own.seconds))
        lately[THROUGHPUT] = np.sqrt(trail.total[THROUGHPUT] / (trail_threads * trail.seconds))
        now -= centre
        lately -= centre

        variance = normal.wander.take(row, axis=1) + normal.noise.take(row, axis=1) / trail_weight
        half_width = self._deviations * np.sqrt(variance)
        above = (np.minimum(now, lately) > half_width) & self._rise
        below = (np.maximum(now, lately) < -half_width) & self._fall
        if above[THROUGHPUT].any() or below[THROUGHPUT].any():
            rose, fell = self._unplanned(end_s, own, trail, centre[THROUGHPUT])
            above[THROUGHPUT] &= rose
            below[THROUGHPUT] &= fell
        # While errors are up, a point too small to hold one says nothing, and breaks no run.
        errors_up = ready[ERROR] & (lately[ERROR] > half_width[ERROR])
        present[ERROR] &= ~(errors_up & (own.total[ERROR] == 0))
        deviating = present & ready & (above | below)
        training = TrainingPoints(row, own_mean, own.weight * (present ^ deviating), trail_mean, trail_weight)
        return Tested(
            present, deviating, centre, now, lately, half_width, own_threads, trail_threads, training
        )

    def label_change(self, series: int, spans: Spans) -> float:
        """How far the labels are from their own normal levels, in display units. NaN if too few have one."""
        normal = self._normal
        known = np.flatnonzero(normal.ready[series])
        known = known[known != WHOLE_TEST]
        rows = known[spans.weight[series, known] > 0]
        if not len(rows):  # where those carried the load, other labels have taken their place
            usual = normal.centre[THROUGHPUT] ** 2
            return 0 if math.fsum(usual[known]) > usual[WHOLE_TEST] / 2 else math.nan
        weight = spans.weight[series, rows]
        change = displayed(series, spans.total[series, rows] / weight)
        change -= displayed(series, normal.centre[series, rows])
        rate = weight / spans.seconds[rows]
        return math.fsum(change * rate) / math.fsum(rate)  # exact, so the order of rows does not matter

    def _working_threads(self, spans: Spans, centre: Floats) -> Floats:
        """New threads may add throughput or not, so they count as far as that explains the requests."""
        active = spans.weight[THROUGHPUT] / spans.seconds
        explaining = spans.total[THROUGHPUT] / (centre**2 * spans.seconds + TINY)
        working: Floats = np.minimum(active, np.maximum(explaining, self._load.usual_threads))
        return working + TINY

    def _unplanned(self, end_s: Ints, own: Spans, trail: Spans, centre: Floats) -> tuple[Bools, Bools]:
        """Where a rise in throughput, and where a fall, cannot be put down to the plan."""
        per_thread = self._normal.centre[THROUGHPUT, WHOLE_TEST] ** 2
        thread_s = own.weight[THROUGHPUT]
        least = per_thread * np.minimum(thread_s, self._load.usual_threads * own.seconds)
        steady = ~self._load.threads_fell(end_s)
        rose = steady & (own.all_requests > (1 + WHOLE_TEST_CHANGE) * per_thread * thread_s)
        fell = steady & (own.all_requests < (1 - WHOLE_TEST_CHANGE) * least)
        if self._load.paced:
            rose[:] = False
            missed = trail.all_requests * centre**2 > MISSED_REQUESTS * per_thread
            fell &= missed & (trail.total[THROUGHPUT] == 0)
        return rose, fell | (own.all_requests == 0)
