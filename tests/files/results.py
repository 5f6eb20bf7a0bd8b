"""Reads result files back as plain rows."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl

from loadfuse.model.batch import COLUMNS, Batch
from loadfuse.model.dimensions import STAND_IN, TRANSACTION, Contexts
from loadfuse.results.options import ReadOptions
from loadfuse.results.readings import read_results
from tests.support.jtl import T0


class Row(NamedTuple):
    label: str
    start: int
    end: int
    flags: int = 0


def read_files(paths, dashboard=False, unneeded=frozenset(), **options):
    """The recording's fields, each column and dimension as a list, `rows` in sorted order, and `runs`."""
    reading = ReadOptions(count="dashboard" if dashboard else "requests", **{"run": "all"} | options)
    with read_results(paths, reading, unneeded) as readings:
        recording = readings.likeliest
        contexts, ids = recording.contexts, np.arange(len(recording.contexts))
        runs = [(recording.span_ms(run)[0], list(recording.batches(run, ids))) for run in recording.runs]
        found = vars(readings.account(recording)) | {"missing": readings.missing}
    whole = Batch.joined([batch for _, batches in runs for batch in batches])
    found |= {name: getattr(whole, name).tolist() for name in COLUMNS}
    table = Contexts()
    flags = [flags ^ STAND_IN | TRANSACTION if flags & STAND_IN else flags for flags in contexts["flags"]]
    ids = table.define({"flags": flags})[whole.context]
    found |= {"flags": table["flags"][ids].tolist(), "element": table["element"][ids].tolist()}
    for name in ("label", "code", "engine"):
        found[f"{name}s"] = names = contexts[name].unique(maintain_order=True).to_list()
        found[name] = contexts[name].cast(pl.Enum(names)).to_physical().gather(whole.context).to_list()
    ends_ms = contexts.group_by("engine", maintain_order=True).agg(pl.max("last_end_ms"))["last_end_ms"]
    result = SimpleNamespace(**found | {"runs": runs, "engine_end_ms": ends_ms.to_list()})
    result.rows = sorted(
        Row(result.labels[label], start - T0, end - T0, flags)
        for label, start, end, flags in zip(
            result.label, result.start_ms, result.end_ms, result.flags, strict=True
        )
    )
    return result
