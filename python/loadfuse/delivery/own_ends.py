"""The ends that a plan can come to before its time, and the requests that show that it did."""

import csv
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from math import inf
from pathlib import Path

from loadfuse.delivery.requests import ANY_LABEL, Requests, Seen, sure_requests
from loadfuse.delivery.steps import Exit, exits, is_sampler, is_step, jumps_out
from loadfuse.jmeter.outline import Outline


@dataclass(frozen=True)
class Stop:
    """A Flow Control Action that stops the test or its thread, straight after requests of its own."""

    target: Exit
    after: Outline

    def times(self, seen: Seen, body: Outline) -> float:
        """How often it was reached. A label that a sampler elsewhere has too shows nothing."""
        own, everywhere = (Counter(it.name for it in tree.walk()) for tree in (self.after, body))
        sure: Requests = sure_requests([self.after], hides_parents=seen.hides_parents)
        telling = [label for label in sure if label != ANY_LABEL and own[label] == everywhere[label]]
        return min((seen.by_label.get(label, 0) // sure[label] for label in telling), default=0)


@dataclass(frozen=True)
class DataSet:
    """One that stops its threads once it has run out. It is read on each pass through its controller."""

    element: Outline
    controller: Outline

    @property
    def file(self) -> str:
        return self.element.properties.get("filename", "").strip()

    @property
    def sharing(self) -> str:
        """`all`, `group`, `thread`, or a name that groups share."""
        return self.element.properties.get("shareMode", "").removeprefix("shareMode.") or "all"

    def rows(self, folder: Path) -> int | None:
        """None if its file cannot be read. JMeter takes an empty line for the end."""
        properties = self.element.properties
        quote = '"' if self.element.is_on("quotedData") else None
        delimiter = (properties.get("delimiter", "").replace("\\t", "\t") or ",")[0]
        encoding = properties.get("fileEncoding") or "latin-1"
        try:
            with (folder / self.file).open(encoding=encoding, errors="replace", newline="") as file:
                rows = sum(map(bool, takewhile(len, csv.reader(file, delimiter=delimiter, quotechar=quote))))
        except (OSError, LookupError, ValueError, csv.Error):
            return None
        has_header = self.element.is_on("ignoreFirstLine") or not properties.get("variableNames")
        return max(0, rows - has_header)

    def rows_used(self, seen: Seen, threads: int, at_most: int) -> int:
        """The most that those requests can have taken. 0 where no request is sure to follow a row."""
        steps = self.controller.children
        if not threads or not sure_requests(steps, inf):
            return 0
        return bisect(range(1, at_most + 1), False, key=lambda n: not seen.holds(steps, n / threads, threads))


def stops_in(body: Outline) -> Iterator[Stop]:
    for controller in body.walk():
        for before, step in pairwise(filter(is_step, controller.children)):
            target = exits([step]) & (Exit.TEST | Exit.THREAD)
            if target and step.kind == "TestAction" and not jumps_out(before):
                yield Stop(target, before)


def data_sets_in(body: Outline) -> Iterator[DataSet]:
    for controller in (element for element in body.walk() if not is_sampler(element)):
        under_samplers = [it for child in controller.children if is_sampler(child) for it in child.children]
        beside: Sequence[Outline] = [*controller.children, *under_samplers]
        yield from (DataSet(it, controller) for it in beside if exits([it]) & Exit.DATA_RUNS_OUT)
