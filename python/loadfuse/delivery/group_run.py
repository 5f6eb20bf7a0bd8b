"""What one thread group did on one engine, set against its threads, loops and schedule."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from loadfuse.delivery.account import errors_ended
from loadfuse.delivery.evidence import Evidence, Trail
from loadfuse.delivery.planned import PlannedGroup
from loadfuse.delivery.requests import Seen
from loadfuse.delivery.steps import Exit
from loadfuse.wording import clock_time, counted

REACTION_MS = 1000  # from a failure to the stop that it causes


class GroupRun:
    def __init__(
        self, group: PlannedGroup, trails: Sequence[Trail], requests: Counter[str], evidence: Evidence
    ) -> None:
        self.group, self.trails = group, trails
        self.seen = Seen(requests, evidence.hides_parents)
        self.start_ms = min(trail.first_ms for trail in trails)
        self.last_ms = max(trail.last_ms for trail in trails)
        self._is_by_thread = evidence.is_by_thread
        gaps = max(1, sum(trail.requests - 1 for trail in trails))
        pace_s = sum(trail.last_ms - trail.first_ms for trail in trails) / 1000 / gaps
        if group.silence_s == inf:  # one pause may take up a whole pass
            pace_s *= min(max(1, group.sure_requests), gaps)
        # A pause comes before a thread's first request, and may come after its last.
        self.margin_ms = 1000 * (group.slack_s + max(2 * group.known_silence_s, 3 * pace_s))
        self.early = [trail for trail in trails if self.is_early(trail.last_ms)]
        self._on_error = {it for it in self.early if group.can_end_threads and self.ended_on_error(it)}

    def is_early(self, end_ms: int) -> bool:
        """Where there is no schedule, any end is."""
        return end_ms - self.start_ms + self.margin_ms < 1000 * self.group.busy_s

    def ended_on_error(self, trail: Trail) -> bool:
        if not self._is_by_thread:
            return trail.last_failure_ms >= trail.last_ms - REACTION_MS
        # A script that acts on a failure may be a sampler, and come straight after it.
        grace_ms = 1000 * self.group.known_silence_s + 20 if self.group.exits & Exit.BY_SCRIPT else -inf
        return trail.last_failure_ms >= min(trail.last_ms, trail.last_start_ms - grace_ms)

    @property
    def was_ended_by_errors(self) -> bool:
        return errors_ended(self.group, len(self._on_error), len(self.trails))

    def shortfall(self, end_ms: int) -> str | None:
        """What is missing, whatever the cause. `end_ms` is that of all main groups."""
        group = self.group
        # A group's conditions may choose no sampler for a while, but not the whole plan's.
        last_ms = self.last_ms if group.is_steady else end_ms
        ran = clock_time(last_ms - self.start_ms)
        if self.is_early(last_ms):
            if group.duration_s is None or (group.loops is None and not group.schedule):
                return f"the plan does not tell how long {group} is to run, and its requests end after {ran}"
            if group.busy_s < inf and (
                group.schedule or (group.loops == inf and not group.exits & Exit.LOOP)
            ):
                planned = clock_time(1000 * group.duration_s)
                return f"the requests end after {ran} of the {planned} that {group} is to run"
        if lacking := self._unfinished_threads():
            return f"{counted(lacking, 'thread')} of {group} did not run to the end"
        if not self._has_its_loops():
            return f"{group} made too few requests for its {counted(int(group.loops or 0), 'loop')}"
        return None

    def _unfinished_threads(self) -> int:
        group = self.group
        if not (self._is_by_thread and group.sure_requests and group.loops):
            return 0
        if not group.threads and group.loops == inf:  # a plugin starts and ends threads as it sees fit
            return 0
        time_s, early = group.duration_s or 0, self.early
        if not group.has_an_end:  # it was shut down, which ends its threads together
            time_s = (self.last_ms - self.start_ms) / 1000
            early = [trail for trail in early if trail.last_ms + self.margin_ms < self.last_ms]
        a_loop = group.sure_results if self.seen.hides_parents else group.sure_requests
        unfinished = {it for it in early if it.requests < self._passes * (1 if self._skipped(it) else a_loop)}
        started = min(1, max(0, time_s - self.margin_ms / 1000) / max(group.ramp_up_s, 0.001))
        return len(unfinished - self._on_error) + max(
            0, int((group.threads or 0) * started) - len(self.trails)
        )

    def _has_its_loops(self) -> bool:
        """Label by label, as requests that conditions add could make up a thread's total."""
        whole = [trail for trail in self.early if trail not in self._on_error and not self._skipped(trail)]
        threads = len(whole)
        if not self._is_by_thread:
            threads = int(self.group.threads or 1) if len(whole) == len(self.trails) else 0
        return self.group.loops == inf or self.seen.holds(self.group.body.children, self._passes, threads)

    @property
    def _passes(self) -> float:
        return 1 if self.group.exits & Exit.LOOP else self.group.loops or 0

    def _skipped(self, trail: Trail) -> bool:
        return bool(self.group.exits & Exit.LOOP_ON_ERROR and trail.last_failure_ms)
