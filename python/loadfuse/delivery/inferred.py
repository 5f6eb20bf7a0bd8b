"""The account of remote engines or saved results, where only the samples tell what threads did."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from loadfuse.delivery.account import Account, errors_ended
from loadfuse.delivery.planned import Phase, PlannedGroup, PlannedLoad
from loadfuse.delivery.steps import Exit
from loadfuse.wording import clock_time, counted, quoted

_THREAD = re.compile(r"(.*) (\d+)-\d*", re.DOTALL)
_REACTION_MS = 1000  # from a failure to the stop that it causes


@dataclass(frozen=True)
class Trail:
    """The samples of one thread, or of several that share a name."""

    thread: str
    requests: int
    first_ms: int
    last_start_ms: int
    last_ms: int
    last_failure_ms: int  # 0 for none


@dataclass(frozen=True)
class Evidence:
    engines: Mapping[str, Sequence[Trail]]
    is_by_thread: bool = True  # each trail is one thread's
    has_all_requests: bool = True  # and not parent samples in their place
    was_interrupted: bool = False  # so the plan did not end of its own accord


def inferred_account(plan: PlannedLoad, evidence: Evidence) -> Account:
    account = Account()
    for name, trails in evidence.engines.items():
        where = f" on the engine {quoted(name)}" if len(evidence.engines) > 1 else ""
        if trails:
            _Engine(plan, trails, evidence).explain(account, where)
        elif any(evidence.engines.values()):
            account.doubts.append(
                f"the engine {quoted(name)} made no request; its jmeter-server.log may say why"
            )
    if evidence.engines and not any(evidence.engines.values()):
        account.doubts += [_made_no_request(it) for it in plan.main_groups if it.must_make_requests]
    return account


class _Engine:
    def __init__(self, plan: PlannedLoad, trails: Sequence[Trail], evidence: Evidence) -> None:
        self._plan, self._evidence = plan, evidence
        self._trails: dict[PlannedGroup | None, list[Trail]] = defaultdict(list)
        by_name = defaultdict(list)
        for trail in trails:
            parts = _THREAD.fullmatch(trail.thread)
            by_name[(parts[1], int(parts[2])) if parts else ("", 0)].append(trail)
        for (name, number), named in by_name.items():
            self._trails[plan.group_of(name, number)] += named
        main = [trails for group, trails in self._trails.items() if not group or group.phase is Phase.MAIN]
        self._main = [trail for trails in main for trail in trails] or list(trails)
        self._end_ms = max(trail.last_ms for trail in self._main)
        self._may_stop_itself = not evidence.was_interrupted and any(
            it.exits & Exit.TEST for it in plan.groups
        )

    def explain(self, account: Account, where: str) -> None:
        if list(self._trails) == [None]:
            account.doubts += self._without_names()
            if self._plan.groups:
                account.notes.append(
                    "No thread is named after a group of the plan, so only its length was checked."
                )
            return
        if culprit := next(filter(self._stopped_the_test, self._plan.groups), None):
            account.doubts.append(f"an error in {culprit} ended the test{where}, by the plan's own action")
            return
        for group in self._plan.groups:
            if group.phase is not Phase.MAIN:
                if group.phase is Phase.SET_UP and group.must_make_requests and group not in self._trails:
                    account.doubts.append(_made_no_request(group, where))
            elif trails := self._trails.get(group):
                account.doubts += [f"{doubt}{where}" for doubt in self._cut_short(group, trails)][:1]
                account.notes += self._unchecked(group, trails)
            elif self._should_have_run(group):
                account.doubts.append(_made_no_request(group, where))
            else:
                account.note_idle(group, where)

    def _without_names(self) -> list[str]:
        """Only the length of the whole can be checked."""
        ran_s = (self._end_ms - min(trail.first_ms for trail in self._main)) / 1000
        groups = [it for it in self._plan.main_groups if it.threads != 0 and not self._is_free_to_end(it)]
        early = [group for group in groups if group.loops == inf and self._is_early(group, ran_s, 0)]
        return [_too_short("the results end", group, ran_s) for group in early[:1]]

    def _unchecked(self, group: PlannedGroup, trails: list[Trail]) -> list[str]:
        ran_s = (max(it.last_ms for it in trails) - min(it.first_ms for it in trails)) / 1000
        if group.duration_s is None:
            return [
                f"The plan does not tell how long {group} is to run. It ran for {clock_time(1000 * ran_s)}."
            ]
        if self._is_free_to_end(group) and self._is_early(group, ran_s, 0):
            return [f"{_too_short('The requests end', group, ran_s)}. The plan can end it so by itself."]
        return []

    def _should_have_run(self, group: PlannedGroup) -> bool:
        if group.threads == 0 or (self._may_stop_itself and (group.delay_s or self._plan.is_consecutive)):
            return False
        return group.must_make_requests or group.reads_data

    def _stopped_the_test(self, group: PlannedGroup) -> bool:
        if group.phase is Phase.TEAR_DOWN or not group.exits & (Exit.TEST | Exit.TEST_ON_ERROR):
            return False
        trails = self._trails.get(group, [])
        last_start_ms = max(trail.last_start_ms for trail in self._main)
        since_ms = last_start_ms - _REACTION_MS - 1000 * _known(group.silence_s)
        if not any(
            trail.last_failure_ms >= since_ms and self._ended_on_error(group, trail) for trail in trails
        ):
            return False
        ran_s = (self._end_ms - min(trail.first_ms for trail in trails)) / 1000
        reached_its_end = group.duration_s is not None and ran_s + group.slack_s >= group.duration_s
        return bool(group.exits & Exit.TEST_ON_ERROR) or not reached_its_end

    def _ended_on_error(self, group: PlannedGroup, trail: Trail) -> bool:
        if not self._evidence.is_by_thread:
            return trail.last_failure_ms >= trail.last_ms - _REACTION_MS
        # A script that acts on a failure may be a sampler, and come straight after it.
        grace_ms = 1000 * _known(group.silence_s) + 20 if group.exits & Exit.BY_SCRIPT else -inf
        return trail.last_failure_ms >= min(trail.last_ms, trail.last_start_ms - grace_ms)

    def _cut_short(self, group: PlannedGroup, trails: list[Trail]) -> Iterator[str]:
        start_ms = min(trail.first_ms for trail in trails)
        gaps = max(1, sum(trail.requests - 1 for trail in trails))
        pace_s = sum(trail.last_ms - trail.first_ms for trail in trails) / 1000 / gaps
        if group.silence_s == inf:  # one pause may take up a whole pass
            pace_s *= min(max(1, group.sure_requests), gaps)
        early = [
            it
            for it in trails
            if self._is_early(group, (it.last_ms - start_ms) / 1000, pace_s, or_never=True)
        ]
        on_error = {trail for trail in early if group.can_end_threads and self._ended_on_error(group, trail)}
        if errors_ended(group, len(on_error), len(trails)):
            yield f"errors ended {group}, by the plan's own action"
        if self._is_free_to_end(group) and not self._outlived(group, early, pace_s):
            return
        # A group's conditions may choose no sampler for a while, but not the whole plan's.
        last_ms = max(trail.last_ms for trail in trails) if group.sure_requests else self._end_ms
        ran_s = (last_ms - start_ms) / 1000
        is_endless = group.schedule or (group.loops == inf and not group.exits & Exit.LOOP)
        was_cut = self._evidence.was_interrupted and not group.sure_requests
        if (is_endless or was_cut) and self._is_early(group, ran_s, pace_s):
            yield _too_short("the requests end", group, ran_s)
        if not (self._evidence.is_by_thread and group.sure_requests and group.threads and group.loops):
            return
        time_s, margin_s = group.duration_s or 0, _margin_s(group, pace_s)
        if not group.has_an_end:  # it was shut down, which ends its threads together
            time_s, early = ran_s, [it for it in early if it.last_ms + 1000 * margin_s < last_ms]
        unfinished = {it for it in early if it.requests < self._fewest_requests(group, it)} - on_error
        due = int(group.threads * min(1, max(0, time_s - margin_s) / max(group.ramp_up_s, 0.001)))
        if lacking := len(unfinished) + max(0, due - len(trails)):
            yield f"{counted(lacking, 'thread')} of {group} did not run to the end"

    def _fewest_requests(self, group: PlannedGroup, trail: Trail) -> float:
        a_loop = group.sure_requests if self._evidence.has_all_requests else group.sure_results
        may_have_skipped = group.exits & Exit.LOOP_ON_ERROR and trail.last_failure_ms
        return (1 if group.exits & Exit.LOOP else group.loops or 0) * (1 if may_have_skipped else a_loop)

    def _is_free_to_end(self, group: PlannedGroup) -> bool:
        by_itself = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) and not self._evidence.was_interrupted
        return bool(by_itself) or self._may_stop_itself

    def _outlived(self, group: PlannedGroup, early: list[Trail], pace_s: float) -> bool:
        """Whether the test went on without those threads, so that its own stop does not explain their end."""
        margin_ms = 1000 * _margin_s(group, pace_s)
        may_end = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) or group.loops != inf
        return (
            self._may_stop_itself
            and not may_end
            and any(trail.last_ms + margin_ms < self._end_ms for trail in early)
        )

    def _is_early(self, group: PlannedGroup, ran_s: float, pace_s: float, *, or_never: bool = False) -> bool:
        """`or_never` says that any end is early where there is no schedule."""
        planned_s = group.duration_s
        if group.schedule:
            first_s, last_s = group.schedule.busy_s
            planned_s = last_s - first_s - 2 * (last_s - first_s) ** 0.5
        if planned_s is None or planned_s == inf:
            return or_never
        return ran_s + _margin_s(group, pace_s) < planned_s


def _known(seconds: float) -> float:
    return seconds if seconds < inf else 0


def _margin_s(group: PlannedGroup, pace_s: float) -> float:
    """A pause comes before a thread's first request, and may come after its last."""
    return group.slack_s + max(2 * _known(group.silence_s), 3 * pace_s)


def _made_no_request(group: PlannedGroup, where: str = "") -> str:
    return f"{group} made no request{where}; JMeter's log may say why"


def _too_short(what: str, group: PlannedGroup, ran_s: float) -> str:
    planned = clock_time(1000 * (group.duration_s or 0))
    return f"{what} after {clock_time(1000 * ran_s)} of the {planned} that {group} is to run"
