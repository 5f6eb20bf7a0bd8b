"""What the elements inside a thread group mean for its requests, its pauses and its end."""

import re
from collections.abc import Iterable
from contextlib import suppress
from enum import Flag, auto
from math import inf
from pathlib import Path

from loadfuse.jmeter.outline import Outline


class Exit(Flag):
    """The ways in which elements can leave the plan's straight path."""

    NONE = 0
    TEST = auto()  # at will
    THREAD = auto()
    LOOP = auto()  # the nearest
    PASS = auto()  # of the thread
    TEST_ON_ERROR = auto()
    THREAD_ON_ERROR = auto()
    LOOP_ON_ERROR = auto()
    DATA_RUNS_OUT = auto()
    BY_SCRIPT = auto()  # goes with TEST or THREAD
    IGNORES_RESULTS = auto()


_FLOW_STOPS, _FLOW_PAUSE, _FLOW_WHOLE_TEST = (0, 2), 1, 2
_FLOW_JUMPS: dict[float | None, Exit] = {3: Exit.PASS, 4: Exit.LOOP, 5: Exit.LOOP}
_HANDLER_EXITS: dict[float | None, Exit] = {
    1: Exit.THREAD_ON_ERROR,
    **dict.fromkeys((2, 3), Exit.TEST_ON_ERROR),
    **dict.fromkeys((4, 5), Exit.LOOP_ON_ERROR),
    6: Exit.LOOP_ON_ERROR | Exit.THREAD_ON_ERROR,  # a Break, which may be of the thread's own loop
}
_SCRIPT_EXITS = {
    r"[sS]topTest|stopEngine|askThreadsToStop": Exit.TEST | Exit.BY_SCRIPT,
    r"[sS]topThread|[tT]hread(\(\))?\.stop\(": Exit.THREAD | Exit.BY_SCRIPT,
    r"[tT]estLogicalAction|[sS]tartNext": Exit.LOOP | Exit.PASS,
    r"setIgnore|\.ignore\s*=": Exit.IGNORES_RESULTS,
}
_SLEEP = re.compile(r"\bsleep\s*\(?\s*(\d[\d_]*(?=[lL]?\s*(?:[);]|$)))?", re.MULTILINE)
_RANDOM = re.compile(r"\s*\$\{__Random\(\s*\d+\s*,\s*(\d{1,15})[^{}]*}\s*")
_ALWAYS_RUN = ("Generic", "Transaction", "Loop", "Module", "Include", "TestFragment", "RandomOrder")


def is_sampler(element: Outline) -> bool:
    return bool(re.search("Sampler|Sample$", element.kind)) and element.kind != "ParallelSampler"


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
        elif element.is_on("stopThread") and not element.is_on("recycle"):
            found |= Exit.DATA_RUNS_OUT
        code = _code(element)
        for pattern, way in _SCRIPT_EXITS.items() if code else ():
            found |= way if re.search(pattern, code) else Exit.NONE
    return found


def loops(element: Outline) -> float | None:
    """How often a thread group or controller runs its children. None where only the running test can tell."""
    if element.kind == "WhileController":
        condition = element.properties.get("WhileController.condition", "")
        return inf if condition.strip().lower() == "true" else None
    if element.kind in ("ForeachController", "RunTime"):
        return None
    count = element.number("LoopController.loops") if "LoopController.loops" in element.properties else 1
    return inf if count == -1 else count


def jumps_out(element: Outline) -> Exit:
    """The jumps inside it that no loop of its own catches."""
    found = exits([element]) & (Exit.LOOP | Exit.PASS)
    for child in element.children:
        found |= jumps_out(child)
    return found & ~Exit.LOOP if is_loop(element) else found


def sure_requests(element: Outline, *, whole_parents: bool = False) -> float:
    """The fewest that it makes if all succeed. `whole_parents` counts a parent sample as one."""
    acting = [element, *(child for child in element.children if not _is_step(child))]
    if exits(acting) & Exit.IGNORES_RESULTS:
        return 0
    if is_sampler(element) or element.kind.removesuffix("Controller") not in _ALWAYS_RUN:
        return int(is_sampler(element))
    count, times = 0.0, loops(element) or 0
    for child in element.children:
        count += sure_requests(child, whole_parents=whole_parents)
        if jumps_out(child):
            times = min(times, 1)
            break
    return count and times and (1 if whole_parents and is_parent_sample(element) else count * times)


def longest_silence_s(
    parent: Outline, threads: float, timers_s: float = 0, *, is_hidden: bool = False
) -> tuple[float, bool]:
    """How long its pauses can keep a thread from reporting, and whether it reports at all. inf is unknown.

    `threads` are all that may share a throughput timer.
    """
    timers_s += sum(_delay_s(child, threads) for child in parent.children if not _is_step(child))
    if is_sampler(parent) or parent.kind == "TestAction":
        return timers_s + _delay_s(parent, threads), is_sampler(parent) and not is_hidden
    hides = is_parent_sample(parent)
    steps = filter(_is_step, parent.children)
    parts = [longest_silence_s(step, threads, timers_s, is_hidden=is_hidden or hides) for step in steps]
    silent_s = sum(seconds for seconds, reports in parts if not reports)
    reporting_s = [seconds for seconds, reports in parts if reports]
    if silent_s and not reporting_s:
        silent_s *= inf if (times := loops(parent)) is None else max(times, 1)
    return silent_s + max(reporting_s, default=0), bool(reporting_s) or (hides and not is_hidden)


def longest_wait_s(element: Outline) -> float:
    """That the plan itself allows one request: its time-out, or the sleep in its script."""
    timeout_s = (element.number("HTTPSampler.response_timeout") or 0) / 1000
    return max(timeout_s, sleep_s if is_sampler(element) and (sleep_s := _delay_s(element, 1)) < inf else 0)


def _is_step(element: Outline) -> bool:
    return bool(element.children) or is_sampler(element) or element.kind == "TestAction"


def _delay_s(element: Outline, threads: float) -> float:
    parts: list[float | None]
    if element.kind == "TestAction":
        is_pause = element.number("ActionProcessor.action") == _FLOW_PAUSE
        parts = [_most(element, "ActionProcessor.duration") if is_pause else 0]
    elif "ConstantTimer.delay" in element.properties:
        spread = element.number("RandomTimer.range")
        parts = [_most(element, "ConstantTimer.delay"), *[spread] * (1 if "Uniform" in element.kind else 4)]
    elif element.kind == "ConstantThroughputTimer" and (per_minute := element.number("throughput")):
        is_shared = element.number("calcMode") != 0
        parts = [60_000 * (threads if is_shared else 1) / per_minute]
    elif element.kind.endswith("Timer"):
        parts = [None]
    else:
        parts = [
            float(digits.replace("_", "")) if digits else None for digits in _SLEEP.findall(_code(element))
        ]
    return sum(inf if part is None else part for part in parts) / 1000


def _most(element: Outline, name: str) -> float | None:
    chance = _RANDOM.fullmatch(element.properties.get(name, ""))
    return float(chance[1]) if chance else element.number(name)


def _code(element: Outline) -> str:
    """Its script, and the expressions that hold one."""
    if not re.search("JSR223|BeanShell", element.kind):
        return "\n".join(text for text in element.properties.values() if "${__" in text)
    texts = list(element.properties.values())
    for name in ("filename", "BeanShellSampler.filename"):
        with suppress(OSError, ValueError):  # JMeter itself reports a script that it cannot read
            texts.append(Path(element.properties.get(name, "")).read_text("latin-1"))
    return "\n".join(texts)
