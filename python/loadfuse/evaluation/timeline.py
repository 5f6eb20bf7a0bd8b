"""A run as figures per label and second: what anomaly detection, charts and users' functions read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from loadfuse.evaluation.batch import TRANSACTION, Floats, Ints
from loadfuse.evaluation.cells import Cells
from loadfuse.evaluation.tally import ERRORS, LATENCY, SAMPLES, Kind, Tally
from loadfuse.evaluation.tracks import Tracks

WHOLE_TEST = 0  # the row of the whole test; every other row is the label with that id


@dataclass(frozen=True)
class Timeline:
    """Consecutive seconds from epoch second `first_s`, as (rows, seconds) arrays.

    Samples count in the second in which they ended. A second with none reads 0 throughout. A later
    timeline of the same run begins where this one ends, and may have more rows.
    """

    first_s: int
    count: Floats
    errors: Floats
    elapsed_sum_ms: Floats
    latency_sum_ms: Floats
    received_bytes: Floats
    p90_ms: Floats
    max_ms: Floats
    threads: Floats  # (seconds,) over all engines; the last known count where no sample tells

    @property
    def seconds(self) -> int:
        return len(self.threads)


_SUMS = (SAMPLES, ERRORS, Tally(Kind.SUM, "elapsed_ms"), LATENCY, Tally(Kind.SUM, "received_bytes"))


def timeline_of(cells: Cells | None, tracks: Tracks, first_s: int, threads: Floats) -> Timeline:
    """Spreads out cells whose seconds all lie within `threads`."""
    arrays = np.zeros((len(_SUMS) + 2, len(tracks.labels.names), len(threads)))
    if cells:
        _fill(arrays, cells, tracks, first_s)
    count, errors, elapsed_sum_ms, latency_sum_ms, received_bytes, p90_ms, max_ms = arrays
    return Timeline(
        first_s, count, errors, elapsed_sum_ms, latency_sum_ms, received_bytes, p90_ms, max_ms, threads
    )


def _fill(arrays: Floats, cells: Cells, tracks: Tracks, first_s: int) -> None:
    seconds = arrays.shape[-1]
    chosen = np.flatnonzero(tracks.are_shown[cells.track])
    columns = cells.second[chosen] - first_s
    places = tracks.label[cells.track[chosen]] * seconds + columns
    is_request = tracks.flags[cells.track[chosen]] & TRANSACTION == 0
    for array, values in zip(arrays, cells.tallies(_SUMS, chosen).values(), strict=False):
        np.add.at(array.reshape(-1), places, values)
        array[WHOLE_TEST] = np.bincount(columns, values * is_request, seconds)

    def put_peaks(members: Ints, targets: Ints) -> None:
        filled, groups = cells.merged("elapsed_ms", members, targets)
        arrays[-2].put(filled, groups.percentile(90))
        arrays[-1].put(filled, groups.at(groups.bounds[1:] - 1))

    if len(chosen):
        put_peaks(chosen, places)
    if is_request.any():
        put_peaks(chosen[is_request], columns[is_request])
