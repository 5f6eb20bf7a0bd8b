"""Reads result files back as plain rows."""

from types import SimpleNamespace
from typing import NamedTuple

from loadfuse.model.batch import COLUMNS, Batch
from loadfuse.results.recording import read_results
from tests.support.jtl import T0


class Row(NamedTuple):
    label: str
    start: int
    end: int
    flags: int = 0


def read_files(paths, **options):
    """The recording's fields, each Batch column as a list, `rows` in sorted order, and `runs`."""
    with read_results(paths, **options) as recording:
        runs = [(run.start_ms, list(run.batches())) for run in recording.runs()]
    whole = Batch.joined([batch for _, batches in runs for batch in batches])
    result = SimpleNamespace(**vars(recording), **{name: getattr(whole, name).tolist() for name in COLUMNS})
    result.runs = runs
    result.rows = sorted(
        Row(result.labels[label], start - T0, end - T0, flags)
        for label, start, end, flags in zip(
            result.label, result.start_ms, result.end_ms, result.flags, strict=True
        )
    )
    return result
