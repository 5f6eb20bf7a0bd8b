"""Says when a run has hung, so that it is ended and does not wait for ever."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf

from loadfuse.delivery.observed import GroupAccount
from loadfuse.delivery.planned import PlannedLoad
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


@dataclass
class _Reporting:
    started_ms: int
    heard_ms: int
    longest_gap_ms: int = 0
    groups: set[str] = field(default_factory=set)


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
            engine.groups.update(groups)

    def forgive(self, pause_ms: int) -> None:
        """The controller itself stood still."""
        for engine in self._engines.values():
            engine.heard_ms += pause_ms

    def hang(self, host: str, now_ms: int) -> str | None:
        engine = self._engines[host]
        silent_s = (now_ms - engine.heard_ms) / 1000
        if silent_s < self._timeout_s or silent_s < self._timeout_s + self._explained_s(engine):
            return None
        engine.heard_ms = now_ms
        silence = f"it sent no sample for {silent_s:,.0f} s, which the plan's pauses do not explain"
        return f"the engine {quoted(host)} hung: {silence}; {_WAY_OUT}"

    def _explained_s(self, engine: _Reporting) -> float:
        pauses_s, schedule_s = [0.0], 0.0
        for group in self._plan.groups:
            is_due = not any(map(group.is_named, engine.groups))
            arrivals_s = group.schedule.longest_lull_s if group.schedule else 0
            pause_s = group.silence_s + arrivals_s + group.ramp_up_s / max(1, group.threads or 1)
            pause_s = LONGEST_UNKNOWN_PAUSE_S if pause_s == inf or group.duration_s is None else pause_s
            pauses_s.append(min(pause_s, group.duration_s or inf) + is_due * group.delay_s)
            until_s = group.delay_s + (group.duration_s or inf)
            schedule_s = schedule_s + until_s if self._plan.is_consecutive else max(schedule_s, until_s)
        held_back_s = min(self._batch_s, max(0, schedule_s - (engine.heard_ms - engine.started_ms) / 1000))
        return max(*pauses_s, self._plan.longest_wait_s, 2 * engine.longest_gap_ms / 1000) + held_back_s
