"""Says when a run has hung, so that it is ended and does not wait for ever."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf

from loadfuse.delivery.observed import GroupAccount
from loadfuse.delivery.planned import PlannedGroup, PlannedLoad
from loadfuse.delivery.steps import Exit
from loadfuse.evaluation.overdue import Unanswered
from loadfuse.model.dimensions import TRANSACTION
from loadfuse.wording import counted, quoted

LONGEST_UNKNOWN_PAUSE_S = 3600
_WAY_OUT = "if that is normal, raise hang_timeout"


class OverdueRequests:
    """Of a local run, which has hung once they are all that keeps it from ending."""

    def __init__(self, plan: PlannedLoad, timeout_s: int) -> None:
        self._timeout_ms = 1000 * timeout_s
        self._least_age_ms = max(
            self._timeout_ms, 1000 * plan.longest_wait_s + 5000 * bool(plan.longest_wait_s)
        )
        self._stuck_since_ms = inf

    def hang(self, now_ms: int, unanswered: Unanswered | None, groups: Sequence[GroupAccount]) -> str | None:
        if not unanswered:
            self._stuck_since_ms = inf
            return None
        contexts, requests = unanswered.contexts, unanswered.requests
        are_requests = ((contexts["element"] == 0) & (contexts["flags"] & TRANSACTION == 0))[requests.context]
        overdue = requests[are_requests & unanswered.are_overdue(0, 0)]
        in_time = [group for group in groups if group.active and not 0 < group.schedule_end_ms < now_ms]
        # While a whole group is within its schedule, its service may yet come back.
        may_recover = any(group.schedule_end_ms and not group.ended for group in in_time)
        are_alone = len(overdue) >= sum(group.active for group in groups) and not may_recover
        is_stuck = overdue and (are_alone or not in_time)
        self._stuck_since_ms = min(self._stuck_since_ms, now_ms) if is_stuck else inf
        if now_ms - self._stuck_since_ms < self._timeout_ms or overdue.elapsed_ms.min() < self._least_age_ms:
            return None
        self._stuck_since_ms, oldest = inf, overdue.elapsed_ms.argmax()
        label = quoted(contexts.labels.names[contexts["label"][overdue.context[oldest]]])
        age_s = overdue.elapsed_ms[oldest] // 1000
        return f"{counted(len(overdue), 'request')} hung: {label} had no answer for {age_s:,} s; {_WAY_OUT}"


class Standstill:
    """Of a local run whose threads are stuck where no request shows: in a timer, or in a script."""

    def __init__(self, plan: PlannedLoad, timeout_s: int) -> None:
        self._plan, self._timeout_s = plan, timeout_s
        self._since_ms = inf

    def note_work(self) -> None:
        self._since_ms = inf

    def hang(self, now_ms: int, groups: Sequence[GroupAccount]) -> str | None:
        running = [
            (group, seen) for group, seen in zip(self._plan.groups, groups, strict=False) if seen.active
        ]
        if not running or any(seen.schedule_end_ms > now_ms or not it.has_an_end for it, seen in running):
            self._since_ms = inf
            return None
        self._since_ms = min(self._since_ms, now_ms)
        if (still_s := (now_ms - self._since_ms) / 1000) < self._timeout_s:
            return None
        for group, seen in running:
            # With no schedule to go by, a script may just have much to do.
            patience_s = self._plan.longest_wait_s if seen.schedule_end_ms else LONGEST_UNKNOWN_PAUSE_S
            if still_s < self._timeout_s + patience_s + group.whole_silence_s:
                return None
        self._since_ms = inf
        return (
            f"{running[0][0]} hung: it gave no result for {still_s:,.0f} s, with no request open; {_WAY_OUT}"
        )


@dataclass
class _Reporting:
    started_ms: int
    heard_ms: int
    longest_gap_ms: int = 0
    groups: dict[str, int] = field(default_factory=dict)  # when each was first heard


class SilentEngines:
    """Of a distributed run. One has hung once neither the plan nor batching explains its silence."""

    def __init__(self, plan: PlannedLoad, timeout_s: int, batch_s: float) -> None:
        """`batch_s` is how long an engine may hold samples back; inf for until its end."""
        self._plan, self._timeout_s, self._batch_s = plan, timeout_s, batch_s
        self._engines: dict[str, _Reporting] = {}

    def hear(self, host: str, now_ms: int, groups: Collection[str]) -> None:
        """`groups` are those that it has just sent samples of."""
        engine = self._engines.setdefault(host, _Reporting(now_ms, now_ms))
        if groups:
            if engine.groups:
                engine.longest_gap_ms = max(engine.longest_gap_ms, now_ms - engine.heard_ms)
            engine.heard_ms = now_ms
            engine.groups = dict.fromkeys(groups, now_ms) | engine.groups

    def forgive(self, pause_ms: int) -> None:
        """The controller itself stood still."""
        for engine in self._engines.values():
            engine.heard_ms += pause_ms

    def hang(self, host: str, now_ms: int) -> str | None:
        engine = self._engines[host]
        silent_s = (now_ms - engine.heard_ms) / 1000
        if silent_s < self._timeout_s or silent_s < self._timeout_s + self._explained_s(engine, now_ms):
            return None
        engine.heard_ms = now_ms
        silence = f"it sent no sample for {silent_s:,.0f} s, which the plan's pauses do not explain"
        return f"the engine {quoted(host)} hung: {silence}; {_WAY_OUT}"

    def _explained_s(self, engine: _Reporting, now_ms: int) -> float:
        """Any group's pause may be the cause, unless one is known to be running that would have reported."""
        pauses_s, running_pauses_s, schedule_s = [0.0], [], 0.0
        for group in self._plan.groups:
            heard_ms = [at_ms for name, at_ms in engine.groups.items() if group.is_named(name)]
            pauses_s.append(_pause_s(group) + (0 if heard_ms else group.delay_s))
            if heard_ms and now_ms < min(heard_ms) + 1000 * (self._sure_run_s(group) - self._batch_s):
                running_pauses_s.append(pauses_s[-1])
            until_s = group.delay_s + (group.duration_s or inf)
            schedule_s = schedule_s + until_s if self._plan.is_consecutive else max(schedule_s, until_s)
        pause_s = min(running_pauses_s, default=max(pauses_s))
        held_back_s = min(self._batch_s, max(0, schedule_s - (engine.heard_ms - engine.started_ms) / 1000))
        return max(pause_s, self._plan.longest_wait_s, 2 * engine.longest_gap_ms / 1000) + held_back_s

    def _sure_run_s(self, group: PlannedGroup) -> float:
        """For how long after its first sample it goes on reporting."""
        has_namesake = sum(other.is_named(group.name) for other in self._plan.groups) > 1
        ends_test = self._plan.can_stop_itself or any(
            it.exits & Exit.TEST_ON_ERROR for it in self._plan.groups
        )
        if has_namesake or ends_test or group.can_end_early or group.loops != inf:
            return 0
        return (group.duration_s or 0) - group.slack_s - 2 * _pause_s(group)


def _pause_s(group: PlannedGroup) -> float:
    pause_s = group.whole_silence_s + group.ramp_up_s / max(1, group.threads or 1)
    can_idle = group.loops == inf and not group.is_steady  # its conditions may choose no sampler
    if pause_s == inf or group.duration_s is None or can_idle:
        pause_s = LONGEST_UNKNOWN_PAUSE_S
    return 0 if group.threads == 0 else min(pause_s, group.duration_s or inf)
