"""How long a plan's timers, pauses and sleeps can keep it from reporting. inf is for an unknown length."""

import re
from dataclasses import dataclass
from math import inf

from loadfuse.delivery.plugins import shaping_profile
from loadfuse.delivery.steps import is_parent_sample, is_sampler, is_step, loops
from loadfuse.jmeter.outline import Outline

_FLOW_PAUSE = 1
_SLEEP = re.compile(r"\bsleep\s*\(?\s*(\d[\d_]*(?=[lL]?\s*(?:[);]|$)))?", re.MULTILINE)
_RANDOM = re.compile(r"\s*\$\{__Random\(\s*\d+\s*,\s*(\d{1,15})[^{}]*}\s*")
_RARE_GAP = 20  # times the mean: one random arrival in 500 million comes later


@dataclass(frozen=True)
class Pauses:
    """Of one thread, or of a whole group. Some timers hold a thread for long, but never all of them."""

    sharing_threads: float  # all that may share a throughput timer
    of_group: bool = False
    ramp_up_s: float = 0

    def longest_silence_s(self, body: Outline) -> float:
        return self._silence(body, 0, is_hidden=False)[0]

    def _silence(self, parent: Outline, timers_s: float, *, is_hidden: bool) -> tuple[float, bool]:
        """And whether it reports at all."""
        timers_s += sum(self._delay_s(child) for child in parent.children if not is_step(child))
        if is_sampler(parent) or parent.kind == "TestAction":
            return timers_s + self._delay_s(parent), is_sampler(parent) and not is_hidden
        hides = is_parent_sample(parent)
        steps = filter(is_step, parent.children)
        parts = [self._silence(step, timers_s, is_hidden=is_hidden or hides) for step in steps]
        silent_s = sum(seconds for seconds, reports in parts if not reports)
        reporting_s = [seconds for seconds, reports in parts if reports]
        if silent_s and not reporting_s:
            silent_s *= inf if (times := loops(parent)) is None else max(times, 1)
        return silent_s + max(reporting_s, default=0), bool(reporting_s) or (hides and not is_hidden)

    def _delay_s(self, element: Outline) -> float:
        if element.kind == "TestAction":
            is_pause = element.number("ActionProcessor.action") == _FLOW_PAUSE
            return _most_s(element, "ActionProcessor.duration") if is_pause else 0
        if "ConstantTimer.delay" in element.properties:
            spreads = 1 if "Uniform" in element.kind else 4
            return _most_s(element, "ConstantTimer.delay") + spreads * _most_s(element, "RandomTimer.range")
        if element.kind == "ConstantThroughputTimer" and (per_minute := element.number("throughput")):
            return 60 * (1 if element.number("calcMode") == 0 else self.sharing_threads) / per_minute
        if element.kind.endswith("Timer"):
            return self._between_releases_s(element) if self.of_group else inf
        return _sleep_s(element)

    def _between_releases_s(self, timer: Outline) -> float:
        if timer.kind == "SyncTimer":
            return self.ramp_up_s + _most_s(timer, "timeoutInMs")
        if timer.kind == "PreciseThroughputTimer" and (samples := timer.number("throughput")):
            batch = timer.number("batchSize")
            period_s = timer.number("throughputPeriod") or inf
            return inf if batch is None else _RARE_GAP * period_s * max(1, batch) / samples
        if timer.kind == "VariableThroughputTimer" and (profile := shaping_profile(timer)):
            return profile.longest_lull_s
        return inf


def longest_wait_s(element: Outline) -> float:
    """That the plan itself allows one request: its time-out, or the sleep in its script."""
    timeout_s = (element.number("HTTPSampler.response_timeout") or 0) / 1000
    return max(timeout_s, sleep_s if is_sampler(element) and (sleep_s := _sleep_s(element)) < inf else 0)


def _sleep_s(element: Outline) -> float:
    sleeps = _SLEEP.findall(element.code)
    return sum(float(digits.replace("_", "")) / 1000 if digits else inf for digits in sleeps)


def _most_s(element: Outline, name: str) -> float:
    chance = _RANDOM.fullmatch(element.properties.get(name, ""))
    most_ms = float(chance[1]) if chance else element.number(name)
    return inf if most_ms is None else most_ms / 1000
