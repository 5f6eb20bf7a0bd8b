"""What one thread group did on one engine, set against its threads, loops and schedule."""

from collections.abc import Sequence
from math import inf

from loadfuse.delivery.account import errors_ended
from loadfuse.delivery.evidence import Trail
from loadfuse.delivery.planned import PlannedGroup
from loadfuse.delivery.requests import Seen
from loadfuse.delivery.steps import Exit
from loadfuse.wording import clock_time, counted

REACTION_MS = 1000  # from a failure to the stop that it causes


class GroupRun:
    def __init__(
        self, group: PlannedGroup, trails: Sequence[Trail], seen: Seen, *, is_by_thread: bool
    ) -> None:
        self.group, self.trails, self.seen = group, trails, seen
        self.start_ms = min(trail.first_ms for trail in trails)
        self.last_ms = max(trail.last_ms for trail in trails)
        self._is_by_thread = is_by_thread
        gaps = sum(max(1, trail.requests - 1) for trail in trails)
        pace_s = sum(trail.last_ms - trail.first_ms for trail in trails) / 1000 / gaps
        if group.silence_s == inf:  # one pause may take up a whole pass
            pace_s *= min(max(1, group.sure_requests), gaps)
        # A pause comes before a thread's first request, and may come after its last.
        self.margin_ms = 1000 * (group.slack_s + max(2 * group.known_silence_s, 3 * pace_s))
        early = [trail for trail in trails if self.is_early(trail.last_ms)]
        self._on_error = {trail for trail in early if group.can_end_threads and self.ended_on_error(trail)}
        self._still_ran = group.is_paced_together and not (group.has_an_end and self.is_early(self.last_ms))
        if group.lives_s:
            early = [trail for trail in early if self._most_life_s(trail) < group.lives_s[0]]
        # Those whose end neither the schedule nor an error explains
        self.early = [] if self._still_ran else [trail for trail in early if trail not in self._on_error]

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
            if group.busy_s < inf and (group.schedule or group.loops == inf):
                planned = clock_time(1000 * group.duration_s)
                return f"the requests end after {ran} of the {planned} that {group} is to run"
            if group.loops == inf and group.has_an_end:
                return f"the requests of {group} end after {ran}"
        if lacking := self.unfinished_threads():
            return f"{counted(lacking, 'thread')} of {group} did not run to the end"
        if not self._has_its_loops():
            return f"{group} made too few requests for its {counted(int(group.loops or 0), 'loop')}"
        return None

    def unfinished_threads(self) -> int:
        group = self.group
        loops = 1 if group.is_shaped else group.loops
        if not (self._is_by_thread and group.sure_requests and loops) or self._still_ran:
            return 0
        if group.lives_s:
            return self._unlived()
        time_s, early = group.duration_s or 0, self.early
        if not group.has_an_end:  # it was shut down, which ends its threads together
            time_s = (self.last_ms - self.start_ms) / 1000
            early = [trail for trail in early if trail.last_ms + self.margin_ms < self.last_ms]
        a_loop = group.sure_results if self.seen.hides_parents else group.sure_requests
        unfinished = sum(trail.requests < loops * (1 if self._skipped(trail) else a_loop) for trail in early)
        time_s = max(0, time_s - self.margin_ms / 1000)
        if group.schedule:  # whose later arrivals may share a trail
            arrived = sum(max(1, int(trail.requests / max(1, a_loop))) for trail in self.trails)
            return unfinished + max(0, group.schedule.fewest_arrivals(time_s) - arrived)
        started = min(1, time_s / max(group.ramp_up_s, 0.001))
        return unfinished + max(0, int((group.threads or 0) * started) - len(self.trails))

    def _unlived(self) -> int:
        """The fewest planned lives that no thread has had, whichever was meant for which."""
        due_s, lived = [life_s for life_s in self.group.lives_s if 1000 * life_s > self.margin_ms], 0
        for life_s in sorted(inf if it in self._on_error else self._most_life_s(it) for it in self.trails):
            lived += lived < len(due_s) and life_s >= due_s[lived]
        return len(due_s) - lived

    def _most_life_s(self, trail: Trail) -> float:
        return (trail.last_ms - trail.first_ms + self.margin_ms) / 1000

    def _has_its_loops(self) -> bool:
        """Label by label, as requests that conditions add could make up a thread's total."""
        group, threads = self.group, sum(not self._skipped(trail) for trail in self.early)
        if not self._is_by_thread:
            threads = int(group.threads or 1) if threads == len(self.trails) else 0
        return group.loops in (None, inf) or self.seen.holds(group.body.children, group.loops or 0, threads)

    def _skipped(self, trail: Trail) -> bool:
        return bool(self.group.exits & Exit.LOOP_ON_ERROR and trail.last_failure_ms)
