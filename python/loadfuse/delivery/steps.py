"""The kinds of elements inside a thread group, and the ways in which they leave the plan's straight path."""

import re
from collections.abc import Iterable
from enum import Flag, auto
from math import inf

from loadfuse.jmeter.outline import Outline


class Exit(Flag):
    NONE = 0
    TEST = auto()  # at will
    THREAD = auto()
    BREAK = auto()  # of the nearest loop
    CONTINUE = auto()
    PASS = auto()  # the thread starts its next one
    TEST_ON_ERROR = auto()
    THREAD_ON_ERROR = auto()
    LOOP_ON_ERROR = auto()
    DATA_RUNS_OUT = auto()
    PROFILE_ENDS = auto()  # of a Throughput Shaping Timer
    BY_SCRIPT = auto()  # goes with TEST or THREAD
    IGNORES_RESULTS = auto()
    RENAMES_RESULTS = auto()
    LOOP = BREAK | CONTINUE
    JUMP = LOOP | PASS


_FLOW_STOPS, _FLOW_WHOLE_TEST = (0, 2), 2
_FLOW_JUMPS: dict[float | None, Exit] = {3: Exit.PASS, 4: Exit.CONTINUE, 5: Exit.BREAK}
_HANDLER_EXITS: dict[float | None, Exit] = {
    1: Exit.THREAD_ON_ERROR,
    **dict.fromkeys((2, 3), Exit.TEST_ON_ERROR),
    **dict.fromkeys((4, 5), Exit.LOOP_ON_ERROR),
    6: Exit.LOOP_ON_ERROR | Exit.THREAD_ON_ERROR,  # a Break, which may be of the thread's own loop
}
_SCRIPT_EXITS = {
    r"[sS]topTest|stopEngine|askThreadsToStop": Exit.TEST | Exit.BY_SCRIPT,
    r"[sS]topThread|[tT]hread(\(\))?\.stop\(": Exit.THREAD | Exit.BY_SCRIPT,
    r"[tT]estLogicalAction|[sS]tartNext": Exit.CONTINUE | Exit.PASS,
    r"BREAK_CURRENT_LOOP": Exit.BREAK,
    r"setIgnore|\.ignore\s*=": Exit.IGNORES_RESULTS,
    r"setSampleLabel|\.sampleLabel\s*=": Exit.RENAMES_RESULTS,
}


def is_sampler(element: Outline) -> bool:
    kind = element.kind
    return ("Sampler" in kind or kind.endswith("Sample")) and kind != "ParallelSampler"


def is_step(element: Outline) -> bool:
    """It has a turn of its own, where a timer or a processor acts on those beside it."""
    return bool(element.children) or is_sampler(element) or element.kind == "TestAction"


def is_parent_sample(element: Outline) -> bool:
    return element.kind == "TransactionController" and element.is_on("TransactionController.parent")


def is_loop(element: Outline) -> bool:
    return element.kind in ("LoopController", "WhileController", "ForeachController", "RunTime")


def exits(elements: Iterable[Outline]) -> Exit:
    found = Exit.NONE
    for element in elements:
        if element.kind == "TestAction":
            action, target = (element.number(f"ActionProcessor.{name}") for name in ("action", "target"))
            if action in _FLOW_STOPS:
                found |= Exit.TEST if target == _FLOW_WHOLE_TEST else Exit.THREAD
            found |= _FLOW_JUMPS.get(action, Exit.NONE)
        elif element.kind == "ResultAction":
            found |= _HANDLER_EXITS.get(element.number("OnError.action"), Exit.NONE)
        elif element.kind == "VariableThroughputTimer":
            found |= Exit.PROFILE_ENDS
        elif element.is_on("stopThread") and not element.is_on("recycle"):
            found |= Exit.DATA_RUNS_OUT
        for pattern, way in _SCRIPT_EXITS.items() if element.code else ():
            if re.search(pattern, element.code):
                found |= way
    return found


def loops(element: Outline) -> float | None:
    """How often a thread group or controller runs its children. None where only the running test can tell."""
    if element.kind == "WhileController":
        condition = element.properties.get("WhileController.condition", "")
        return inf if condition.strip().lower() == "true" else None
    if element.kind in ("ForeachController", "RunTime"):
        return None
    count = element.number("LoopController.loops") if "LoopController.loops" in element.properties else 1
    return inf if count and count < 0 else count


def jumps_out(element: Outline) -> Exit:
    """The jumps inside it that no loop of its own catches."""
    found = exits([element]) & Exit.JUMP
    for child in element.children:
        found |= jumps_out(child)
    return found & ~Exit.LOOP if is_loop(element) else found


def samples_after_a_jump(parent: Outline) -> bool:
    """Whether a sampler in it can run after a Break or Continue of one of its loops."""
    has_jumped = False

    def visit(element: Outline, nearest: Outline | None, repeats: bool) -> bool:
        """`repeats` says that a loop around the nearest one runs again."""
        nonlocal has_jumped
        if has_jumped and is_sampler(element):
            return True
        if nearest and (jump := exits([element]) & Exit.LOOP):
            if repeats or element.kind != "TestAction" or (jump is Exit.CONTINUE and loops(nearest) != 1):
                return True
            has_jumped = True
        if is_loop(element):
            nearest, repeats = element, repeats or (nearest is not None and loops(nearest) != 1)
        return any(visit(child, nearest, repeats) for child in element.children)

    return visit(parent, None, repeats=False)
