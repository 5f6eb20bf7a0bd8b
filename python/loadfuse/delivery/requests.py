"""The requests that the elements of a plan are sure to make, if all succeed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from loadfuse.delivery.steps import (
    Exit,
    exits,
    is_loop,
    is_parent_sample,
    is_sampler,
    is_step,
    jumps_out,
    loops,
)
from loadfuse.jmeter.outline import Outline

ANY_LABEL = ""
Requests = dict[str, float]  # by label

_RUN_ALL = re.compile(
    "(Generic|Transaction|Loop|Module|Include|TestFragment|RandomOrder|CriticalSection|Recording)Controller"
)
_RUN_ONE = ("RandomController", "InterleaveControl", "WeightedSwitchController")
_CHILD_BY_NUMBER = re.compile(r"\d*$|\$\{__(Random|counter|threadNum)\b")
_BY_PERCENT = 1


@dataclass(frozen=True)
class Seen:
    """The requests that the results hold."""

    by_label: Counter[str]
    failures: Counter[str]
    hides_parents: bool = False  # a parent sample stands for its requests

    def holds(self, steps: Iterable[Outline], passes: float, threads: int = 1) -> bool:
        """Whether they can be those of so many passes by each thread. A label that never shows may differ."""
        due = sure_requests(steps, threads and passes, hides_parents=self.hides_parents)
        named = due.keys() & self.by_label.keys() - {ANY_LABEL}
        return sum(self.by_label.values()) >= threads * sum(due.values()) and all(
            self.by_label[label] >= threads * due[label] for label in named
        )


def sure_requests(elements: Iterable[Outline], passes: float = 1, *, hides_parents: bool = False) -> Requests:
    """The fewest that one thread makes in so many passes through these siblings."""
    elements = list(elements)
    acting = exits(element for element in elements if not is_step(element))
    found: Requests = defaultdict(float)
    for step in () if acting & Exit.IGNORES_RESULTS or not passes else filter(is_step, elements):
        for label, count in _of_step(step, passes, hides_parents).items():
            found[ANY_LABEL if acting & Exit.RENAMES_RESULTS else label] += count
        if jumps_out(step):
            break
    if found and acting & Exit.JUMP:  # a script may jump after the first request
        return {ANY_LABEL: min(passes, sum(found.values()))}
    return dict(found)


def ends_open(elements: Sequence[Outline]) -> bool:
    """Whether their last requests come from a loop that only the running test can end."""
    for step in filter(is_step, reversed(elements)):
        is_open = step.kind != "ForeachController" and is_loop(step) and loops(step) in (None, inf)
        if (is_open and any(map(is_sampler, step.walk()))) or ends_open(step.children):
            return True
        if sure_requests([step]):
            break
    return False


def _of_step(step: Outline, passes: float, hides_parents: bool) -> Requests:
    if is_sampler(step):
        acting = exits(step.walk())
        return {} if acting & Exit.IGNORES_RESULTS else {_label(step, acting): passes}
    if step.kind == "RunTime":
        return {ANY_LABEL: passes} if step.number("RunTime.seconds") and sure_requests(step.children) else {}
    if _runs_one(step):
        acting_on_all = [child for child in step.children if not is_step(child)]
        choices = [[*acting_on_all, child] for child in step.children if is_step(child)]
        return {ANY_LABEL: passes} if choices and all(map(sure_requests, choices)) else {}
    inside = sure_requests(step.children, _passes_inside(step, passes), hides_parents=hides_parents)
    if inside and hides_parents and is_parent_sample(step):
        return {_label(step, exits(step.walk())): passes}
    return inside


def _runs_one(controller: Outline) -> bool:
    """A Switch Controller that chooses by name may find none."""
    if controller.kind != "SwitchController":
        return controller.kind in _RUN_ONE
    has_default = any(child.name.lower() == "default" for child in controller.children)
    return has_default or bool(
        _CHILD_BY_NUMBER.match(controller.properties.get("SwitchController.value", ""))
    )


def _passes_inside(controller: Outline, passes: float) -> float:
    if controller.kind == "ThroughputController":
        is_share = controller.number("ThroughputController.style") == _BY_PERCENT
        share = min(1, (controller.number("ThroughputController.percentThroughput") or 0) / 100)
        return max(0, passes * share - 1) if is_share and share else 0  # JMeter rounds
    if not _RUN_ALL.fullmatch(controller.kind) or not (times := loops(controller)):
        return 0
    return passes if any(map(jumps_out, controller.children)) else passes * times


def _label(element: Outline, acting: Exit) -> str:
    return element.name if element.has_fixed_name and not acting & Exit.RENAMES_RESULTS else ANY_LABEL
