"""Which tracks each rule and figure reads."""

import numpy as np

from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.model.dimensions import (
    FAILED_ALONE,
    OUTSIDE_MAIN,
    TRANSACTION,
    UNMEASURED,
    Combinations,
    Contexts,
)
from loadfuse.model.result import Action
from loadfuse.rules.model import Feed, Rule, Scope, ScopeKind

UNSELECTED = -1


def are_shown(tracks: Combinations) -> Bools:
    """Which tracks make up their labels' figures."""
    shown: Bools = (tracks["element"] == 0) & (tracks["flags"] & UNMEASURED == 0)
    return shown


def are_requests(combinations: Combinations) -> Bools:
    """Which tracks, or contexts, make up the whole test's figures."""
    requests: Bools = (combinations["element"] == 0) & (combinations["flags"] & TRANSACTION == 0)
    return requests


def failed_alone(combinations: Combinations) -> Bools:
    """Which are transactions that count among the whole test's errors."""
    failed: Bools = (combinations["element"] == 0) & (combinations["flags"] & FAILED_ALONE != 0)
    return failed


class Selection:
    """Maps tracks to the rows of one figure: one row, or under `each(...)` one per label.

    A name that a transaction and a sampler share has a row for each.
    """

    def __init__(
        self,
        contexts: Contexts,
        scope: Scope,
        *,
        element: int = 0,
        skipped: int = UNMEASURED,
        lone_failures: bool = False,
    ) -> None:
        self._tracks, self._labels = contexts.tracks, contexts.labels
        self.scope = scope
        self._element = element
        self._skipped_flags = skipped
        self._takes_lone_failures = lone_failures
        self._label_ids: dict[int, None] = {}
        self._row_of_key: dict[int, int] = {}
        self._label_of_row: list[int] = []
        self._rows = np.zeros(0, np.intp)

    @staticmethod
    def of_rule(contexts: Contexts, rule: Rule) -> "Selection":
        skipped = OUTSIDE_MAIN if rule.action is Action.STOP else 0
        if rule.metric.feed is Feed.SERIES:  # it arrives already cut to the rule's scope
            return Selection(contexts, Scope(), skipped=skipped)
        element = 0 if rule.metric.feed is Feed.FINDINGS else rule.element
        skipped |= rule.skipped_flags
        return Selection(
            contexts, rule.scope, element=element, skipped=skipped, lone_failures=rule.counts_lone_failures
        )

    @property
    def rows(self) -> Ints:
        """The row of each track, or UNSELECTED."""
        if len(self._rows) < len(self._tracks):
            self._rows = np.append(self._rows, self._rows_from(len(self._rows)))
        return self._rows

    @property
    def size(self) -> int:
        self.rows  # noqa: B018 - catches up with new tracks
        return max(len(self._label_of_row), int(self.scope.kind is not ScopeKind.EACH))

    @property
    def is_whole_test(self) -> bool:
        return self.scope.kind is ScopeKind.WHOLE_TEST and not self._element

    @property
    def labels(self) -> list[int]:
        """The ids of the labels in scope."""
        self.rows  # noqa: B018 - catches up with new tracks
        return list(self._label_ids)

    @property
    def are_transactions(self) -> Bools:
        """Which tracks are transactions in scope."""
        transactions: Bools = (self.rows != UNSELECTED) & (self._tracks["flags"] & TRANSACTION != 0)
        return transactions

    def label_name(self, row: int) -> str | None:
        if self.scope.kind is ScopeKind.EACH or self.size > 1:
            return self._labels.names[self._label_of_row[row]]
        return self.scope.text if self.scope.kind is ScopeKind.LABEL else None

    def worst_row(self, values: Floats, *, below: bool) -> int:
        """The row furthest in the bad direction. Among equals the name decides, not the order of arrival."""
        if len(values) == 1:
            return 0
        worst = np.flatnonzero(values == (np.nanmin(values) if below else np.nanmax(values))).tolist()
        return int(min(worst, key=lambda row: self._labels.names[self._label_of_row[row]]))

    def _rows_from(self, first: int) -> Ints:
        labels, flags, elements = (self._tracks[name][first:] for name in ("label", "flags", "element"))
        if self._takes_lone_failures:
            flags = np.where(flags & FAILED_ALONE, flags & ~TRANSACTION, flags)
        wanted = (elements == self._element) & (flags & self._skipped_flags == 0)
        if self.scope.kind is ScopeKind.WHOLE_TEST:
            return np.where(wanted, 0, UNSELECTED)
        rows = np.full(len(wanted), UNSELECTED)
        for place, label in zip(np.flatnonzero(wanted), labels[wanted].tolist(), strict=True):
            if label and self.scope.covers(self._labels.specimens[label]):
                self._label_ids[label] = None
                rows[place] = self._row_of(label)
        return rows

    def _row_of(self, label: int) -> int:
        is_apart = self.scope.kind is ScopeKind.LABEL and self._labels.are_transactions[label]
        key = label if self.scope.kind is ScopeKind.EACH else int(is_apart)
        if key not in self._row_of_key:
            self._row_of_key[key] = len(self._label_of_row)
            self._label_of_row.append(label)
        return self._row_of_key[key]
