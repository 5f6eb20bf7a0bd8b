"""Where one run ends and the next begins. JMeter appends to a result file unless it is given `-f`."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from math import inf

import numpy as np
import polars as pl

from loadfuse.delivery.planned import STARTER, Phase, PlannedLoad
from loadfuse.model.batch import Ints
from loadfuse.results.runs.activity import THREADS_AT_END
from loadfuse.results.runs.origins import OUTSIDE_MAIN_NAME
from loadfuse.results.survey import SILENCE_MS

# Silences
NO_PAUSE_MS = 6 * 3_600_000  # no plan pauses for so long
SURE_MS = 30 * 60_000
LIKELY_MS = 2 * 60_000
LONG_MS = 60_000
RESTART_MS = 4000  # a shorter one is a new run only if threads come back after it
MOST_ALIKE = 10  # more of a length are the plan's own pacing
# With fewer requests, a stretch may be one pass of a loop, or a last step.
REQUESTS_OF_A_RUN = 20


class Break(IntEnum):
    """How surely a silence lies between two runs, and is no pause within one."""

    NONE = auto()
    POSSIBLE = auto()
    LIKELY = auto()
    SURE = auto()


@dataclass(frozen=True)
class _Stretch:
    files: set[str]
    engines: set[str]
    groups: set[tuple[str, int]]
    opening_groups: set[tuple[str, int]]
    labels: set[int]
    threads: set[int]  # this and the next two of one engine
    most_threads: int
    threads_at_end: int
    requests: int


def stretches(periods: Ints) -> Ints:
    """(2, stretches): joins the busy periods, but for silences that are long or stand out."""
    starts, ends = periods
    silences = starts[1:] - ends[:-1]
    short = np.sort(silences[silences <= LONG_MS])
    kept = np.flatnonzero(
        (silences > LONG_MS) | (len(short) - short.searchsorted(silences / 2) <= MOST_ALIKE)
    )
    return np.array([starts[np.append(0, kept + 1)], ends[np.append(kept, -1)]])


def breaks_between(spans: Ints, activity: pl.DataFrame, plan: PlannedLoad) -> list[Break]:
    """What comes before each stretch but the first."""
    first, *others = _described(activity)
    silences = spans[0, 1:] - spans[1, :-1]
    breaks, run = [], _RunSoFar(first, spans[0, 0], plan)
    for after, silence_ms, (begins_ms, ends_ms) in zip(others, silences.tolist(), spans.T[1:], strict=True):
        alike = int(((silences >= silence_ms / 2) & (silences <= 2 * silence_ms)).sum())
        breaks.append(run.break_before(after, ends_ms, silence_ms, alike))
        if breaks[-1] > Break.POSSIBLE:
            run = _RunSoFar(after, begins_ms, plan)
        else:
            run.add(after)
    return breaks


class _RunSoFar:
    def __init__(self, first: _Stretch, start_ms: int, plan: PlannedLoad) -> None:
        self._start_ms, self._plan, self._last = start_ms, plan, first
        self._groups, self._labels, self._threads = set(first.groups), set(first.labels), set(first.threads)

    def add(self, stretch: _Stretch) -> None:
        self._groups |= stretch.groups
        self._labels |= stretch.labels
        self._threads |= stretch.threads
        self._last = stretch

    def break_before(self, after: _Stretch, end_ms: int, silence_ms: int, alike: int) -> Break:
        before, repeats = self._last, not self._labels.isdisjoint(after.labels)
        has_restarted = repeats and _has_restarted(before, after)
        is_planned = _is_planned(silence_ms, end_ms - self._start_ms, self._plan)
        # The threads of an Arrivals Thread Group leave the count while they rest.
        may_be_pooled = any(name.endswith(STARTER) for name, _ in before.groups)
        if has_restarted and not (may_be_pooled and (is_planned or not self._plan.groups)):
            # Engines' files that were joined look the same at each think time, once one engine has ended.
            stands_out = alike < 3 and after.requests >= REQUESTS_OF_A_RUN
            return Break.SURE if silence_ms > LONG_MS or stands_out else Break.POSSIBLE
        if is_planned or (silence_ms < NO_PAUSE_MS and self._goes_on(after)):
            return Break.NONE
        kind = _by_length(silence_ms, alike, before, after, repeats=repeats)
        return max(kind, Break.POSSIBLE) if has_restarted else kind

    def _goes_on(self, after: _Stretch) -> bool:
        """Later threads or other thread groups follow, which a new run would not begin with."""

        def has_first_main(groups: set[tuple[str, int]]) -> bool:
            return any(number == 1 and _is_main(name, self._plan) for name, number in groups)

        if after.groups <= self._groups:
            return bool(after.threads) and self._threads.isdisjoint(after.threads)
        return self._groups.isdisjoint(after.groups) and not (
            has_first_main(self._groups) and has_first_main(after.opening_groups)
        )


def _by_length(silence_ms: int, alike: int, before: _Stretch, after: _Stretch, *, repeats: bool) -> Break:
    """`alike` counts the silences of about its length. `repeats` says that earlier labels come again."""
    if silence_ms > LONG_MS and before.files.isdisjoint(after.files):
        return Break.SURE
    if silence_ms > LONG_MS and before.engines.isdisjoint(after.engines):
        return Break.POSSIBLE  # an engine's clock may be hours off
    are_runs = min(before.requests, after.requests) >= REQUESTS_OF_A_RUN
    if silence_ms > NO_PAUSE_MS or (silence_ms > SURE_MS and repeats and are_runs and alike < 3):
        return Break.SURE
    if silence_ms <= LONG_MS:
        may_restart = silence_ms > RESTART_MS or before.most_threads <= 1  # one thread's count never falls
        return Break.POSSIBLE if may_restart and repeats and are_runs and alike < 3 else Break.NONE
    if (alike > MOST_ALIKE or not repeats) and after.requests < REQUESTS_OF_A_RUN:
        return Break.NONE
    return Break.LIKELY if silence_ms > LIKELY_MS and repeats and alike < 3 else Break.POSSIBLE


def _has_restarted(before: _Stretch, after: _Stretch) -> bool:
    """Threads had ended, and yet come back."""
    come_back = len(before.threads & after.threads)
    return 0 < before.threads_at_end < min(before.most_threads, after.most_threads, come_back)


def _is_main(name: str, plan: PlannedLoad) -> bool:
    planned = plan.group_of(name, 1)
    return planned.phase is Phase.MAIN if planned else not OUTSIDE_MAIN_NAME.search(name)


def _is_planned(silence_ms: int, run_ms: int, plan: PlannedLoad) -> bool:
    """A pause of unknown length explains any silence, in a run that is no longer than its schedule."""
    for group in plan.groups:
        pause_s = group.silence_s + group.lull_s
        is_in_time = run_ms < 1100 * (group.delay_s + (group.duration_s or 0)) < inf
        if silence_ms < 1100 * pause_s and (pause_s < inf or is_in_time):
            return True
    return False


def _described(activity: pl.DataFrame) -> Iterator[_Stretch]:
    of_one = pl.col("engine") == pl.lit(activity["engine"].min())
    table = activity.group_by("stretch").agg(
        pl.col("file", "engine").unique(),
        pl.struct("group", "number").unique(),
        pl.struct("group", "number")
        .filter(pl.col("first_ms") < pl.min("first_ms") + SILENCE_MS)
        .unique()
        .alias("opening"),
        pl.col("labels").explode().unique(),
        pl.col("thread").filter(of_one),
        pl.col("most_threads").filter(of_one).max().fill_null(0),
        (pl.col("last_threads").filter(of_one).min() & THREADS_AT_END).fill_null(0),
        pl.sum("requests"),
    )
    for _, files, engines, groups, opening, labels, threads, *counts in table.sort("stretch").iter_rows():
        named, first = ({(it["group"], it["number"]) for it in each} for each in (groups, opening))
        yield _Stretch(set(files), set(engines), named, first, set(labels), set(threads), *counts)
