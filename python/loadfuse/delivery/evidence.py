"""What the samples of remote engines or saved results show of the load."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.model.batch import Batch, run_starts
from loadfuse.model.dimensions import OF_TRANSACTION, TRANSACTION, Contexts


@dataclass(frozen=True, eq=False)  # threads that run in lockstep leave like trails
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
    requests: dict[str, Counter[str]]  # this and the next by group's name and label
    failures: dict[str, Counter[str]]
    threads: Mapping[int, int]  # by second, as its last sample reported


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
        self._counts = np.zeros((2, 0), np.int64)  # by context: the samples, and the failed ones
        self._threads: dict[int, dict[int, int]] = defaultdict(dict)  # by engine and second
        self._needs_threads = not all(group.sure_requests for group in plan.main_groups)

    def add(self, samples: Batch) -> None:
        if lacking := len(self._contexts) - self._counts.shape[1]:
            self._counts = np.pad(self._counts, ((0, 0), (0, lacking)))
        for sums, column in zip(self._counts, (samples.count, samples.errors), strict=True):
            sums += np.bincount(samples.context, column, len(sums)).astype(np.int64)
        if self._needs_threads and (samples := samples[samples.threads > 0]):
            engines = self._contexts["engine"][samples.context]
            order = np.lexsort((samples.threads, -samples.end_ms, engines))
            columns = engines[order], samples.end_ms[order] // 1000, samples.threads[order]
            for engine, second, threads in np.stack(columns).T[run_starts(*columns[:2])].tolist():
                self._threads[engine][second] = threads

    def with_trails(self, trails: Mapping[str, Sequence[Trail]]) -> dict[str, EngineEvidence]:
        """Both by engine."""
        contexts, catalogs = self._contexts, self._contexts.catalogs
        engines = {
            engine: EngineEvidence(
                trails[name], defaultdict(Counter), defaultdict(Counter), self._threads[engine]
            )
            for name, engine in zip(trails, catalogs["engine"].ids(trails).tolist(), strict=True)
        }
        for context, (count, failures) in enumerate(self._counts.T.tolist()):
            if (
                count
                and not contexts["element"][context]
                and (own := engines.get(contexts["engine"][context]))
            ):
                group, label = (catalogs[name].names[contexts[name][context]] for name in ("group", "label"))
                label = label.removesuffix(OF_TRANSACTION)
                own.failures[group][label] += failures
                if not contexts["flags"][context] & TRANSACTION:
                    own.requests[group][label] += count
        return dict(zip(trails, engines.values(), strict=True))
