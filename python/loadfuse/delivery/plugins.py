"""How long the thread groups and the Throughput Shaping Timer of jmeter-plugins.org keep up their load."""

import re
from dataclasses import dataclass
from itertools import islice
from math import ceil, inf

from loadfuse.delivery.schedule import SECONDS, Schedule
from loadfuse.jmeter.outline import Outline

_CALL = re.compile(r"(spawn|const|line|step)\s*\(([\d\s,smhd]*)\)")
_AMOUNT = re.compile(r"(\d{1,9})([smhd]?)")
_MOST_STEPS = 10_000
_MOST_THREADS = 100_000  # more than one engine can run


@dataclass(frozen=True)
class PluginLoad:
    duration_s: float  # at least, from its first thread on; 0 for no load
    delay_s: float = 0
    lull_s: float = 0  # the longest in which it need have no thread at work
    lives_s: tuple[float, ...] = ()  # the least that each thread runs, rising; none if they come as needed


def plugin_load(group: Outline) -> PluginLoad | None:
    """None where only the running test can tell."""
    if group.kind == "UltimateThreadGroup":
        given = [numbers for _, numbers in _calls(group, "ultimatethreadgroupdata")]
        return _ultimate(given or group.table("ultimatethreadgroupdata"))
    if group.kind == "SteppingThreadGroup":
        return _stepping(group)
    if group.number("ArrivalsLimit") != 0:
        return None
    unit_s = 60 if group.properties.get("Unit") == "M" else 1
    if group.kind == "FreeFormArrivalsThreadGroup":
        if not (arrivals := _profile(group.table("Schedule"), unit_s)):
            return None
        first_s, last_s = arrivals.busy_s
        return PluginLoad(last_s - first_s, first_s, arrivals.longest_lull_s)
    level, ramp_up, steps, hold = map(group.number, ("TargetLevel", "RampUp", "Steps", "Hold"))
    if "Hold" not in group.properties or ramp_up is None or hold is None:
        return None
    if level == 0:
        return PluginLoad(0)
    level, ramp_up_s, hold_s = level or 1, ramp_up * unit_s, hold * unit_s  # feedback may set the level
    if group.kind == "ArrivalsThreadGroup":
        rise = [[0, level, ramp_up], [level, level, hold]]
        first_s, last_s = (arrivals := Schedule.of_ramps(rise, unit_s)).busy_s
        return PluginLoad(max(last_s - first_s, 0.001), first_s, arrivals.longest_lull_s)
    first_s = ramp_up_s / max(1, min(level, steps or inf))
    return PluginLoad(max(ramp_up_s + hold_s - first_s, 0.001), lull_s=first_s)


def shaping_profile(timer: Outline) -> Schedule | None:
    rows: list[list[float]] = []
    for name, numbers in _calls(timer, "load_profile"):
        if name == "step" and len(numbers) == 4 and numbers[2]:
            first, last, rise, seconds = numbers
            steps = int(min(_MOST_STEPS, abs(last - first) // rise + 1))
            rows += [[min(first, last) + rise * step] * 2 + [seconds] for step in range(steps)]
        else:
            rows.append([numbers[0], *numbers] if name == "const" else numbers)
    return _profile(rows or timer.table("load_profile"), 1)


def _profile(rows: list[list[float]] | None, unit_s: float) -> Schedule | None:
    return Schedule.of_ramps(rows, unit_s) if rows and all(len(row) == 3 for row in rows) else None


def _ultimate(rows: list[list[float]] | None) -> PluginLoad | None:
    if rows is None or any(len(row) != 5 for row in rows):
        return None
    # Of each row: when its first thread starts, and when its last one ends.
    spans = sorted(
        (delay + start_up / threads, delay + start_up + hold + shut_down)
        for threads, delay, start_up, hold, shut_down in rows
        if threads > 0
    )
    if not spans:
        return PluginLoad(0)
    (first_s, until_s), lull_s = spans[0], 0.0
    for start_s, end_s in spans[1:]:
        lull_s, until_s = max(lull_s, start_s - until_s), max(until_s, end_s)
    holds_s = islice((hold for threads, _, _, hold, _ in rows for _ in range(int(threads))), _MOST_THREADS)
    return PluginLoad(max(until_s - first_s, 0.001), first_s, lull_s, tuple(sorted(holds_s)))


def _stepping(group: Outline) -> PluginLoad | None:
    names = "Threads initial delay", "Start users count", "Start users count burst", "Start users period"
    values = [group.number(name) for name in ("ThreadGroup.num_threads", "flighttime", "rampUp", *names)]
    if None in values:
        return None
    threads, hold_s, ramp_up_s, delay_s, a_step, burst, period_s = (value or 0 for value in values)
    if not threads:
        return PluginLoad(0)

    def start_s(number: float) -> float:
        """Of the step that brings that thread."""
        steps = ceil(max(0, number - (burst or a_step or threads)) / (a_step or threads))
        return steps * (period_s + ramp_up_s)

    until_s, numbers = start_s(threads) + hold_s, range(int(min(_MOST_THREADS, threads)), 0, -1)
    lives_s = tuple(until_s - start_s(number) - ramp_up_s for number in numbers)
    return PluginLoad(max(until_s, 0.001), delay_s, lives_s=lives_s)


def _calls(element: Outline, name: str) -> list[tuple[str, list[float]]]:
    """A JMeter property may take a table's place, with text such as `const(10,1m) line(10,50,1m30s)`."""
    return [
        (
            call,
            [sum(int(n) * SECONDS[unit] for n, unit in _AMOUNT.findall(each)) for each in given.split(",")],
        )
        for call, given in _CALL.findall(element.properties.get(name, "").lower())
    ]
