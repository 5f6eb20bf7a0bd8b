"""The account of remote engines or saved results, where only the samples tell what threads did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import inf

from loadfuse.delivery.account import Account
from loadfuse.delivery.evidence import EngineEvidence, Evidence, Trail
from loadfuse.delivery.group_run import REACTION_MS, GroupRun
from loadfuse.delivery.own_ends import DataSets, times_stopped
from loadfuse.delivery.planned import Phase, PlannedGroup, PlannedLoad
from loadfuse.delivery.requests import Seen, ends_open
from loadfuse.delivery.steps import Exit
from loadfuse.wording import counted, quoted

_THREAD = re.compile(r"(.*) (\d+)-\d*", re.DOTALL)
_UNPROVEN = ", and nothing shows that the plan ended it so"


def inferred_account(plan: PlannedLoad, evidence: Evidence) -> Account:
    account = Account()
    engines = {name: _Engine(plan, own, evidence) for name, own in evidence.engines.items() if own.trails}
    data = DataSets(plan, [engine.runs for engine in engines.values()], is_trusted=evidence.ended_by_itself)
    for name in evidence.engines if engines else ():
        if name in engines:
            where = f" on the engine {quoted(name)}" if len(evidence.engines) > 1 else ""
            engines[name].explain(account, data, where)
        else:
            account.doubts.append(
                f"the engine {quoted(name)} made no request; its jmeter-server.log may say why"
            )
    if evidence.engines and not engines:
        account.doubts += [_made_no_request(it) for it in plan.main_groups if it.must_make_requests]
    return account


class _Engine:
    def __init__(self, plan: PlannedLoad, own: EngineEvidence, evidence: Evidence) -> None:
        self._plan, self._threads, self._evidence = plan, own.threads, evidence
        self.runs = _by_group(plan, own, evidence)
        main = [
            trail for group, run in self.runs.items() if group.phase is Phase.MAIN for trail in run.trails
        ]
        self._main = main or own.trails
        self._end_ms = max(trail.last_ms for trail in self._main)

    def explain(self, account: Account, data: DataSets, where: str) -> None:
        if not self.runs and self._plan.groups:
            way_out = "Save thread names, and give the plan that ran"
            account.doubts.append(f"no thread{where} is named after a group of the plan. {way_out}")
            return
        if culprit := next(filter(self._stopped_the_test, self.runs.values()), None):
            account.doubts.append(
                f"an error in {culprit.group} ended the test{where}, by the plan's own action"
            )
            return
        for group in self._plan.groups:
            if group.phase is Phase.MAIN and group in self.runs:
                account.doubts += [*self._doubts(self.runs[group], data, where)][:1]
            elif group not in self.runs and self._should_have_run(group):
                account.doubts.append(_made_no_request(group, where))
            elif group.phase is Phase.MAIN:
                account.note_idle(group, where)
        if not account.doubts:
            account.doubts += [f"{doubt}{where}" for doubt in self._too_few_threads()][:1]

    def _doubts(self, run: GroupRun, data: DataSets, where: str) -> Iterator[str]:
        group = run.group
        if run.was_ended_by_errors:
            yield f"errors ended {group}{where}, by the plan's own action"
        shortfall = run.shortfall(self._end_ms) or self._unshown_loops(run)
        if not shortfall or self._stopped_itself(run) or data.ran_out(group):
            return
        if unread := data.unread_file(group):
            yield f"{shortfall}{where}, and its data set {quoted(unread)} cannot be read to see if it ran out"
        could_have = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) or self._plan.can_stop_itself
        yield f"{shortfall}{where}{_UNPROVEN if could_have else ''}"

    def _unshown_loops(self, run: GroupRun) -> str | None:
        """Where conditions decide on its requests, only the threads' going shows that their loops ran out."""
        group = run.group
        if self._evidence.ended_by_itself or group.loops in (None, inf):
            return None
        is_open = ends_open(group.body.children) if group.loops == 1 else not group.is_steady
        if not (is_open and run.is_early(self._end_ms) and self._end_ms < run.last_ms + run.margin_ms):
            return None
        if self._threads and self._threads[max(self._threads)] <= (group.threads or 0) / 2:
            return None
        return f"the results end while {group} may have had loops left"

    def _too_few_threads(self) -> Iterator[str]:
        """Threads whose conditions choose no sampler still show in the count that other samples report."""
        spans = {group: self._at_full_load(group) for group in self._plan.main_groups}
        for group, (first_s, until_s) in spans.items():
            if (
                not group.sure_requests
                and (at_s := max((it for it in self._threads if it < until_s), default=0)) > first_s
            ):
                due = sum(int(it.threads or 0) for it, span in spans.items() if span[0] < at_s < span[1])
                if (lacking := due - self._threads[at_s]) > 0:
                    yield f"{counted(lacking, 'thread')} had ended while {group} was still to run"

    def _at_full_load(self, group: PlannedGroup) -> tuple[float, float]:
        """The seconds between which nothing in the plan lets one of its threads be missing."""
        main = [run for run in self.runs.values() if run.group.phase is Phase.MAIN]
        if (
            not main
            or group.can_end_early
            or group.loops != inf
            or group.silence_s == inf
            or self._plan.is_consecutive
        ):
            return 0, 0
        latest_s = min(run.start_ms / 1000 - run.group.delay_s for run in main) + group.delay_s
        earliest_s = latest_s - max(run.group.known_silence_s for run in main)
        stop_s = max(trail.last_start_ms for trail in self._main) / 1000
        until_s = min(earliest_s + (group.duration_s or 0) - group.silence_s, stop_s)
        return latest_s + group.ramp_up_s + group.slack_s, until_s - group.slack_s

    def _should_have_run(self, group: PlannedGroup) -> bool:
        if group.phase is not Phase.MAIN:
            return group.phase is Phase.SET_UP and group.must_make_requests
        ran_s = (self._end_ms - min(trail.first_ms for trail in self._main)) / 1000
        comes_later = self._plan.is_consecutive or ran_s < group.delay_s + group.silence_s + group.slack_s
        if group.threads == 0 or (comes_later and self._test_stopped_itself):
            return False
        return group.must_make_requests or group.reads_data

    def _stopped_the_test(self, run: GroupRun) -> bool:
        group = run.group
        if group.phase is Phase.TEAR_DOWN or not group.exits & (Exit.TEST | Exit.TEST_ON_ERROR):
            return False
        # A stop can miss a group that is just starting. Where its own group fell short, that is enough.
        fell_short = not group.can_end_early and run.shortfall(self._end_ms)
        last_start_ms = max(trail.last_start_ms for trail in (run.trails if fell_short else self._main))
        since_ms = last_start_ms - REACTION_MS - 1000 * group.known_silence_s
        if not any(trail.last_failure_ms >= since_ms and run.ended_on_error(trail) for trail in run.trails):
            return False
        reached_its_end = (self._end_ms - run.start_ms) / 1000 + group.slack_s >= group.busy_s
        return bool(group.exits & Exit.TEST_ON_ERROR) or not (
            reached_its_end or times_stopped(run, Exit.TEST)
        )

    def _stopped_itself(self, run: GroupRun) -> bool:
        """Whether a stop in the plan explains the end of the group's early threads."""
        group = run.group
        if self._evidence.ended_by_itself and group.exits & Exit.THREAD:
            return True
        if group.exits & Exit.THREAD and times_stopped(run, Exit.THREAD) >= (
            run.unfinished_threads() or len(run.early) or 1
        ):
            return True
        may_end = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) or group.loops != inf
        was_outlived = group.is_steady and any(it.last_ms + run.margin_ms < self._end_ms for it in run.early)
        return self._test_stopped_itself and bool(may_end or not was_outlived)

    @cached_property
    def _test_stopped_itself(self) -> bool:
        if not self._plan.can_stop_itself:
            return False
        return self._evidence.ended_by_itself or any(
            times_stopped(it, Exit.TEST) for it in self.runs.values()
        )


def _by_group(plan: PlannedLoad, own: EngineEvidence, evidence: Evidence) -> dict[PlannedGroup, GroupRun]:
    by_name: dict[tuple[str, int], list[Trail]] = defaultdict(list)
    for trail in own.trails:
        parts = _THREAD.fullmatch(trail.thread)
        by_name[(parts[1], int(parts[2])) if parts else ("", 0)].append(trail)
    groups = {name: plan.group_of(*name) for name in by_name}
    loaded = [group for group in plan.main_groups if group.threads != 0]
    are_unnamed = len(loaded) == 1 and not any(groups.values())
    if are_unnamed:  # whatever they are called, they are its threads
        groups = dict.fromkeys(groups, loaded[0])
    runs = {}
    for group in filter(None, dict.fromkeys(groups.values())):
        trails = [trail for name, named in by_name.items() if groups[name] is group for trail in named]
        names = [name for name in own.requests if are_unnamed or group.is_named(name)]
        requests, failures = (
            sum((it[name] for name in names), Counter[str]()) for it in (own.requests, own.failures)
        )
        seen = Seen(requests, failures, evidence.hides_parents)
        runs[group] = GroupRun(group, trails, seen, is_by_thread=evidence.is_by_thread)
    return runs


def _made_no_request(group: PlannedGroup, where: str = "") -> str:
    return f"{group} made no request{where}; JMeter's log may say why"
