"""Metrics that users compute themselves, as Python functions over a run's seconds."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from loadfuse.errors import InputError, Place
from loadfuse.model.batch import Floats
from loadfuse.model.timeline import Timeline
from loadfuse.rules.model import own_metric
from loadfuse.series.series import Series
from loadfuse.wording import quoted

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


class FunctionSeries(Series):
    """Calls a function with the new seconds and up to LOOK_BACK_S earlier ones, and keeps the new values."""

    def __init__(self, name: str, function: Function) -> None:
        self.metric = own_metric(name)
        self._function = function
        self._earlier = np.zeros((len(Seconds.__annotations__), 0))

    def fresh(self) -> Series:
        return FunctionSeries(self.metric.name, self._function)

    def values(self, timeline: Timeline) -> Floats:
        count, errors, elapsed_ms, latency_ms, received_bytes = (array[0] for array in timeline.sums)
        sampled = np.where(count, 1, np.nan)
        times = np.array([elapsed_ms / (count * sampled), timeline.p90_ms[0], timeline.max_ms[0]]) * sampled
        epoch_s = timeline.first_s + np.arange(timeline.seconds)
        mean_latency_ms = latency_ms / (count * sampled)
        new = [epoch_s, count, errors, *times, mean_latency_ms, received_bytes, timeline.threads]
        table = np.concatenate([self._earlier, new], axis=1)
        self._earlier = table[:, -LOOK_BACK_S:].copy()
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self._function(Seconds(*table)), np.float64)
        except (Exception, SystemExit) as problem:
            raise InputError(f"the function {self.metric.name} raised {problem!r}") from problem
        if values.shape != table.shape[1:]:
            shapes = f"shape {table.shape[1:]}, not {values.shape}"
            raise InputError(f"the function {self.metric.name} must return one value per second: {shapes}")
        return values[-timeline.seconds :]


def function_series(named: Mapping[str, tuple[str, Place, Path]]) -> Iterator[FunctionSeries]:
    """Each is given as `file.py:function`, with its place and folder. Each file runs only once."""
    modules: dict[Path, ModuleType] = {}
    for name, (text, place, folder) in named.items():
        file, _, attribute = text.rpartition(":")
        path = (folder / file).resolve()
        spec = importlib.util.spec_from_file_location(f"loadfuse_user_{Path(file).stem}", folder / file)
        if not spec or not spec.loader:
            raise InputError(f'{quoted(text)} names no function. Write it like "checks.py:apdex".', place)
        try:
            if path not in modules:
                modules[path] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(modules[path])
            function = getattr(modules[path], attribute)
        except (Exception, SystemExit) as problem:
            raise InputError(f"cannot load {quoted(text)}: {problem!r}.", place) from problem
        yield FunctionSeries(name, function)
