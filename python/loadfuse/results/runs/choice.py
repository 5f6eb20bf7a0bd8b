"""Which runs are judged."""

from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import pairwise

import polars as pl

from loadfuse.errors import InputError
from loadfuse.model.batch import Ints
from loadfuse.results.options import LIKELY_LAST
from loadfuse.results.runs.breaks import LONG_MS, Break
from loadfuse.wording import clock_time, counted

MOST_NAMED = 5


@dataclass(frozen=True)
class Runs:
    """Each run is a range of the stretches."""

    stretches: Ints
    breaks: list[Break]
    last_of_files: set[int]  # stretches

    @staticmethod
    def of(stretches: Ints, breaks: list[Break], activity: pl.DataFrame | None) -> "Runs":
        lasts = [0] if activity is None else activity.group_by("file").agg(pl.max("stretch"))["stretch"]
        return Runs(stretches, breaks, set(lasts))

    def chosen(self, run: int | str | None) -> list[range]:
        """By default, the last sure run of each file."""
        every = self._split(Break.POSSIBLE)
        if isinstance(run, int):
            if not 1 <= run <= len(every):
                raise InputError(f"--run {run}: the results hold {self._listed(every)}. Choose one of those.")
            return [every[run - 1]]
        runs = self._split({"last": Break.POSSIBLE, LIKELY_LAST: Break.LIKELY}.get(run or "", Break.SURE))
        return [each for each in runs if run == "all" or not self.last_of_files.isdisjoint(each)]

    def is_likely(self, runs: list[range]) -> bool:
        """Whether those begin where a new run is likely to."""
        return all(self.breaks[run.start - 1] >= Break.LIKELY for run in runs if run.start)

    def note(self, judged: list[range]) -> str | None:
        every = self._split(Break.POSSIBLE)
        is_whole = judged == [range(len(self.breaks) + 1)]
        silences = [self.stretches[0, run.start] - self.stretches[1, run.start - 1] for run in every[1:]]
        if is_whole and max(silences, default=0) <= LONG_MS:
            return None
        numbers = [number for number, run in enumerate(every, 1) if any(run.start in each for each in judged)]
        which = f"run {numbers[0]}" if len(numbers) == 1 else f"{len(numbers)} of them"
        if len(numbers) > len(judged):
            which += ", as one where a silence may be the plan's own pause"
        verb = "hold" if every == self._split(Break.SURE) else "may hold"
        way_out = "--run chooses another, and JMeter's -f begins a new file"
        return f"The results {verb} {self._listed(every)}. Judged: {which}. {way_out}."

    def _split(self, least: Break) -> list[range]:
        cuts = [place for place, kind in enumerate(self.breaks, 1) if kind >= least]
        return [range(*bounds) for bounds in pairwise([0, *cuts, len(self.breaks) + 1])]

    def _listed(self, runs: list[range]) -> str:
        named = []
        for number, run in list(enumerate(runs, 1))[-MOST_NAMED:]:
            start_ms, end_ms = int(self.stretches[0, run.start]), int(self.stretches[1, run[-1]])
            start = datetime.fromtimestamp(start_ms / 1000, timezone.utc)
            named.append(f"{number} at {start:%Y-%m-%d %H:%M:%S} UTC for {clock_time(end_ms - start_ms)}")
        return f"{counted(len(runs), 'run')} ({'..., ' * (len(runs) > MOST_NAMED)}{', '.join(named)})"
