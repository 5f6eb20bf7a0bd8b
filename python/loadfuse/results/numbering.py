"""Ids for the names in a column, the same across all blocks and files."""

from __future__ import annotations

import numpy as np
import polars as pl

from loadfuse.model.batch import Ints

_SLOTS = 1 << 16


class Numbering:
    """Counts from 0 in order of first appearance. Hashes are several times as quick as Polars' categories."""

    def __init__(self) -> None:
        self.names = pl.Series([], dtype=pl.String)  # by id
        # In ascending order. The largest possible one ends every search.
        self._hashes = np.array([np.iinfo(np.int64).max])
        self._ids = np.zeros(1, np.int32)
        self._likely_places = np.zeros(_SLOTS, np.intp)  # by a hash's last bits, which spares most searches

    def ids(self, names: pl.Series) -> Ints:
        hashes = names.hash().to_numpy().view(np.int64)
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
            # Through a list, since a gathered Series would keep its whole block in memory.
            self.names.append(pl.Series(names.gather(unknown[np.sort(firsts)]).to_list(), dtype=pl.String))
            places = self._hashes.searchsorted(hashes)
        return self._ids.take(places)
