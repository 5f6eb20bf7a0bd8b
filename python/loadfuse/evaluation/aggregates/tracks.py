"""Tracks: the finest groups of samples that a rule can tell apart, and which of them each rule reads."""

from __future__ import annotations

import numpy as np

from loadfuse.model.batch import (
    FLAG_COMBINATIONS,
    NESTED,
    OUTSIDE_MAIN,
    TRANSACTION,
    UNMEASURED,
    Batch,
    Bools,
    Floats,
    Ints,
)
from loadfuse.model.catalog import Catalog
from loadfuse.rules.model import Action, Feed, Rule, Scope, ScopeKind

UNSELECTED = -1


class Tracks:
    """Numbers each combination of label, flags and source as it first appears."""

    def __init__(self, labels: Catalog) -> None:
        self.labels = labels
        self.label = self.flags = self.source = np.zeros(0, np.intp)
        self._ids = np.full((1, 1, FLAG_COMBINATIONS), UNSELECTED, np.intp)  # by source, label and flags

    def __len__(self) -> int:
        return len(self.label)

    @property
    def are_shown(self) -> Bools:
        """Which tracks make up their labels' figures."""
        shown: Bools = (self.source == 0) & (self.flags & UNMEASURED == 0)
        return shown

    def of(self, batch: Batch) -> Ints:
        sources, labels = int(batch.source.max()) + 1, len(self.labels.names)
        known_sources, known_labels, _ = self._ids.shape
        if sources > known_sources or labels > known_labels:
            room = (0, max(0, sources - known_sources)), (0, max(0, labels - known_labels)), (0, 0)
            self._ids = np.pad(self._ids, room, constant_values=UNSELECTED)
        keys = batch.label.astype(np.intp)
        if sources > 1:
            keys += batch.source.astype(np.intp) * self._ids.shape[1]
        keys *= FLAG_COMBINATIONS
        keys += batch.flags
        tracks = self._ids.take(keys)
        if tracks.min() != UNSELECTED:
            return tracks
        new = np.unique(keys[tracks == UNSELECTED])
        self._ids.put(new, np.arange(len(new)) + len(self))
        source, label, flags = np.unravel_index(new, self._ids.shape)
        self.source = np.append(self.source, source)
        self.label = np.append(self.label, label)
        self.flags = np.append(self.flags, flags)
        return self._ids.take(keys)


class Selection:
    """Maps tracks to the rows of one figure: a single row, or under `each(...)` a row per label."""

    def __init__(
        self, tracks: Tracks, scope: Scope, *, source: int = 0, excluded_flags: int = UNMEASURED
    ) -> None:
        self._tracks = tracks
        self.scope = scope
        self._source = source
        self._excluded_flags = excluded_flags
        self._row_of_label: dict[int, int] = {}
        self._rows = np.zeros(0, np.intp)

    @staticmethod
    def of_rule(tracks: Tracks, rule: Rule) -> Selection:
        excluded = OUTSIDE_MAIN if rule.action is Action.STOP else 0
        if rule.metric.feed in (Feed.THREADS, Feed.FUNCTION):  # these arrive already cut to the rule's scope
            return Selection(tracks, Scope(), excluded_flags=excluded)
        whole_test = rule.scope.kind is ScopeKind.WHOLE_TEST
        excluded |= NESTED if rule.as_handed else TRANSACTION if whole_test else UNMEASURED
        source = 0 if rule.metric.feed is Feed.ANOMALIES else rule.source
        return Selection(tracks, rule.scope, source=source, excluded_flags=excluded)

    @property
    def rows(self) -> Ints:
        """The row of each track, or UNSELECTED."""
        if len(self._rows) < len(self._tracks):
            self._rows = np.append(self._rows, self._rows_from(len(self._rows)))
        return self._rows

    @property
    def size(self) -> int:
        return len(self.labels) if self.scope.kind is ScopeKind.EACH else 1

    @property
    def labels(self) -> list[int]:
        """The ids of the labels in scope; under `each(...)`, in the order of their rows."""
        self.rows  # noqa: B018 - catches up with new tracks
        return list(self._row_of_label)

    @property
    def flags(self) -> Ints:
        """Of each track in scope."""
        flags: Ints = self._tracks.flags[self.rows != UNSELECTED]
        return flags

    def label_name(self, row: int) -> str | None:
        if self.scope.kind is ScopeKind.EACH:
            return self._tracks.labels.names[self.labels[row]]
        return self.scope.text if self.scope.kind is ScopeKind.LABEL else None

    def worst_row(self, values: Floats, *, below: bool) -> int:
        """The row furthest in the bad direction. Among equals the name decides, not the order of arrival."""
        if len(values) == 1:
            return 0
        worst = np.flatnonzero(values == (np.nanmin(values) if below else np.nanmax(values))).tolist()
        labels, names = self.labels, self._tracks.labels.names
        return int(min(worst, key=lambda row: names[labels[row]]))

    def _rows_from(self, first: int) -> Ints:
        tracks = self._tracks
        wanted = (tracks.source[first:] == self._source) & (tracks.flags[first:] & self._excluded_flags == 0)
        if self.scope.kind is ScopeKind.WHOLE_TEST:
            return np.where(wanted, 0, UNSELECTED)
        rows = np.full(len(wanted), UNSELECTED)
        for place, label in zip(np.flatnonzero(wanted), tracks.label[first:][wanted].tolist(), strict=True):
            if label and self.scope.covers(tracks.labels.specimens[label]):
                row = self._row_of_label.setdefault(label, len(self._row_of_label))
                rows[place] = row if self.scope.kind is ScopeKind.EACH else 0
        return rows
