"""What a sample is, apart from its figures. A context is one value of each dimension, and has one id."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from loadfuse.model.batch import Batch, Ints

# Bits of the dimension `flags`. A sample with none is a plain request of a main thread group.
TRANSACTION = 1
NESTED = 2  # inside a transaction's parent sample, so JMeter does not hand it to listeners
OUTSIDE_MAIN = 4  # from a setUp or tearDown thread group
UNMEASURED = 8  # a transaction in which JMeter timed no request, and which it reports as a quick success
FAILED_ALONE = 16  # a transaction that failed while none of its requests did: an error of the whole test
STAND_IN = 32  # in place of TRANSACTION: one whose requests were not saved, so that it counts as a request
ALL_FLAGS = 63

OF_TRANSACTION = " (transaction)"  # follows the name of one that shares it with a sampler

MOST_LABELS = 5000


@dataclass(frozen=True)
class Dimension:
    name: str
    most_names: float = 0  # later ones are pooled; 0 where the values are numbers
    in_tracks: bool = True  # so that rules can select by it; each value then multiplies the work
    breakdown: str = ""  # the field of `Result` with the requests' figures by name, if there are several


DIMENSIONS = (
    Dimension("label", MOST_LABELS),
    Dimension("code", 1000, in_tracks=False),
    Dimension("engine", np.inf, in_tracks=False, breakdown="engines"),
    Dimension("group", 1000, in_tracks=False),
    Dimension("flags"),
    Dimension("element"),  # the plan element in whose scope it was seen; 0 is the whole test
)

Traits = Callable[[str], Hashable]


class Catalog:
    """Gives each name of one dimension an id from 1 on, in bounded memory.

    Past the limit, newcomers that no rule can tell apart share an id, so pooled rules stay exact.
    `traits` says what the rules see in a name, or None for a name that must keep an id of its own.
    """

    def __init__(self, dimension: Dimension, traits: Traits) -> None:
        self.names = [""]
        self.specimens = [""]  # for each id, a real name to match rules against
        self.are_transactions = [False]
        self.pools: dict[Hashable, int] = {}  # ids by traits
        self.first_pooled: list[str] = []
        self._dimension = dimension
        self._traits = traits
        self._ids: dict[tuple[str, bool], int] = {}

    @property
    def pool_names(self) -> list[str]:
        return [self.names[pool] for pool in self.pools.values()]

    def ids(self, names: Iterable[str], are_transactions: Iterable[bool] | None = None) -> Ints:
        keys = zip(names, are_transactions or repeat(False), strict=False)
        return np.fromiter((self._ids.get(key) or self._admit(*key) for key in keys), np.int32)

    def _admit(self, name: str, is_transaction: bool) -> int:
        traits = self._traits(name) if len(self._ids) >= self._dimension.most_names else None
        if traits is None:
            self._ids[name, is_transaction] = self._append(name, name, is_transaction)
            if (name, not is_transaction) in self._ids:
                self.names[self._ids[name, True]] += OF_TRANSACTION
            return self._ids[name, is_transaction]
        if traits not in self.pools:
            number = f" {len(self.pools) + 1}" if self.pools else ""
            self.pools[traits] = self._append(f"(other {self._dimension.name}s{number})", name, False)
        if len(self.first_pooled) < 3 and name not in self.first_pooled:
            self.first_pooled.append(name)
        return self.pools[traits]

    def _append(self, name: str, specimen: str, is_transaction: bool) -> int:
        self.names.append(name)
        self.specimens.append(specimen)
        self.are_transactions.append(is_transaction)
        return len(self.names) - 1


class Combinations:
    """Numbers each combination of some dimensions' values as it first appears."""

    def __init__(self, dimensions: Iterable[Dimension]) -> None:
        self._columns = {dimension.name: np.zeros(0, np.intp) for dimension in dimensions}
        self._ids: dict[tuple[int, ...], int] = {}

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, dimension: str) -> Ints:
        """Its value in each combination."""
        return self._columns[dimension]

    def ids(self, columns: Mapping[str, Any]) -> Ints:
        """A dimension that is left out reads 0."""
        values = np.array(np.broadcast_arrays(*(columns.get(name, 0) for name in self._columns)), np.intp)
        known, combinations = len(self), zip(*values.tolist(), strict=True)
        ids = np.fromiter((self._ids.setdefault(each, len(self._ids)) for each in combinations), np.intp)
        if len(self) > known:
            distinct, firsts = np.unique(ids, return_index=True)
            for name, new in zip(self._columns, values[:, firsts[distinct >= known]], strict=True):
                self._columns[name] = np.append(self._columns[name], new)
        return ids


class Contexts(Combinations):
    """A run's contexts, and its tracks: the finest groups of samples that rules and figures tell apart."""

    def __init__(self, **traits: Traits) -> None:
        super().__init__(DIMENSIONS)
        named = [each for each in DIMENSIONS if each.most_names]
        self.catalogs = {each.name: Catalog(each, traits.get(each.name, lambda _: ())) for each in named}
        self.labels = self.catalogs["label"]
        self.tracks = Combinations(each for each in DIMENSIONS if each.in_tracks)
        self.track: Ints = np.zeros(0, np.intp)  # of each context

    def define(self, columns: Mapping[str, Sequence[Any]], *, pool_namesakes: bool = False) -> Ints:
        """The ids of contexts, given by names and numbers. Namesakes are a transaction and a sampler."""
        flags = () if pool_namesakes or "label" not in columns else columns.get("flags", ())
        kinds = {"label": [bool(each & (TRANSACTION | STAND_IN)) for each in flags]}
        given = self.catalogs.keys() & columns.keys()
        named = {name: self.catalogs[name].ids(columns[name], kinds.get(name)) for name in given}
        ids = self.ids({**columns, **named})
        new = {name: column[len(self.track) :] for name, column in self._columns.items()}
        self.track = np.append(self.track, self.tracks.ids(new))
        return ids

    def first_request_ms(self, batch: Batch) -> int | None:
        """When the earliest request of a main thread group started. A transaction may start long before."""
        starts_ms = batch.start_ms[self["flags"][batch.context] & (TRANSACTION | OUTSIDE_MAIN) == 0]
        return int(starts_ms.min()) if len(starts_ms) else None
