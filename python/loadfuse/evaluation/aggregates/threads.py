"""How many threads were active in each second, and when a lull in the load is to be expected."""

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import Aggregator, Operation
from loadfuse.evaluation.aggregates.groups import Groups
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.window_store import WindowStore, filled_forward
from loadfuse.model.batch import Bools, Floats, run_starts
from loadfuse.model.dimensions import Contexts

RAMP_DOWN_MEMORY_S = 30  # a slow ramp-down has level seconds between its drops

_REPORTED = Aggregator(Operation.MAX, "reported")
_LAST_KNOWN = Aggregator(Operation.MAX, "last known")
_TOTAL = Aggregator(Operation.MAX, "total")
_WINDING_DOWN = Aggregator(Operation.MAX, "winding down")
_IGNORED = Aggregator(Operation.MAX, "ignored")
_IDLE = Aggregator(Operation.MAX, "idle")


class ThreadCounts:
    def __init__(
        self, contexts: Contexts, first_s: int, engine_end_s: dict[int, int], groups: Groups, *, known: bool
    ) -> None:
        self.groups = groups
        self._engine_end_s = engine_end_s
        self._contexts = contexts
        self._known = known
        self._engines = WindowStore([_REPORTED, _LAST_KNOWN], first_s)
        self._overall = WindowStore([_TOTAL, _WINDING_DOWN, _IGNORED, _IDLE], first_s)

    def ignore_quiet(self, start_s: int, until_s: int, *, idle: bool) -> None:
        """Marks seconds whose lack of samples says nothing about the service."""
        self._overall.reserve(1, until_s)
        if until_s > self._overall.first:
            self._overall.span(_IGNORED, start_s, until_s)[:] = 1
            self._overall.span(_IDLE, start_s, until_s)[:] = idle

    def settle(self, by_second: SecondAggregates | None, start_s: int, until_s: int) -> tuple[Floats, Floats]:
        """The count over all engines and the highest on one engine, for each second start_s .. until_s."""
        engines, overall = self._engines, self._overall
        engine_of = self._contexts["engine"]
        engines.reserve(int(engine_of.max(initial=0)) + 1, until_s)
        overall.reserve(1, until_s)
        if by_second:
            contexts, threads = by_second.columns["context"], by_second.columns["threads"]
            seconds = by_second.sample_seconds
            is_distributed = len(self._contexts.catalogs["engine"].names[1:]) > 1
            # Neighbouring samples mostly report the same.
            rows = run_starts(seconds, threads, *([engine_of[contexts]] if is_distributed else []))
            places = engines.places(engine_of[contexts[rows]], seconds[rows])
            engines.add(_REPORTED, places, threads[rows].astype(np.float64))
        reported = engines.span(_REPORTED, start_s, until_s)
        reported[reported == 0] = np.nan  # a row without a count, since its own thread was running
        reported[~np.isfinite(reported) & (overall.span(_IDLE, start_s, until_s) > 0)] = 0
        counts = np.fmax(filled_forward(reported, engines.before(_LAST_KNOWN, start_s)), 0)
        for engine, end_s in self._engine_end_s.items():
            counts[engine : engine + 1, max(0, end_s + 1 - start_s) :] = 0
        engines.span(_LAST_KNOWN, start_s, until_s)[:] = counts
        engines.forget_before(until_s - 1)

        total = counts.sum(axis=0)
        overall.span(_TOTAL, start_s, until_s)[:] = total
        falling = total < overall.windows(_TOTAL, start_s, until_s, RAMP_DOWN_MEMORY_S)
        heard = np.isfinite(reported).any(axis=0)
        where_heard = np.where(heard, falling, np.nan)
        winding_down = filled_forward(where_heard, overall.before(_WINDING_DOWN, start_s))
        overall.span(_WINDING_DOWN, start_s, until_s)[:] = winding_down
        if self._known and not self.groups.has_open_model:  # whose threads end all the time
            overall.span(_IGNORED, start_s, until_s)[(winding_down > 0) | (total == 0)] = 1
        return total, counts.max(axis=0)

    def ignored(self, start_s: int, until_s: int) -> Bools:
        """(1, seconds)"""
        self._overall.reserve(1, until_s)
        return self._overall.span(_IGNORED, start_s, until_s) > 0
