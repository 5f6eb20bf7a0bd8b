"""Exact percentiles, at position p(n+1) with interpolation, as JMeter's dashboard takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from loadfuse.model.batch import Floats, Ints, run_starts

ROUNDING = 1e-9  # slack for sums of fractional weights


def position(percentile: float, count: Floats | Ints) -> tuple[Floats, Floats]:
    """The rank (from 1) of the value just below the percentile, and the share of the way to the next."""
    place = np.maximum(np.minimum(percentile * (count + 1) / 100, count), 1)
    rank = np.floor(place)
    return rank, place - rank


def sorted_keys(groups: Ints, values: Ints, size: int) -> tuple[Ints, int]:
    """Sorts `group << bits | value`, and returns it with `bits`. Narrow keys sort much faster."""
    bits = int(values.max()).bit_length()
    keys: Ints = groups.astype(np.uint32 if size << bits < 1 << 32 else np.int64)
    keys <<= bits
    keys |= values.astype(keys.dtype, copy=False)
    keys.sort()
    return keys, bits


@dataclass(frozen=True)
class SortedGroups:
    """Values in ascending order within each of a number of groups, none of them empty."""

    keys: Ints
    bits: int
    bounds: Ints  # (groups + 1,)

    @staticmethod
    def of(groups: Ints, values: Ints, sizes: Ints) -> "SortedGroups":
        return SortedGroups(*sorted_keys(groups, values, len(sizes)), np.append(0, np.cumsum(sizes)))

    def at(self, places: Ints) -> Floats:
        return (self.keys.take(places, mode="clip") & ((1 << self.bits) - 1)).astype(np.float64)

    def percentile(self, percentile: float) -> Floats:
        rank, fraction = position(percentile, np.diff(self.bounds))
        places = self.bounds[:-1] + rank.astype(np.intp) - 1
        lower = self.at(places)
        return lower + fraction * (self.at(places + 1) - lower)

    def first_above(self, cut: int, groups: Ints) -> Ints:
        """For each of `groups`, the place of its first value above `cut`."""
        if cut < 0:
            return self.bounds[groups]
        probes = groups.astype(np.int64) << self.bits | min(cut, (1 << self.bits) - 1)
        return self.keys.searchsorted(probes.astype(self.keys.dtype), side="right")

    def values(self, groups: Ints) -> tuple[Ints, Ints]:
        """The values of `groups`, one group after the other, and how many each has."""
        sizes = self.bounds[groups + 1] - self.bounds[groups]
        return self.at(_ranges(self.bounds[groups], sizes)).astype(np.int64), sizes


class Histogram:
    """How often each whole value occurred in each group. It grows with distinct values, not with samples."""

    _VALUE_BITS = 40

    def __init__(self) -> None:
        self._keys: list[Ints] = [np.zeros(0, np.int64)]
        self._weights: list[Floats] = [np.zeros(0)]
        self._unmerged = 0

    def add(self, groups: Ints, values: Ints, weights: Floats | Ints | None = None) -> None:
        if not len(groups):
            return
        if weights is None:
            keys, bits = sorted_keys(groups, values, int(groups.max()) + 1)
            firsts = run_starts(keys)
            groups, values = keys[firsts] >> bits, keys[firsts] & ((1 << bits) - 1)
            weights = np.diff(firsts, append=len(keys))
        self._keys.append(groups.astype(np.int64) << self._VALUE_BITS | values.astype(np.int64))
        self._weights.append(weights.astype(np.float64))
        self._unmerged += len(groups)
        if self._unmerged > max(100_000, len(self._keys[0])) or len(self._keys) > 1000:
            self._merge()

    def entries(self) -> tuple[Ints, Ints, Floats]:
        """Groups, values and weights, in order of group and value."""
        self._merge()
        keys = self._keys[0]
        return keys >> self._VALUE_BITS, keys & ((1 << self._VALUE_BITS) - 1), self._weights[0]

    def regrouped(self, new_group: Ints) -> "Histogram":
        """Moves group g to `new_group[g]`, and leaves it out where that is negative."""
        self._merge()
        kept = np.flatnonzero(new_group >= 0)
        starts, ends = (self._keys[0].searchsorted(edge << self._VALUE_BITS) for edge in (kept, kept + 1))
        places = _ranges(starts, ends - starts)
        regrouped = Histogram()
        values = self._keys[0][places] & ((1 << self._VALUE_BITS) - 1)
        regrouped.add(np.repeat(new_group[kept], ends - starts), values, self._weights[0][places])
        return regrouped

    def percentiles(self, percentiles: Sequence[float], size: int, *, interpolate: bool = True) -> Floats:
        """(percentiles, size), NaN for an empty group.

        Fractional weights have no ranks to interpolate between: without `interpolate`, the result is the
        first value that brings the group to that share of its weight.
        """
        groups, values, weights = self.entries()
        found = np.full((len(percentiles), size), np.nan)
        if not len(groups):
            return found
        firsts = run_starts(groups)
        reached = np.cumsum(weights)
        before, totals = reached[firsts] - weights[firsts], np.add.reduceat(weights, firsts)
        for row, percentile in zip(found, percentiles, strict=True):
            rank, fraction = position(percentile, totals) if interpolate else (percentile / 100 * totals, 0)
            lower = values.take(reached.searchsorted(before + rank - ROUNDING), mode="clip")
            upper = values.take(reached.searchsorted(before + (rank + 1) - ROUNDING), mode="clip")
            row[groups[firsts]] = lower + fraction * (upper - lower)
        return found

    def _merge(self) -> None:
        if self._unmerged:
            keys, weights = np.concatenate(self._keys), np.concatenate(self._weights)
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            firsts = run_starts(keys)
            self._keys, self._weights = [keys[firsts]], [np.add.reduceat(weights[order], firsts)]
            self._unmerged = 0


def _ranges(starts: Ints, sizes: Ints) -> Ints:
    """The ranges start .. start + size, one after the other."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
