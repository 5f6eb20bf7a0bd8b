"""The load that a plan means."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from math import inf
from pathlib import Path

from loadfuse.delivery import steps
from loadfuse.delivery.pauses import Pauses, longest_wait_s
from loadfuse.delivery.plugins import plugin_load, shaping_profile
from loadfuse.delivery.requests import sure_requests
from loadfuse.delivery.schedule import Schedule
from loadfuse.delivery.steps import Exit
from loadfuse.jmeter.outline import Outline
from loadfuse.wording import quoted

STARTER = "-ThreadStarter"  # after a group's name, in the threads of the Concurrency and Arrivals plugins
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


@dataclass(frozen=True, eq=False)
class PlannedGroup:
    """None stands for what only the running test can tell."""

    name: str
    phase: Phase
    number: int  # in its threads' names
    body: Outline  # its elements, after those directly under the plan
    exits: Exit
    threads: float | None = None
    loops: float | None = None  # inf for no end
    duration_s: float | None = None  # inf for no schedule
    delay_s: float = 0
    ramp_up_s: float = 0
    lull_s: float = 0  # the longest in which its schedule need have no thread at work
    is_shaped: bool = False  # by a schedule or a plugin, which starts and ends threads between passes
    lives_s: tuple[float, ...] = ()  # the least that each thread runs, rising, where a plugin tells
    schedule: Schedule | None = None  # of an Open Model Thread Group
    sharing_threads: float = 1  # of the whole plan

    def __str__(self) -> str:
        return f"the thread group {quoted(self.name)}"

    @cached_property
    def sure_requests(self) -> float:
        """In each loop."""
        return sum(sure_requests(self.body.children).values())

    @cached_property
    def sure_results(self) -> float:
        """The same, where parent samples hide their requests."""
        return sum(sure_requests(self.body.children, hides_parents=True).values())

    @cached_property
    def is_steady(self) -> bool:
        """It makes requests for as long as it runs, whatever its conditions choose."""
        return bool(self.sure_requests or sure_requests(self.body.children, inf))

    @cached_property
    def silence_s(self) -> float:
        """The longest that its pauses keep one thread from reporting; inf where that is unknown."""
        return Pauses(self.sharing_threads).longest_silence_s(self.body)

    @property
    def known_silence_s(self) -> float:
        if self.is_paced_together:
            return self.whole_silence_s - self.lull_s
        return self.silence_s if self.silence_s < inf else 0

    @property
    def is_paced_together(self) -> bool:
        """A timer lets its threads through in turn, so that some may never have one."""
        return self.silence_s == inf and self.whole_silence_s < inf

    @cached_property
    def whole_silence_s(self) -> float:
        """The same of all its threads at once."""
        pauses = Pauses(self.sharing_threads, of_group=True, ramp_up_s=self.ramp_up_s + self.lull_s)
        return pauses.longest_silence_s(self.body) + self.lull_s

    @property
    def busy_s(self) -> float:
        """The least time from its first request to its last, if it runs to its schedule's end; else inf."""
        if not self.schedule:
            return inf if self.duration_s is None else self.duration_s
        first_s, last_s = self.schedule.busy_s
        return float(last_s - first_s - 2 * (last_s - first_s) ** 0.5)

    @property
    def has_an_end(self) -> bool:
        return self.loops != inf or self.duration_s != inf or bool(self.exits & Exit.DATA_RUNS_OUT)

    @property
    def can_end_threads(self) -> bool:
        return bool(self.exits & (Exit.THREAD | Exit.THREAD_ON_ERROR))

    @property
    def can_end_early(self) -> bool:
        return self.can_end_threads or bool(self.exits & Exit.DATA_RUNS_OUT)

    @property
    def slack_s(self) -> float:
        """An end that comes earlier by more than this is well before the schedule's."""
        return max(5, 0.05 * self.duration_s if self.duration_s and self.duration_s < inf else 0)

    @property
    def must_make_requests(self) -> bool:
        has_time = self.silence_s < (self.duration_s or inf) or self.silence_s == inf
        return bool(self.sure_requests and self.threads != 0 and has_time)

    @property
    def reads_data(self) -> bool:
        kinds = {element.kind for element in self.body.walk()}
        return "CSVDataSet" in kinds and "ParallelSampler" not in kinds

    def is_named(self, name: str) -> bool:
        """An engine's address may come before it, and a plugin's suffix after."""
        beginning, expression, _ = self.name.partition("${")
        rest = ".*" if expression else f"({STARTER})?"
        return bool(re.search(f"(^|-){re.escape(beginning)}{rest}$", name))


@dataclass(frozen=True)
class PlannedLoad:
    groups: list[PlannedGroup] = field(default_factory=list)
    folder: Path = Path()  # of the plan, where its data files are
    is_consecutive: bool = False
    longest_wait_s: float = 0  # that it allows one request
    missing: list[str] = field(default_factory=list)  # the controllers whose target could not be read
    samplers: frozenset[str] = frozenset()  # this and the next three by name
    parent_samples: frozenset[str] = frozenset()
    jumping_parents: frozenset[str] = frozenset()  # which hold a loop that is broken or continued
    broken_parents: frozenset[str] = frozenset()  # those in which a sampler can run after that

    @staticmethod
    def of(plan: Outline, folder: Path = Path()) -> "PlannedLoad":
        groups = [child for child in plan.children if child.kind.endswith("ThreadGroup")]
        shared = [each for each in plan.children if not each.children and each not in groups]
        inside = [element for group in groups for element in group.walk()]
        parents = list(filter(steps.is_parent_sample, inside))
        jumping = list(filter(_holds_a_jump, parents))
        planned = list(_planned(groups, shared))
        threads = sum(inf if group.threads is None else group.threads for group in planned)
        return PlannedLoad(
            [replace(group, sharing_threads=max(1, threads)) for group in planned],
            folder,
            plan.is_on("TestPlan.serialize_threadgroups"),
            max(map(longest_wait_s, inside + shared), default=0),
            [element.name for element in inside if element.is_missing],
            frozenset(element.name for element in inside if steps.is_sampler(element)),
            frozenset(parent.name for parent in parents),
            frozenset(parent.name for parent in jumping),
            frozenset(parent.name for parent in jumping if steps.samples_after_a_jump(parent)),
        )

    @property
    def main_groups(self) -> list[PlannedGroup]:
        return [group for group in self.groups if group.phase is Phase.MAIN]

    @property
    def can_stop_itself(self) -> bool:
        return any(group.exits & Exit.TEST for group in self.groups)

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
    for element in groups:
        phase = next((phase for phase in Phase if phase.value == element.kind), Phase.MAIN)
        numbers[phase] += 1
        body = Outline("GenericController", children=[*shared, *element.children])
        exits = steps.exits(body.walk())
        if steps.jumps_out(body) & Exit.BREAK:  # of the thread's own loop
            exits |= Exit.THREAD
        exits |= _ON_ERROR.get(element.properties.get("ThreadGroup.on_sample_error", "").lower(), Exit.NONE)
        yield _shortened(_sized(PlannedGroup(element.name, phase, numbers[phase], body, exits), element))


def _sized(group: PlannedGroup, element: Outline) -> PlannedGroup:
    if schedule := Schedule.of(element.properties.get("OpenModelThreadGroup.schedule", "")):
        group = replace(
            group,
            is_shaped=True,
            schedule=schedule,
            duration_s=schedule.seconds[-1],
            lull_s=schedule.longest_lull_s,
        )
        return group if any(schedule.rates) else replace(group, threads=0)
    if element.kind in ("ThreadGroup", Phase.SET_UP.value, Phase.TEAR_DOWN.value):
        return _sized_by_loops(group, element)
    if load := plugin_load(element):
        return replace(group, is_shaped=True, threads=None if load.duration_s else 0, loops=inf, **vars(load))
    return group


def _sized_by_loops(group: PlannedGroup, element: Outline) -> PlannedGroup:
    """A controller that never ends, or runs for a time, takes the place of the group's own loop."""
    loops, is_scheduled = steps.loops(element), element.is_on("ThreadGroup.scheduler")
    duration_s = element.number("ThreadGroup.duration") if is_scheduled else inf
    endless = [child for child in element.children if steps.loops(child) == inf]
    timed_s = sum(
        child.number("RunTime.seconds") or 0 for child in element.children if child.kind == "RunTime"
    )
    if loops and any(not steps.exits(child.walk()) & (Exit.BREAK | Exit.PASS) for child in endless):
        loops = inf
    elif loops and duration_s and timed_s and not group.exits & (Exit.JUMP | Exit.LOOP_ON_ERROR):
        loops, duration_s = inf, min(duration_s, loops * timed_s)
    return replace(
        group,
        threads=0 if loops == 0 else element.number("ThreadGroup.num_threads"),
        loops=loops,
        duration_s=duration_s,
        delay_s=(element.number("ThreadGroup.delay") or 0) * is_scheduled,
        ramp_up_s=element.number("ThreadGroup.ramp_time") or 0,
    )


def _shortened(group: PlannedGroup) -> PlannedGroup:
    """A Throughput Shaping Timer stops its group when its profile ends."""
    if not group.exits & Exit.PROFILE_ENDS or group.schedule:
        return group
    for timer in (it for it in group.body.walk() if steps.exits([it]) & Exit.PROFILE_ENDS):
        if not (profile := shaping_profile(timer)):
            return replace(group, duration_s=None, lives_s=())
        first_s, last_s = profile.busy_s
        if last_s < group.busy_s:
            group = replace(group, duration_s=last_s - first_s, lives_s=())
    return group


def _holds_a_jump(parent: Outline) -> bool:
    loops = filter(steps.is_loop, parent.walk())
    return any(steps.exits(loop.walk()) & Exit.LOOP for loop in loops)
