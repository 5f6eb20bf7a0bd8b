"""Values, summed up by track and second. Every rule and figure reads these instead of the samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import AT_CUT, SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import SortedGroups
from loadfuse.model.batch import Batch, Floats, Ints
from loadfuse.model.dimensions import FAILED_ALONE, TRANSACTION, Contexts
from loadfuse.rules.model import code_matches


@dataclass(frozen=True)
class SortedSeconds:
    """One column's values by group: all that has to be kept for a later percentile."""

    track: Ints
    second: Ints
    last_s: int
    groups: SortedGroups


class SecondAggregates:
    """A group for each track and second with values. An aggregate is computed once, when first asked for."""

    def __init__(self, contexts: Contexts, tracks: Ints, seconds: Ints, columns: Mapping[str, Any]) -> None:
        self.columns = columns  # this and the next two have a row for each sample, or value of a series
        self.sample_tracks = tracks
        self.sample_seconds = seconds
        self.first_s, self.last_s = int(seconds.min()), int(seconds.max())
        span = self.last_s - self.first_s + 1
        slots = tracks * span + (seconds - self.first_s)
        slot_sizes = np.bincount(slots)
        occupied = np.flatnonzero(slot_sizes)
        self._sizes = slot_sizes[occupied]
        slot_sizes[occupied] = np.arange(len(occupied))
        self._sample_groups = slot_sizes.take(slots)
        self.track, offsets = np.divmod(occupied, span)
        self.second = offsets + self.first_s
        self._contexts = contexts
        self._computed: Aggregates = {}
        self._sorted: dict[str, SortedSeconds] = {}

    @staticmethod
    def of(batch: Batch | None, contexts: Contexts) -> "SecondAggregates | None":
        if not batch:
            return None
        tracks = contexts.track.take(batch.context)
        return SecondAggregates(contexts, tracks, batch.end_ms // 1000, vars(batch))

    def sorted(self, column: str) -> SortedSeconds:
        if column not in self._sorted:
            groups = SortedGroups.of(self._sample_groups, self.columns[column], self._sizes)
            self._sorted[column] = SortedSeconds(self.track, self.second, self.last_s, groups)
        return self._sorted[column]

    def single_times(self) -> str:
        """The column with one request's time. A row that sums several has only their mean."""
        if self.columns["count"].max() == 1:
            return "elapsed_ms"
        self.columns = {**self.columns, "mean_ms": self.columns["elapsed_ms"] // self.columns["count"]}
        return "mean_ms"

    def merged(self, column: str, chosen: Ints, targets: Ints) -> tuple[Ints, SortedGroups]:
        """Sorts the values of the chosen groups by their `targets`. Returns each target, and its values."""
        filled, merged = np.unique(targets, return_inverse=True)
        if len(filled) == len(self._sizes):
            return targets, self.sorted(column).groups
        groups, values = np.full(len(self._sizes), -1), self.columns[column]
        groups[chosen] = merged
        groups = groups.take(self._sample_groups)
        if len(chosen) < len(self._sizes):
            groups, values = groups[groups >= 0], values[groups >= 0]
        sizes = np.bincount(merged, self._sizes[chosen]).astype(np.intp)
        return filled, SortedGroups.of(groups, values, sizes)

    def aggregates(self, wanted: Iterable[Aggregator], chosen: Ints) -> Aggregates:
        """Of each chosen group."""
        found: Aggregates = {}
        for aggregator in wanted:
            if aggregator.operation not in AT_CUT:
                if aggregator not in self._computed:
                    self._computed[aggregator] = self._of_every_group(aggregator)
                found[aggregator] = self._computed[aggregator].take(chosen)
            elif aggregator not in found:
                found |= self._around_cut(aggregator.column, aggregator.cut, chosen)
        return found

    def _of_every_group(self, aggregator: Aggregator) -> Floats:
        operation = aggregator.operation
        if operation is Operation.ROWS or (aggregator == SAMPLES and self.columns["count"].max() == 1):
            return self._sizes.astype(np.float64)
        if operation is Operation.FAILED_ALONE:
            return np.where(self._contexts.tracks["flags"][self.track] & FAILED_ALONE, self._sizes, 0.0)
        if operation in (Operation.MIN, Operation.MAX) and aggregator.column in self._sorted:
            groups = self._sorted[aggregator.column].groups
            return groups.at(groups.bounds[:-1] if operation is Operation.MIN else groups.bounds[1:] - 1)
        values = self._values(aggregator).astype(np.float64)
        values = values * values if operation is Operation.SQUARES else values
        return aggregator.pooled(values, self._sample_groups, len(self._sizes))

    def _values(self, aggregator: Aggregator) -> Ints:
        values: Ints = self.columns["count" if aggregator.column == "code" else aggregator.column]
        if not aggregator.codes and aggregator.operation is not Operation.UNCODED:
            return values
        contexts, codes = self._contexts, self._contexts.catalogs["code"].specimens
        counts = np.array([code_matches(code, aggregator.codes) for code in codes])[contexts["code"]]
        if aggregator.column != "code":
            # JMeter leaves a failed transaction's code empty, so it may well be an exempt one.
            is_transaction = contexts["flags"] & TRANSACTION != 0
            uncoded = np.array([not code for code in codes])[contexts["code"]] & is_transaction
            counts = uncoded if aggregator.operation is Operation.UNCODED else ~counts & ~uncoded
        return np.where(counts[self.columns["context"]], values, 0)

    def _around_cut(self, column: str, cut: int, chosen: Ints) -> Aggregates:
        groups = self.sorted(column).groups
        above = groups.first_above(cut, chosen)
        low_rows = (above - groups.bounds[chosen]).astype(np.float64)
        low_max = np.where(low_rows, groups.at(above - 1), -np.inf)
        high_min = np.where(low_rows < self._sizes[chosen], groups.at(above), np.inf)
        found = zip(AT_CUT, (low_rows, low_max, high_min), strict=True)
        return {Aggregator(operation, column, cut=cut): values for operation, values in found}
