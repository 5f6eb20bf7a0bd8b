"""Makes timelines of the seconds that are final."""

from __future__ import annotations

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import ERRORS, LATENCY, SAMPLES, Aggregator, Operation
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.tracks import Tracks
from loadfuse.model.batch import TRANSACTION, Floats, Ints
from loadfuse.model.timeline import WHOLE_TEST, Timeline

_SUMS = (
    SAMPLES,
    ERRORS,
    Aggregator(Operation.SUM, "elapsed_ms"),
    LATENCY,
    Aggregator(Operation.SUM, "received_bytes"),
)


def timeline_of(cells: SecondAggregates | None, tracks: Tracks, first_s: int, threads: Floats) -> Timeline:
    """Spreads out cells whose seconds all lie within `threads`."""
    arrays = np.zeros((len(_SUMS) + 2, len(tracks.labels.names), len(threads)))
    if cells:
        _fill(arrays, cells, tracks, first_s)
    count, errors, elapsed_sum_ms, latency_sum_ms, received_bytes, p90_ms, max_ms = arrays
    return Timeline(
        first_s, count, errors, elapsed_sum_ms, latency_sum_ms, received_bytes, p90_ms, max_ms, threads
    )


def _fill(arrays: Floats, cells: SecondAggregates, tracks: Tracks, first_s: int) -> None:
    seconds = arrays.shape[-1]
    chosen = np.flatnonzero(tracks.are_shown[cells.track])
    columns = cells.second[chosen] - first_s
    places = tracks.label[cells.track[chosen]] * seconds + columns
    is_request = tracks.flags[cells.track[chosen]] & TRANSACTION == 0
    for array, values in zip(arrays, cells.aggregates(_SUMS, chosen).values(), strict=False):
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
