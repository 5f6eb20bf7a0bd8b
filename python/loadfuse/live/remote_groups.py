"""When the thread groups of a remote engine ran, which only its samples tell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.model.batch import Batch, first_whole_second
from loadfuse.model.dimensions import OUTSIDE_MAIN, Contexts


@dataclass
class _Heard:
    first_ms: int
    last_ms: int
    threads: float  # that the plan gives it
    running_ms: int = 0  # until when it is known to have run


class RemoteGroups:
    """A silent group still runs while the engine has more threads than the other groups can hold."""

    def __init__(self, plan: PlannedLoad, contexts: Contexts) -> None:
        self._plan, self._contexts = plan, contexts
        self._heard: dict[str, _Heard] = {}

    def add(self, samples: Batch) -> list[str]:
        """Returns the names of their groups."""
        groups, names = self._contexts["group"][samples.context], []
        is_main = self._contexts["flags"][samples.context] & OUTSIDE_MAIN == 0
        for group in np.unique(groups).tolist():
            names.append(name := self._contexts.catalogs["group"].names[group])
            if own := samples[is_main & (groups == group)]:
                threads = sum(it.threads or np.inf for it in self._plan.main_groups if it.is_named(name))
                heard = self._heard.setdefault(name, _Heard(int(own.start_ms.min()), 0, threads))
                heard.running_ms = heard.last_ms = max(heard.last_ms, int(own.end_ms.max()))
        if main := samples[is_main]:
            latest = main.end_ms.argmax()
            for silent in self._heard.values():
                others = sum(it.threads for it in self._heard.values() if it.last_ms > silent.last_ms)
                if main.threads[latest] > others:
                    silent.running_ms = max(silent.running_ms, int(main.end_ms[latest]))
        return names

    def spans(self) -> Iterator[tuple[str, int, int]]:
        for name, heard in self._heard.items():
            yield name, first_whole_second(heard.first_ms), heard.running_ms // 1000
