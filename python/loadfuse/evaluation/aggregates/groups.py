"""When each main thread group ran, and which groups feed a rule."""

from math import ceil

import numpy as np

from loadfuse.delivery.schedule import Schedule
from loadfuse.evaluation.aggregates.selection import Selection
from loadfuse.model.batch import Bools, Floats
from loadfuse.model.dimensions import Contexts


class Groups:
    """Until a source names one, all load counts as one group that always runs."""

    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self._spans: dict[int, list[list[int]]] = {}
        self._threads: dict[int, int] = {}
        self._arrivals: dict[int, list[tuple[Schedule, float]]] = {}

    @property
    def has_open_model(self) -> bool:
        return bool(self._arrivals)

    def note_running(self, name: str, start_s: int, until_s: int, threads: int = 0) -> None:
        """It ran throughout those seconds, which may be none, and now has that many threads."""
        group = self._contexts.catalogs["group"].ids([name]).item()
        self._threads[group], spans = threads, self._spans.setdefault(group, [])
        if spans and start_s <= spans[-1][1] and spans[-1][0] <= until_s:
            spans[-1] = [min(start_s, spans[-1][0]), max(until_s, spans[-1][1])]
        elif start_s < until_s:
            spans.append([start_s, until_s])

    def note_schedule(self, name: str, schedule: Schedule, start_ms: int) -> None:
        """Of an Open Model Thread Group on one engine."""
        first_s, last_s = (start_ms / 1000 + seconds for seconds in schedule.busy_s)
        self.note_running(name, ceil(first_s), int(last_s))
        group = self._contexts.catalogs["group"].ids([name]).item()
        self._arrivals.setdefault(group, []).append((schedule, start_ms / 1000))

    def threads(self, selection: Selection) -> Floats:
        """By row, those of its groups. inf where they are unknown."""
        counts = self._feeding(selection) @ np.array([self._threads[group] for group in self._spans])
        return np.where(counts > 0, counts, np.inf)

    def running(
        self, selection: Selection, start_s: int, until_s: int, *, only_closed: bool = False
    ) -> Bools:
        """(rows, seconds): whether any of the row's groups ran."""
        running = np.zeros((len(self._spans), until_s - start_s), bool)
        for seconds, (group, spans) in zip(running, self._spans.items(), strict=True):
            for first_s, last_s in () if only_closed and group in self._arrivals else spans:
                seconds[max(0, first_s - start_s) : max(0, last_s - start_s)] = True
        by_row: Bools = self._feeding(selection) @ running | (not self._spans)
        return by_row

    def arrivals(self, selection: Selection, start_s: int, until_s: int) -> Floats:
        """(rows, seconds): the fewest that are scheduled around each second, as no clock is exact."""
        around_s = np.arange(start_s, until_s) + np.array([[-0.5], [1.5]])
        rates = np.zeros((len(self._spans), until_s - start_s))
        for own, group in zip(rates, self._spans, strict=True):
            for schedule, begun_s in self._arrivals.get(group, ()):
                own += schedule.rate_at(around_s - begun_s).min(axis=0)
        return self._feeding(selection) @ rates

    def _feeding(self, selection: Selection) -> Bools:
        """(rows, groups). A row that no known group has fed may be fed by any."""
        rows = selection.rows[self._contexts.track]
        fed = np.zeros((selection.size + 1, len(self._contexts.catalogs["group"].names)), bool)
        fed[rows, self._contexts["group"]] = True
        known = fed[:-1, list(self._spans)]
        return known | ~known.any(axis=1, keepdims=True) | selection.is_whole_test
