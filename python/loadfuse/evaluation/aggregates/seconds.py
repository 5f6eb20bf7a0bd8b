"""A batch, summed up by track and second. Every rule and figure reads these instead of the samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import AROUND_CUT, SAMPLES, Aggregates, Aggregator, Operation
from loadfuse.evaluation.aggregates.percentiles import SortedGroups
from loadfuse.model.batch import TRANSACTION, Batch, Floats, Ints
from loadfuse.model.catalog import Catalog
from loadfuse.rules.model import code_matches


@dataclass(frozen=True)
class SortedSeconds:
    """One column's values by cell: all that has to be kept for a later percentile."""

    track: Ints
    second: Ints
    last_s: int
    groups: SortedGroups


class SecondAggregates:
    """A cell for each track and second with samples. A aggregator is computed once, when first asked for."""

    def __init__(self, batch: Batch, sample_tracks: Ints, codes: Catalog) -> None:
        self.batch = batch
        self.sample_tracks = sample_tracks
        self.sample_seconds = batch.end_ms // 1000
        self.first_s, self.last_s = int(self.sample_seconds.min()), int(self.sample_seconds.max())
        span = self.last_s - self.first_s + 1
        slots = sample_tracks * span + (self.sample_seconds - self.first_s)
        slot_sizes = np.bincount(slots)
        occupied = np.flatnonzero(slot_sizes)
        self.sizes = slot_sizes[occupied]
        slot_sizes[occupied] = np.arange(len(occupied))
        self.sample_cells = slot_sizes.take(slots)
        self.track, offsets = np.divmod(occupied, span)
        self.second = offsets + self.first_s
        self._codes = codes
        self._computed: Aggregates = {}
        self._sorted: dict[str, SortedSeconds] = {}

    def sorted(self, column: str) -> SortedSeconds:
        if column not in self._sorted:
            groups = SortedGroups.of(self.sample_cells, getattr(self.batch, column), self.sizes)
            self._sorted[column] = SortedSeconds(self.track, self.second, self.last_s, groups)
        return self._sorted[column]

    def merged(self, column: str, cells: Ints, targets: Ints) -> tuple[Ints, SortedGroups]:
        """Sorts the values of `cells` by their `targets`. Returns each group's target, and the groups."""
        filled, cell_groups = np.unique(targets, return_inverse=True)
        if len(filled) == len(self.sizes):
            return targets, self.sorted(column).groups
        groups, values = np.full(len(self.sizes), -1), getattr(self.batch, column)
        groups[cells] = cell_groups
        groups = groups.take(self.sample_cells)
        if len(cells) < len(self.sizes):
            groups, values = groups[groups >= 0], values[groups >= 0]
        return filled, SortedGroups.of(
            groups, values, np.bincount(cell_groups, self.sizes[cells]).astype(np.intp)
        )

    def aggregates(self, wanted: Iterable[Aggregator], cells: Ints) -> Aggregates:
        """Each wanted aggregator of each of `cells`."""
        found: Aggregates = {}
        for aggregator in wanted:
            if aggregator.operation not in AROUND_CUT:
                if aggregator not in self._computed:
                    self._computed[aggregator] = self._of_every_cell(aggregator)
                found[aggregator] = self._computed[aggregator].take(cells)
            elif aggregator not in found:
                found |= self._around_cut(aggregator.column, aggregator.cut, cells)
        return found

    def _of_every_cell(self, aggregator: Aggregator) -> Floats:
        if aggregator.operation is Operation.ROWS or (aggregator == SAMPLES and self.batch.count.max() == 1):
            return self.sizes.astype(np.float64)
        if aggregator.operation in (Operation.MIN, Operation.MAX) and aggregator.column in self._sorted:
            groups = self._sorted[aggregator.column].groups
            return groups.at(
                groups.bounds[:-1] if aggregator.operation is Operation.MIN else groups.bounds[1:] - 1
            )
        values = self._values(aggregator).astype(np.float64)
        return aggregator.pooled(
            values * values if aggregator.operation is Operation.SQUARES else values,
            self.sample_cells,
            len(self.sizes),
        )

    def _values(self, aggregator: Aggregator) -> Ints:
        batch = self.batch
        values: Ints = getattr(batch, aggregator.column)
        if not aggregator.codes and aggregator.operation is not Operation.UNCODED:
            return values
        codes = self._codes.specimens
        listed = np.array([code_matches(code, aggregator.codes) for code in codes])[batch.code]
        if aggregator.column == "code":
            return np.where(listed, batch.count, 0)
        # JMeter leaves a failed transaction's code empty, so it may well be an exempt one.
        uncoded = np.array([not code for code in codes])[batch.code] & (batch.flags & TRANSACTION != 0)
        return np.where(
            uncoded if aggregator.operation is Operation.UNCODED else ~listed & ~uncoded, values, 0
        )

    def _around_cut(self, column: str, cut: int, cells: Ints) -> Aggregates:
        groups = self.sorted(column).groups
        above = groups.first_above(cut, cells)
        low_rows = (above - groups.bounds[cells]).astype(np.float64)
        low_max = np.where(low_rows, groups.at(above - 1), -np.inf)
        high_min = np.where(low_rows < self.sizes[cells], groups.at(above), np.inf)
        return {
            Aggregator(kind, column, cut=cut): values
            for kind, values in zip(AROUND_CUT, (low_rows, low_max, high_min), strict=True)
        }
