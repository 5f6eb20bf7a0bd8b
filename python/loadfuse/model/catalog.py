"""Numbers for labels and response codes, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

import numpy as np

from loadfuse.model.batch import Ints


class Catalog:
    """Gives each name an id from 1 on.

    Past `limit` names, newcomers that no rule can tell apart share an id, so pooled rules stay exact.
    `traits` says what the rules see in a name, or None for a name that must keep an id of its own.
    """

    def __init__(self, limit: int, pool_name: str, traits: Callable[[str], Hashable]) -> None:
        self.names = [""]
        self.specimens = [""]  # for each id, a real name to match rules against
        self.pools: set[int] = set()
        self.first_pooled: list[str] = []
        self.limit = limit
        self._pool_name = pool_name
        self._traits = traits
        self._ids: dict[str, int] = {}
        self._pool_ids: dict[Hashable, int] = {}

    def ids(self, names: Iterable[str]) -> Ints:
        return np.fromiter((self._ids.get(name) or self._admit(name) for name in names), np.int32)

    def _admit(self, name: str) -> int:
        traits = self._traits(name) if len(self._ids) >= self.limit else None
        if traits is None:
            self._ids[name] = self._append(name, name)
            return self._ids[name]
        if traits not in self._pool_ids:
            number = f" {len(self.pools) + 1}" if self.pools else ""
            self._pool_ids[traits] = self._append(f"({self._pool_name}{number})", name)
            self.pools.add(self._pool_ids[traits])
        if len(self.first_pooled) < 3 and name not in self.first_pooled:
            self.first_pooled.append(name)
        return self._pool_ids[traits]

    def _append(self, name: str, specimen: str) -> int:
        self.names.append(name)
        self.specimens.append(specimen)
        return len(self.names) - 1
