"""What the samples of remote engines or saved results show of the load."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.model.batch import Batch, Ints, run_starts
from loadfuse.model.dimensions import OF_TRANSACTION, TRANSACTION, Contexts


@dataclass(frozen=True)
class Trail:
    """The samples of one thread, or of several that share a name."""

    thread: str
    requests: int
    first_ms: int
    last_start_ms: int
    last_ms: int
    last_failure_ms: int  # 0 for none


@dataclass(frozen=True)
class EngineEvidence:
    trails: Sequence[Trail]
    requests: Mapping[str, Counter[str]] = field(default_factory=dict)  # by group's name and label
    threads: Mapping[int, int] = field(default_factory=dict)  # by second, as its last sample reported


@dataclass(frozen=True)
class Evidence:
    engines: Mapping[str, EngineEvidence]
    is_by_thread: bool = True  # each trail is one thread's
    hides_parents: bool = False  # parent samples stand for their requests
    ended_by_itself: bool = False  # as an engine tells its controller; no file does


class Tally:
    """Gathers what trails leave out."""

    def __init__(self, plan: PlannedLoad, contexts: Contexts) -> None:
        self._contexts = contexts
        self._requests: Ints = np.zeros(0, np.int64)  # by context
        self._threads: dict[int, dict[int, int]] = defaultdict(dict)  # by engine and second
        self._needs_threads = not all(group.sure_requests for group in plan.main_groups)

    def add(self, samples: Batch) -> None:
        counts = np.bincount(samples.context, samples.count, len(self._contexts)).astype(np.int64)
        counts[: len(self._requests)] += self._requests
        self._requests = counts
        if self._needs_threads and (samples := samples[samples.threads > 0]):
            engines = self._contexts["engine"][samples.context]
            order = np.lexsort((samples.threads, -samples.end_ms, engines))
            columns = engines[order], samples.end_ms[order] // 1000, samples.threads[order]
            for engine, second, threads in np.stack(columns).T[run_starts(*columns[:2])].tolist():
                self._threads[engine][second] = threads

    def with_trails(self, trails: Mapping[str, Sequence[Trail]]) -> dict[str, EngineEvidence]:
        """Both by engine."""
        contexts, catalogs = self._contexts, self._contexts.catalogs
        requests: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for context in np.flatnonzero(self._requests).tolist():
            if not (contexts["flags"][context] & TRANSACTION or contexts["element"][context]):
                group, label = (catalogs[name].names[contexts[name][context]] for name in ("group", "label"))
                by_label = requests[contexts["engine"][context]][group]
                by_label[label.removesuffix(OF_TRANSACTION)] += int(self._requests[context])
        engines = zip(trails, catalogs["engine"].ids(trails).tolist(), strict=True)
        return {name: EngineEvidence(trails[name], requests[it], self._threads[it]) for name, it in engines}
