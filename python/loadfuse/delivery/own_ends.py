"""The ends that a plan can come to before its time, and the requests that show that it did."""

import csv
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from math import inf
from pathlib import Path

from loadfuse.delivery.group_run import GroupRun
from loadfuse.delivery.planned import PlannedGroup, PlannedLoad
from loadfuse.delivery.requests import ANY_LABEL, sure_requests
from loadfuse.delivery.steps import Exit, exits, is_loop, is_sampler, is_step, jumps_out
from loadfuse.jmeter.outline import Outline

_SPLIT_SLACK = 1.05  # engines that used no more of a file between them each had a part of it


def times_stopped(run: GroupRun, target: Exit) -> float:
    """How often a Flow Control Action ended the test, or a thread, by the successes straight before it."""
    everywhere, times = Counter(element.name for element in run.group.body.walk()), 0.0
    successes = run.seen.by_label - run.seen.failures
    for step in _before_stops(run.group.body, target, is_in_loop=False):
        own = Counter(element.name for element in step.walk())
        sure = sure_requests([step], hides_parents=run.seen.hides_parents)
        telling = [label for label in sure if label != ANY_LABEL and own[label] == everywhere[label]]
        times += min((successes[label] // sure[label] for label in telling), default=0)
    return times


def _before_stops(controller: Outline, target: Exit, *, is_in_loop: bool) -> Iterator[Outline]:
    ways = target | Exit.BREAK if target is Exit.THREAD and not is_in_loop else target
    for before, step in pairwise(filter(is_step, controller.children)):
        if step.kind == "TestAction" and exits([step]) & ways and not jumps_out(before):
            yield before
    for child in controller.children:
        yield from _before_stops(child, target, is_in_loop=is_in_loop or is_loop(child))


@dataclass(frozen=True, eq=False)
class _DataSet:
    """One that stops its threads once it has run out. It is read on each pass through its controller."""

    element: Outline
    controller: Outline
    group: PlannedGroup
    folder: Path

    @property
    def file(self) -> str:
        return self.element.properties.get("filename", "").strip()

    @property
    def sharing(self) -> str:
        """`all`, `group`, `thread`, or a name that groups share."""
        return self.element.properties.get("shareMode", "").removeprefix("shareMode.") or "all"

    def shares_rows_with(self, other: "_DataSet") -> bool:
        is_shared = self.group is other.group or self.sharing not in ("group", "thread")
        return is_shared and (self.file, self.sharing) == (other.file, other.sharing)

    @cached_property
    def rows(self) -> int | None:
        """That its threads are to read; None for an unreadable file. To JMeter an empty line is the end."""
        properties = self.element.properties
        quote = '"' if self.element.is_on("quotedData") else None
        delimiter = (properties.get("delimiter", "").replace("\\t", "\t") or ",")[0]
        encoding = properties.get("fileEncoding") or "latin-1"
        try:
            with (self.folder / self.file).open(encoding=encoding, errors="replace", newline="") as file:
                rows = sum(map(bool, takewhile(len, csv.reader(file, delimiter=delimiter, quotechar=quote))))
        except (OSError, LookupError, ValueError, csv.Error):
            return None
        has_header = self.element.is_on("ignoreFirstLine") or not properties.get("variableNames")
        return max(0, rows - has_header) * (int(self.group.threads or 1) if self.sharing == "thread" else 1)

    @property
    def shows_in_requests(self) -> bool:
        return bool(sure_requests(self.controller.children, inf))

    def rows_used(self, run: GroupRun, at_most: int) -> int:
        """The most that its requests can have taken. An error may cut a row's pass short."""
        steps, threads = self.controller.children, len(run.trails)
        rows = range(1, at_most + 1)
        whole = bisect(rows, False, key=lambda count: not run.seen.holds(steps, count / threads, threads))
        can_skip = self.group.can_end_threads or self.group.exits & Exit.LOOP_ON_ERROR
        return whole + (run.seen.failures.total() if can_skip else 0)


class DataSets:
    """Engines each read a copy of a file, or a part of it."""

    def __init__(
        self, plan: PlannedLoad, engines: Sequence[Mapping[PlannedGroup, GroupRun]], *, is_trusted: bool
    ) -> None:
        """`is_trusted` lets a data set whose use cannot be counted pass for used up."""
        self._engines, self._is_trusted = engines, is_trusted
        self._all = [data for group in plan.groups for data in _data_sets(group, plan.folder)]
        self._ran_out: dict[PlannedGroup, bool] = {}

    def ran_out(self, group: PlannedGroup) -> bool:
        if group not in self._ran_out:
            self._ran_out[group] = any(self._is_used_up(data) for data in self._all if data.group is group)
        return self._ran_out[group]

    def unread_file(self, group: PlannedGroup) -> str | None:
        return next((data.file for data in self._all if data.group is group and data.rows is None), None)

    def _is_used_up(self, data: _DataSet) -> bool:
        readers = list(filter(data.shares_rows_with, self._all))
        if (rows := data.rows) is None or not all(reader.shows_in_requests for reader in readers):
            return self._is_trusted
        used = [
            sum(reader.rows_used(runs[reader.group], 2 * rows) for reader in readers if reader.group in runs)
            for runs in self._engines
        ]
        # Each further part may have lost a row as its header, and rows may run out in the middle of a pass.
        lost = len(used) - 1 + (len(readers) - 1) * (data.group.threads or 1)
        is_split = rows - lost <= sum(used) <= (inf if self._is_trusted else _SPLIT_SLACK * rows + lost)
        return min(used) >= rows or is_split


def _data_sets(group: PlannedGroup, folder: Path) -> Iterator[_DataSet]:
    for controller in group.body.walk() if group.exits & Exit.DATA_RUNS_OUT else ():
        under_samplers = [it for child in controller.children if is_sampler(child) for it in child.children]
        for element in () if is_sampler(controller) else (*controller.children, *under_samplers):
            if exits([element]) & Exit.DATA_RUNS_OUT:
                yield _DataSet(element, controller, group, folder)
