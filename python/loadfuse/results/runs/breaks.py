"""Where one run ends and the next begins. JMeter appends to a result file unless it is given `-f`."""

from enum import Enum, auto
from math import inf

import numpy as np
import polars as pl

from loadfuse.delivery.planned import Phase, PlannedLoad
from loadfuse.model.batch import Ints
from loadfuse.results.runs.activity import threads_at_end
from loadfuse.results.runs.origins import OUTSIDE_MAIN_NAME

SURE_MS = 30 * 60_000
LIKELY_MS = 2 * 60_000  # few plans pause for longer
POSSIBLE_MS = 60_000
MOST_ALIKE = 10  # more silences of a length are the plan's own pacing


class Break(Enum):
    """What a silence is."""

    NONE = auto()
    POSSIBLE = auto()  # a new run, or a pause
    LIKELY = auto()
    SURE = auto()


def stretches(periods: Ints) -> Ints:
    """(2, stretches): joins the busy periods, but for silences that stand out."""
    starts, ends = periods
    silences = starts[1:] - ends[:-1]
    alike = len(silences) - np.sort(silences).searchsorted(silences / 2)
    kept = np.flatnonzero((alike <= MOST_ALIKE) | (silences > SURE_MS))
    return np.array([starts[np.append(0, kept + 1)], ends[np.append(kept, -1)]])


def breaks_between(stretches: Ints, activity: pl.DataFrame, plan: PlannedLoad) -> list[Break]:
    """What comes before each stretch but the first."""
    by_stretch = activity.partition_by("stretch", as_dict=True)
    silences = (stretches[0, 1:] - stretches[1, :-1]).tolist()
    breaks, earlier = [], by_stretch[0,]
    for place, silence_ms in enumerate(silences):
        before, after = by_stretch[place,], by_stretch[place + 1,]
        kind = Break.NONE
        if _has_restarted(before, after):
            kind = Break.SURE
        elif silence_ms > max(POSSIBLE_MS, _longest_pause_ms(plan)) and not _goes_on(earlier, after, plan):
            recurs = sum(abs(other - silence_ms) < silence_ms / 10 for other in silences) > 2
            kind = Break.LIKELY if silence_ms > LIKELY_MS and not recurs else Break.POSSIBLE
            if _shares(before, after, "file") != _shares(before, after, "engine"):
                kind = Break.POSSIBLE  # an engine's clock may be hours off
            elif silence_ms > SURE_MS or not _shares(before, after, "file"):
                kind = Break.SURE
        breaks.append(kind)
        earlier = after if kind is not Break.NONE else pl.concat([earlier, after])
    return breaks


def _shares(before: pl.DataFrame, after: pl.DataFrame, *columns: str) -> bool:
    return not before.join(after, on=columns, how="semi").is_empty()


def _has_restarted(before: pl.DataFrame, after: pl.DataFrame) -> bool:
    """Threads had ended, and yet come back."""
    before = before.filter(pl.col("engine") == pl.col("engine").min())
    left, most = threads_at_end(before), before.select(pl.max("most_threads")).item()
    back = after.join(before, on=("engine", "thread"), how="semi")
    return bool(
        0 < left < min(most, back["thread"].n_unique(), back.select(pl.max("most_threads")).item() or 0)
    )


def _goes_on(earlier: pl.DataFrame, after: pl.DataFrame, plan: PlannedLoad) -> bool:
    """Other thread groups follow, which a new run would not begin with."""

    def phases(threads: pl.DataFrame) -> set[tuple[bool, int]]:
        groups = threads.select("group", "number").unique().iter_rows()
        return {(_is_main(name, number, plan), number) for name, number in groups}

    if _shares(earlier, after, "group", "number"):
        return False
    return not phases(earlier) & phases(after) & {(True, 1)}


def _is_main(name: str, number: int, plan: PlannedLoad) -> bool:
    planned = plan.group_of(name, number)
    return planned.phase is Phase.MAIN if planned else not OUTSIDE_MAIN_NAME.search(name)


def _longest_pause_ms(plan: PlannedLoad) -> float:
    """That the plan is known to make, with some slack."""
    lulls_s = [
        group.silence_s + (group.schedule.longest_lull_s if group.schedule else 0) for group in plan.groups
    ]
    return 1100 * max((seconds for seconds in lulls_s if seconds < inf), default=0)
