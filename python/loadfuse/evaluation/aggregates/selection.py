"""Which tracks each rule and figure reads."""

import numpy as np

from loadfuse.model.batch import Bools, Floats, Ints
from loadfuse.model.dimensions import OUTSIDE_MAIN, TRANSACTION, UNMEASURED, Combinations, Contexts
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


class Selection:
    """Maps tracks to the rows of one figure: a single row, or under `each(...)` a row per label."""

    def __init__(
        self, contexts: Contexts, scope: Scope, *, element: int = 0, skipped: int = UNMEASURED
    ) -> None:
        self._tracks, self._labels = contexts.tracks, contexts.labels
        self.scope = scope
        self._element = element
        self._skipped_flags = skipped
        self._row_of_label: dict[int, int] = {}
        self._rows = np.zeros(0, np.intp)

    @staticmethod
    def of_rule(contexts: Contexts, rule: Rule) -> "Selection":
        skipped = OUTSIDE_MAIN if rule.action is Action.STOP else 0
        if rule.metric.feed is Feed.SERIES:  # it arrives already cut to the rule's scope
            return Selection(contexts, Scope(), skipped=skipped)
        element = 0 if rule.metric.feed is Feed.FINDINGS else rule.element
        return Selection(contexts, rule.scope, element=element, skipped=skipped | rule.skipped_flags)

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
    def are_transactions(self) -> Bools:
        """Which tracks are transactions in scope."""
        transactions: Bools = (self.rows != UNSELECTED) & (self._tracks["flags"] & TRANSACTION != 0)
        return transactions

    def label_name(self, row: int) -> str | None:
        if self.scope.kind is ScopeKind.EACH:
            return self._labels.names[self.labels[row]]
        return self.scope.text if self.scope.kind is ScopeKind.LABEL else None

    def worst_row(self, values: Floats, *, below: bool) -> int:
        """The row furthest in the bad direction. Among equals the name decides, not the order of arrival."""
        if len(values) == 1:
            return 0
        worst = np.flatnonzero(values == (np.nanmin(values) if below else np.nanmax(values))).tolist()
        labels, names = self.labels, self._labels.names
        return int(min(worst, key=lambda row: names[labels[row]]))

    def _rows_from(self, first: int) -> Ints:
        labels, flags, elements = (self._tracks[name][first:] for name in ("label", "flags", "element"))
        wanted = (elements == self._element) & (flags & self._skipped_flags == 0)
        if self.scope.kind is ScopeKind.WHOLE_TEST:
            return np.where(wanted, 0, UNSELECTED)
        rows = np.full(len(wanted), UNSELECTED)
        for place, label in zip(np.flatnonzero(wanted), labels[wanted].tolist(), strict=True):
            if label and self.scope.covers(self._labels.specimens[label]):
                row = self._row_of_label.setdefault(label, len(self._row_of_label))
                rows[place] = row if self.scope.kind is ScopeKind.EACH else 0
        return rows
