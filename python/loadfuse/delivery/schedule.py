"""A rate over time, such as the schedule of an Open Model Thread Group."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loadfuse.model.batch import Floats

_STEP = re.compile(r"(rate|random_arrivals|even_arrivals|pause)\s*\(([^()]*)\)")
_AMOUNT = re.compile(r"(\d*\.?\d+)\s*(?:/|per)?\s*(ms|[smhd])?[a-z]*")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Schedule:
    """Arrivals per second, changing evenly from each point in time to the next."""

    seconds: tuple[float, ...]
    rates: tuple[float, ...]

    @staticmethod
    def of(text: str) -> "Schedule | None":
        text = _COMMENT.sub("", text.lower())
        steps = [(kind, _AMOUNT.findall(amounts)) for kind, amounts in _STEP.findall(text)]
        if "${" in text or not steps or not all(amounts for _, amounts in steps):
            return None
        rates = [float(it[0][0]) / SECONDS[it[0][1]] if kind == "rate" else None for kind, it in steps]
        points, now_s, rate = [(0.0, 0.0)], 0.0, 0.0
        for (kind, amounts), own, following in zip(steps, rates, [*rates[1:], None], strict=True):
            if own is not None:
                rate = own
                continue
            until_s = now_s + sum(float(number) * SECONDS[unit] for number, unit in amounts)
            first, last = (0, 0) if kind == "pause" else (rate, rate if following is None else following)
            points += [(now_s, first), (until_s, last)]
            now_s = until_s
        return Schedule(*zip(*points, strict=True))

    @staticmethod
    def of_ramps(ramps: Iterable[Sequence[float]], unit_s: float) -> "Schedule":
        """Each has a first rate, a last rate and a length."""
        points = [(0.0, 0.0)]
        for first, last, length in ramps:
            now_s = points[-1][0]
            points += [(now_s, first / unit_s), (now_s + length * unit_s, last / unit_s)]
        return Schedule(*zip(*points, strict=True))

    def rate_at(self, seconds: Floats) -> Floats:
        return np.interp(seconds, self.seconds, self.rates, left=0, right=0)

    @cached_property
    def _arrivals(self) -> tuple[Floats, Floats]:
        """Even steps in time, and the arrivals that are due by each."""
        seconds = np.linspace(0, self.seconds[-1], 10_001)
        return seconds, np.cumsum(self.rate_at(seconds)) * seconds[1]

    def fewest_arrivals(self, until_s: float) -> int:
        """JMeter rounds the count of each step down, and may put any of them later."""
        seconds, arrivals = self._arrivals
        due = np.interp(until_s, seconds, arrivals)
        return int(0.99 * due - 3 * max(0, arrivals[-1] - due) ** 0.5) - len(self.seconds)

    @cached_property
    def busy_s(self) -> tuple[float, float]:
        """When the first arrival is due, and when the last. Both are 0 if there is none."""
        seconds, arrivals = self._arrivals
        if arrivals[-1] < 2:
            return 0, 0
        first, last = seconds[arrivals.searchsorted([1, arrivals[-1] - 1])].tolist()
        return first, last

    @property
    def longest_lull_s(self) -> float:
        """The longest time in which no more than a few arrivals are due."""
        seconds, arrivals = self._arrivals
        return float(np.bincount(np.unique(arrivals // 5, return_inverse=True)[1]).max() * seconds[1])
