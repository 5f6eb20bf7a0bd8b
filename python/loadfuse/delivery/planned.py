"""The load that a plan means."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from math import inf

from loadfuse.delivery import steps
from loadfuse.delivery.schedule import Schedule
from loadfuse.delivery.steps import Exit
from loadfuse.jmeter.outline import Outline
from loadfuse.wording import quoted

_ON_ERROR = {
    "stoptest": Exit.TEST_ON_ERROR,
    "stoptestnow": Exit.TEST_ON_ERROR,
    "stopthread": Exit.THREAD_ON_ERROR,
    "startnextloop": Exit.LOOP_ON_ERROR,
}


class Phase(Enum):
    SET_UP = "SetupThreadGroup"
    MAIN = ""
    TEAR_DOWN = "PostThreadGroup"


@dataclass(frozen=True)
class PlannedGroup:
    """None stands for what only the running test can tell."""

    name: str
    phase: Phase
    number: int  # in its threads' names
    threads: float | None
    loops: float | None  # inf for no end
    duration_s: float | None  # inf for no schedule
    delay_s: float
    ramp_up_s: float
    schedule: Schedule | None  # of an Open Model Thread Group
    exits: Exit
    sure_requests: float  # in each loop
    sure_results: float  # the same, where parent samples hide their requests
    silence_s: float  # the longest that its pauses keep a thread from reporting; inf where that is unknown
    reads_data: bool

    def __str__(self) -> str:
        return f"the thread group {quoted(self.name)}"

    @property
    def has_an_end(self) -> bool:
        return self.loops != inf or self.duration_s != inf

    @property
    def can_end_threads(self) -> bool:
        """A Break outside any inner loop leaves the thread's own."""
        return bool(self.exits & (Exit.THREAD | Exit.THREAD_ON_ERROR | Exit.LOOP))

    @property
    def slack_s(self) -> float:
        """An end that comes earlier by more than this is well before the schedule's."""
        return max(5, 0.05 * self.duration_s if self.duration_s and self.duration_s < inf else 0)

    @property
    def must_make_requests(self) -> bool:
        has_time = self.silence_s < (self.duration_s or inf) or self.silence_s == inf
        return bool(self.sure_requests and self.threads != 0 and has_time)

    def is_named(self, name: str) -> bool:
        """An engine's address may come before it."""
        return bool(re.search(f"(^|-){_pattern(self.name)}$", name))


@dataclass(frozen=True)
class PlannedLoad:
    groups: list[PlannedGroup] = field(default_factory=list)
    is_consecutive: bool = False
    longest_wait_s: float = 0  # that it allows one request
    missing: list[str] = field(default_factory=list)  # the controllers whose target could not be read
    samplers: frozenset[str] = frozenset()  # this and the next two by name
    parent_samples: frozenset[str] = frozenset()
    broken_parent_samples: frozenset[str] = frozenset()  # which hold a loop that is broken or continued

    @staticmethod
    def of(plan: Outline) -> "PlannedLoad":
        groups = [child for child in plan.children if child.kind.endswith("ThreadGroup")]
        shared = [each for each in plan.children if not each.children and each not in groups]
        inside = [element for group in groups for element in group.walk()]
        parents = list(filter(steps.is_parent_sample, inside))
        return PlannedLoad(
            list(_planned(groups, shared)),
            plan.is_on("TestPlan.serialize_threadgroups"),
            max(map(steps.longest_wait_s, inside + shared), default=0),
            [element.name for element in inside if element.is_missing],
            frozenset(element.name for element in inside if steps.is_sampler(element)),
            frozenset(parent.name for parent in parents),
            frozenset(parent.name for parent in parents if _holds_broken_loop(parent)),
        )

    @property
    def main_groups(self) -> list[PlannedGroup]:
        return [group for group in self.groups if group.phase is Phase.MAIN]

    def group_of(self, name: str, number: int | None = None) -> PlannedGroup | None:
        """Names may repeat, and numbers begin again in each phase."""
        named = [group for group in self.groups if group.is_named(name)]
        ranks = {
            group: (group.number == number, len(group.name), group.phase is Phase.MAIN) for group in named
        }
        return max(ranks, key=ranks.__getitem__, default=None)


def _planned(groups: list[Outline], shared: list[Outline]) -> Iterator[PlannedGroup]:
    """`shared` are the elements directly under the plan, which act in every group."""
    numbers: Counter[Phase] = Counter()
    all_threads = sum(inf if (own := _size(group, None)[0]) is None else own for group in groups)
    for group in groups:
        phase = next((phase for phase in Phase if phase.value == group.kind), Phase.MAIN)
        numbers[phase] += 1
        body = Outline("GenericController", children=[*shared, *group.children])
        exits = steps.exits(body.walk()) & ~Exit.LOOP | steps.jumps_out(body)
        exits |= _ON_ERROR.get(group.properties.get("ThreadGroup.on_sample_error", "").lower(), Exit.NONE)
        schedule = Schedule.of(group.properties.get("OpenModelThreadGroup.schedule", ""))
        threads, loops, duration_s = _size(group, schedule)
        endless = [child for child in group.children if steps.loops(child) == inf]
        if loops and any(not steps.exits(child.walk()) & (Exit.LOOP | Exit.PASS) for child in endless):
            loops = inf
        kinds = {element.kind for element in group.walk()}
        yield PlannedGroup(
            group.name,
            phase,
            numbers[phase],
            0 if loops == 0 else threads,
            loops,
            duration_s,
            (group.number("ThreadGroup.delay") or 0) * group.is_on("ThreadGroup.scheduler"),
            group.number("ThreadGroup.ramp_time") or (group.number("RampUp") or 0) * _unit_s(group),
            schedule,
            exits,
            steps.sure_requests(body),
            steps.sure_requests(body, whole_parents=True),
            steps.longest_silence_s(body, max(1, all_threads))[0],
            "CSVDataSet" in kinds and "ParallelSampler" not in kinds,
        )


def _size(group: Outline, schedule: Schedule | None) -> tuple[float | None, float | None, float | None]:
    """Its threads, loops and duration."""
    if schedule:
        return None if any(schedule.rates) else 0, None, schedule.seconds[-1]
    if group.kind in ("ThreadGroup", Phase.SET_UP.value, Phase.TEAR_DOWN.value):
        duration_s = group.number("ThreadGroup.duration") if group.is_on("ThreadGroup.scheduler") else inf
        return group.number("ThreadGroup.num_threads"), steps.loops(group), duration_s
    # The Concurrency, Arrivals and Stepping plugins run at least for as long as they hold their load.
    hold_s = (group.number("Hold") or 0) * _unit_s(group) or group.number("flighttime")
    if hold_s and group.number("Iterations") == group.number("ArrivalsLimit") == 0:
        return 0 if group.properties.get("TargetLevel") == "0" else None, inf, hold_s
    return None, None, None


def _unit_s(group: Outline) -> int:
    return 60 if group.properties.get("Unit") == "M" else 1


def _holds_broken_loop(parent: Outline) -> bool:
    loops = filter(steps.is_loop, parent.walk())
    return any(steps.exits(loop.walk()) & Exit.LOOP for loop in loops)


def _pattern(name: str) -> str:
    """An expression that is left in a name may stand for anything."""
    beginning, expression, _ = name.partition("${")
    return re.escape(beginning) + (".*" if expression else "")
