"""Ids for the combinations of names in some columns, the same across all blocks and files."""

from functools import reduce

import numpy as np
import polars as pl

from loadfuse.model.batch import Ints

_SLOTS = 1 << 16


class Numbering:
    """Counts from 0 in order of first appearance. Hashes are three times as quick as Polars' categories."""

    def __init__(self) -> None:
        self.names = pl.DataFrame()  # by id
        # In ascending order. The largest possible one ends every search.
        self._hashes = np.array([np.iinfo(np.int64).max])
        self._ids = np.zeros(1, np.int32)
        self._likely_places = np.zeros(_SLOTS, np.intp)  # by a hash's last bits, which spares most searches

    def ids(self, **columns: pl.Series) -> Ints:
        """A column of one name stands for that name in every row."""
        hashed = (names.hash(seed).to_numpy() for seed, names in enumerate(columns.values()))
        return self._ids_of(reduce(np.bitwise_xor, hashed).view(np.int64), columns)

    def _ids_of(self, hashes: Ints, columns: dict[str, pl.Series]) -> Ints:
        places = self._likely_places.take(hashes & (_SLOTS - 1))
        missed = np.flatnonzero(self._hashes.take(places) != hashes)
        places[missed] = self._hashes.searchsorted(hashes[missed])
        unknown = missed[self._hashes.take(places[missed]) != hashes[missed]]
        if len(unknown):
            new, firsts = np.unique(hashes[unknown], return_index=True)
            at = self._hashes.searchsorted(new)
            self._hashes = np.insert(self._hashes, at, new)
            self._ids = np.insert(self._ids, at, len(self.names) + firsts.argsort().argsort())
            self._likely_places[self._hashes & (_SLOTS - 1)] = np.arange(len(self._hashes))
            rows = unknown[np.sort(firsts)]
            # Through lists, since a gathered Series would keep its whole block in memory.
            added = {column: names.gather(rows % len(names)).to_list() for column, names in columns.items()}
            self.names = self.names.vstack(pl.DataFrame(added))
            return self._ids_of(hashes, columns)
        return self._ids.take(places)
