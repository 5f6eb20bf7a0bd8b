"""Reads the listener's records. The layout is mirrored in `Lane.java`."""

from typing import Any

import numpy as np

from loadfuse.model.batch import COLUMNS, Batch
from loadfuse.model.dimensions import Contexts

ID_RANGE = 1 << 23  # the listener's ids of contexts count up, and wrap here
_CACHED_RECORDS = 8192  # so many stay in the processor's cache while each column is copied out

RECORD = np.dtype(
    [(name, "<i8") for name in ("start_ms", "end_ms", "received_bytes")]
    + [(name, "<i4") for name in ("elapsed_ms", "latency_ms", "connect_ms", "threads", "count", "errors")]
    + [("context", "<i4"), ("in_flight", "<i4"), ("spare", "<i8")]
)


class RecordReader:
    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        # Our id for each of the listener's. Pages that are never touched take no memory.
        self._ids = np.zeros(ID_RANGE, np.int32)
        self._defined = 0

    def read(self, new_contexts: dict[str, list[Any]], memory: memoryview) -> tuple[Batch, Batch | None]:
        """The samples, and the requests in flight. Copies them, since the listener reuses its memory."""
        if new_contexts:
            ids = self._contexts.define(new_contexts)
            self._ids.put(self._defined + np.arange(len(ids)), ids, mode="wrap")
            self._defined += len(ids)
        records = np.frombuffer(memory, RECORD)
        columns = {name: np.empty(len(records), RECORD[name]) for name in (*COLUMNS, "in_flight")}
        for start in range(0, len(records), _CACHED_RECORDS):
            part = slice(start, start + _CACHED_RECORDS)
            for name, column in columns.items():  # scripts can set anything
                np.maximum(records[name][part], int(name == "count"), out=column[part])
        np.maximum(columns["end_ms"], columns["start_ms"], out=columns["end_ms"])
        columns["context"] = self._ids.take(columns["context"])
        in_flight = columns.pop("in_flight") != 0
        batch = Batch(**columns)
        return (batch[~in_flight], batch[in_flight]) if in_flight.any() else (batch, None)
