"""Decides when a series' deviating points add up to an anomaly, and when that is over."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

WINDOW_POINTS = 30
NOTIFY_ABOVE = 18
BURSTY_LAG = 2  # each earlier excursion delays the weight of a run by a point, up to so many
CALM_POINTS = 10
LEVEL_SHIFT_S = 300

# An excursion is a habit while this many earlier ones went about as far, and lasted a third as long.
HABIT_REPEATS = 3
HABIT_REACH = 0.75
HABIT_LENGTH = 1 / 3
HABIT_MEMORY_POINTS = 8000


class Deviation(NamedTuple):
    place: int  # among its series' points
    start_s: int
    end_s: int
    lag: int  # so many points of a run add no weight to the next
    level: float  # this and the next two are on the scale of the band
    offset: float
    half_width: float
    observed: float  # this and the next are in display units
    expected: float


@dataclass(slots=True, eq=False)
class Excursion:
    """Deviating points with no calm spell between them. The floats are sums over those points."""

    series: int
    row: int
    start_s: int
    end_s: int = 0
    notified_s: int | None = None
    ongoing: bool = True
    relearn: bool = False  # the normal level is wrong, not the service
    points: int = 0
    level: float = 0
    offset: float = 0
    size: float = 0  # in half-widths of the band
    observed: float = 0
    expected: float = 0

    def extend(self, point: Deviation) -> None:
        self.end_s = point.end_s
        self.points += 1
        self.level += point.level
        self.offset += point.offset
        self.size += abs(point.offset) / point.half_width
        self.observed += point.observed
        self.expected += point.expected


class _Precedent(NamedTuple):
    place: int
    points: int
    level: float


class Tracker:
    """One series. It is shown only deviating points; gaps between their places are the normal ones."""

    __slots__ = ("_key", "_level", "_place", "_points", "_precedents", "_recent", "_run", "_score", "open")

    def __init__(self, series: int, row: int) -> None:
        self.open: Excursion | None = None  # from when the score passes the limit, notified or not
        self._key = series, row
        self._recent: list[tuple[int, Deviation]] = []
        self._precedents: list[_Precedent] = []
        self._place = self._run = self._score = self._points = 0
        self._level = 0.0

    def add(self, point: Deviation, run_weight: int) -> Excursion | None:
        """The open excursion, if it is now due for notification."""
        self.settle(point.place - 1, point.end_s - 1)
        self._run = self._run + 1 if point.place == self._place + 1 else 1
        self._place = point.place
        self._points += 1
        self._level += point.level
        if self.open:
            self.open.extend(point)
        else:
            lag = point.lag + min(len(self._precedents), BURSTY_LAG)
            weight = max(1, min(self._run - lag, run_weight))
            self._recent.append((weight, point))
            self._score += weight
            while self._recent[0][1].place <= point.place - WINDOW_POINTS:
                self._score -= self._recent.pop(0)[0]
            if self._score <= NOTIFY_ABOVE:
                return None
            self.open = self._begin()
        waiting = self.open.notified_s is None and not self.open.relearn
        return self.open if waiting and not self._is_habit(self.open) else None

    def settle(self, place: int, now_s: int) -> None:
        """Ends the excursion if the series has been calm, or without points, for long enough by now."""
        if place - self._place >= CALM_POINTS or (self.open and now_s - self.open.end_s >= LEVEL_SHIFT_S):
            self.close()

    def close(self) -> None:
        if self._points > 2:  # shorter ones could excuse no anomaly
            self._precedents = self._remembered()
            self._precedents.append(_Precedent(self._place, self._points, self._level / self._points))
        if self.open:
            self.open.ongoing = False
        self.open = None
        self._level = self._points = self._run = 0

    def _begin(self) -> Excursion:
        points = [point for _, point in self._recent]
        breaks = [later for earlier, later in pairwise(points) if later.place - earlier.place > 3]
        points = points[points.index(breaks[-1]) :] if breaks else points
        excursion = Excursion(*self._key, points[0].start_s)
        for point in points:
            excursion.extend(point)
        self._recent, self._score = [], 0
        return excursion

    def _remembered(self) -> list[_Precedent]:
        return [each for each in self._precedents if each.place > self._place - HABIT_MEMORY_POINTS]

    def _is_habit(self, excursion: Excursion) -> bool:
        level, offset = excursion.level / excursion.points, excursion.offset / excursion.points
        bar = level - (1 - HABIT_REACH) * offset
        as_long = [each for each in self._remembered() if each.points >= HABIT_LENGTH * self._points]
        alike = sum((each.level - bar) * offset > 0 for each in as_long)
        return alike >= HABIT_REPEATS
