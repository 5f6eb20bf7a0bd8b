"""Metrics that users compute themselves, as Python functions over a run's seconds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from loadfuse.errors import InputError
from loadfuse.evaluation.aggregates.tracks import Selection
from loadfuse.model.batch import Floats
from loadfuse.model.timeline import WHOLE_TEST, Timeline
from loadfuse.rules.model import ScopeKind

LOOK_BACK_S = 600


@dataclass(frozen=True)
class Seconds:
    """Consecutive seconds of a label or of the whole test. Times are NaN in a second without samples."""

    epoch_s: Floats
    count: Floats
    errors: Floats
    mean_ms: Floats
    p90_ms: Floats
    max_ms: Floats
    mean_latency_ms: Floats
    received_bytes: Floats
    threads: Floats


Function = Callable[[Seconds], ArrayLike]


class FunctionMetric:
    """Calls a function with the new seconds and up to LOOK_BACK_S earlier ones, and keeps the new values."""

    def __init__(self, name: str, function: Function, selection: Selection) -> None:
        self._selection = selection
        self._name = name
        self._function = function
        self._earlier = np.zeros((len(Seconds.__annotations__), 0))

    def values(self, timeline: Timeline) -> Floats:
        rows = [WHOLE_TEST] if self._selection.scope.kind is ScopeKind.WHOLE_TEST else self._selection.labels
        count, errors, elapsed_ms, latency_ms, received_bytes = (
            array[rows].sum(axis=0)
            for array in (
                timeline.count,
                timeline.errors,
                timeline.elapsed_sum_ms,
                timeline.latency_sum_ms,
                timeline.received_bytes,
            )
        )
        p90_ms, max_ms = (
            np.where(count, array[rows].max(axis=0, initial=0), np.nan)
            for array in (timeline.p90_ms, timeline.max_ms)
        )
        samples = np.where(count, count, np.nan)
        epoch_s = timeline.first_s + np.arange(timeline.seconds)
        new = [
            epoch_s,
            count,
            errors,
            elapsed_ms / samples,
            p90_ms,
            max_ms,
            latency_ms / samples,
            received_bytes,
            timeline.threads,
        ]
        table = np.concatenate([self._earlier, new], axis=1)
        self._earlier = table[:, -LOOK_BACK_S:].copy()
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self._function(Seconds(*table)), np.float64)
        except (Exception, SystemExit) as problem:
            raise InputError(f"the function {self._name} raised {problem!r}") from problem
        if values.shape != table.shape[1:]:
            raise InputError(
                f"the function {self._name} must return one value per second: shape {table.shape[1:]}, not "
                f"{values.shape}"
            )
        return values[-timeline.seconds :]
