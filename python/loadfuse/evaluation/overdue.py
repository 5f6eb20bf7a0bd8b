"""Which unanswered requests are overdue."""

from dataclasses import dataclass, replace

import numpy as np

from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.model.batch import Batch, Bools, Floats
from loadfuse.model.dimensions import Contexts

# Far older than any answered wait: by a factor for slow requests, and by a margin for quick ones
OVERDUE_FACTOR = 2
OVERDUE_MARGIN_MS = 1000


@dataclass(frozen=True)
class Unanswered:
    """The requests in flight as one second ends, each aged in `elapsed_ms`."""

    requests: Batch
    due_ms: Floats  # the age from which each is overdue; NaN while its label has had no answer
    contexts: Contexts

    @property
    def second(self) -> int:
        return int(self.requests.end_ms[0]) // 1000

    def are_overdue(self, least_ms: float, untried_ms: float) -> Bools:
        """And older than `least_ms`. `untried_ms` is the limit for a label that has had no answer."""
        return self.requests.elapsed_ms > np.maximum(np.nan_to_num(self.due_ms, nan=untried_ms), least_ms)

    def overdue(self, least_ms: float, untried_ms: float) -> SecondAggregates | None:
        """As if they had all just failed."""
        requests = self.requests[self.are_overdue(least_ms, untried_ms)]
        return SecondAggregates.of(replace(requests, errors=requests.count), self.contexts)


class AnsweredWaits:
    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self._longest_ms = np.zeros(0, np.int64)  # by context; -1 for none

    def add(self, batch: Batch) -> None:
        """A wait runs from start to end, whatever time the sampler leaves out."""
        if lacking := len(self._contexts) - len(self._longest_ms):
            self._longest_ms = np.append(self._longest_ms, np.full(lacking, -1))
        np.maximum.at(self._longest_ms, batch.context, batch.end_ms - batch.start_ms)

    def of(self, in_flight: Batch) -> Unanswered:
        labels = self._contexts["label"]
        by_label = np.full(len(self._contexts.labels.names), -1)
        np.maximum.at(by_label, labels[: len(self._longest_ms)], self._longest_ms)
        longest_ms = by_label[labels[in_flight.context]]
        due_ms = np.where(longest_ms < 0, np.nan, OVERDUE_FACTOR * longest_ms + OVERDUE_MARGIN_MS)
        return Unanswered(in_flight, due_ms, self._contexts)
