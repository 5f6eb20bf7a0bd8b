"""Reads the listener's records. The layout is mirrored in `Lane.java`."""

from __future__ import annotations

import numpy as np

from loadfuse.model.batch import COLUMNS, Batch, Ints
from loadfuse.model.catalog import Catalog

IN_FLIGHT = 16  # a flag: the record is an unanswered request, with its age as the elapsed time
ID_RANGE = 1 << 23
_CACHED_RECORDS = 8192  # so many stay in the processor's cache while each column is copied out

RECORD = np.dtype(
    [(name, "<i8") for name in ("start_ms", "end_ms", "received_bytes")]
    + [(name, "<i4") for name in ("elapsed_ms", "latency_ms", "connect_ms", "threads", "count", "errors")]
    + [("label", "<i4"), ("code", "<i4"), ("flags", "<i2"), ("source", "<i2"), ("engine", "<i4")]
)


class Translation:
    """Maps the listener's ids, which count up and wrap, to those of a catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._ids = np.zeros(ID_RANGE, np.int32)  # pages that are never touched take no memory
        self._defined = 0

    def define(self, names: list[str]) -> None:
        if names:
            self._ids.put(self._defined + np.arange(len(names)), self._catalog.ids(names), mode="wrap")
            self._defined += len(names)

    def __call__(self, ids: Ints) -> Ints:
        return self._ids.take(ids)


def read_records(memory: memoryview, labels: Translation, codes: Translation) -> tuple[Batch, Batch | None]:
    """The samples, and the requests in flight. Copies them, since the listener reuses its memory."""
    records = np.frombuffer(memory, RECORD)
    columns = {name: np.empty(len(records), RECORD[name]) for name in COLUMNS}
    for start in range(0, len(records), _CACHED_RECORDS):
        part = slice(start, start + _CACHED_RECORDS)
        for name, column in columns.items():
            np.maximum(
                records[name][part], int(name == "count"), out=column[part]
            )  # scripts can set anything
    np.maximum(columns["end_ms"], columns["start_ms"], out=columns["end_ms"])
    columns["label"], columns["code"] = labels(columns["label"]), codes(columns["code"])
    in_flight = columns["flags"] >= IN_FLIGHT
    batch = Batch(**columns)
    if not in_flight.any():
        return batch, None
    columns["flags"] &= ~IN_FLIGHT
    return batch[~in_flight], batch[in_flight]
