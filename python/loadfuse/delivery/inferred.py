"""The account of remote engines or saved results, where only the samples tell what threads did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

from loadfuse.delivery.account import Account
from loadfuse.delivery.evidence import EngineEvidence, Evidence, Trail
from loadfuse.delivery.group_run import REACTION_MS, GroupRun
from loadfuse.delivery.own_ends import DataSet, data_sets_in, stops_in
from loadfuse.delivery.planned import Phase, PlannedGroup, PlannedLoad
from loadfuse.delivery.steps import Exit
from loadfuse.wording import clock_time, counted, quoted

_THREAD = re.compile(r"(.*) (\d+)-\d*", re.DOTALL)
_SPLIT_SLACK = 1.05  # engines that used no more of a file between them each had a part of it
_UNPROVEN = ", and nothing shows that the plan ended it so"


def inferred_account(plan: PlannedLoad, evidence: Evidence) -> Account:
    account = Account()
    engines = {name: _Engine(plan, own, evidence) for name, own in evidence.engines.items() if own.trails}
    data = _DataSets(plan, list(engines.values()), is_trusted=evidence.ended_by_itself)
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

    def explain(self, account: Account, data: "_DataSets", where: str) -> None:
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

    def _doubts(self, run: GroupRun, data: "_DataSets", where: str) -> Iterator[str]:
        group = run.group
        if run.was_ended_by_errors:
            yield f"errors ended {group}{where}, by the plan's own action"
        shortfall = run.shortfall(self._end_ms) or self._unshown_loops(run)
        if not shortfall or self._stopped_itself(run) or data.ran_out(run):
            return
        if unread := data.unread(group):
            yield f"{shortfall}{where}, and its data set {quoted(unread)} cannot be read to see if it ran out"
        could_have = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) or self._plan.can_stop_itself
        yield f"{shortfall}{where}{_UNPROVEN if could_have else ''}"

    def _unshown_loops(self, run: GroupRun) -> str | None:
        """Where conditions choose every sampler, only the threads' going shows that their loops ran out."""
        group = run.group
        if self._evidence.ended_by_itself or group.is_steady or not 1 < (group.loops or 0) < inf:
            return None
        if not run.is_early(self._end_ms) or run.last_ms + run.margin_ms < self._end_ms:
            return None
        if self._threads and self._threads[max(self._threads)] <= (group.threads or 0) / 2:
            return None
        return f"the results end while {group} may have had loops left"

    def _too_few_threads(self) -> Iterator[str]:
        """Threads whose conditions choose no sampler still show in the count that other samples report."""
        start_ms = min(trail.first_ms for trail in self._main)
        spans = {group: self._at_full_load(group, start_ms) for group in self._plan.main_groups}
        for group, span in spans.items():
            seconds = [] if group.sure_requests else [it for it in self._threads if span[0] < it < span[1]]
            if seconds:
                last_s = max(seconds)
                due = sum(
                    it.threads or 0 for it, (first_s, until_s) in spans.items() if first_s < last_s < until_s
                )
                if self._threads[last_s] < due:
                    at, lacking = clock_time(1000 * last_s - start_ms), int(due) - self._threads[last_s]
                    yield f"{counted(lacking, 'thread')} had ended by {at}, before the end of {group}"

    def _at_full_load(self, group: PlannedGroup, start_ms: int) -> tuple[float, float]:
        """The seconds between which nothing in the plan lets one of its threads be missing."""
        if group.can_end_early or group.loops != inf or self._plan.is_consecutive:
            return 0, 0
        first_s, margin_s = start_ms / 1000 + group.delay_s, group.slack_s + 2 * group.known_silence_s
        until_s = min(first_s + (group.duration_s or 0), self._end_ms / 1000)
        return first_s + group.ramp_up_s + margin_s, until_s - margin_s

    def _should_have_run(self, group: PlannedGroup) -> bool:
        if group.phase is not Phase.MAIN:
            return group.phase is Phase.SET_UP and group.must_make_requests
        comes_later = group.delay_s or self._plan.is_consecutive
        if group.threads == 0 or (comes_later and self._test_stopped_itself):
            return False
        return group.must_make_requests or group.reads_data

    def _stopped_the_test(self, run: GroupRun) -> bool:
        group = run.group
        if group.phase is Phase.TEAR_DOWN or not group.exits & (Exit.TEST | Exit.TEST_ON_ERROR):
            return False
        last_start_ms = max(trail.last_start_ms for trail in self._main)
        since_ms = last_start_ms - REACTION_MS - 1000 * group.known_silence_s
        if not any(trail.last_failure_ms >= since_ms and run.ended_on_error(trail) for trail in run.trails):
            return False
        reached_its_end = (self._end_ms - run.start_ms) / 1000 + group.slack_s >= group.busy_s
        return bool(group.exits & Exit.TEST_ON_ERROR) or not reached_its_end

    def _stopped_itself(self, run: GroupRun) -> bool:
        """Whether a stop in the plan explains the end of the group's early threads."""
        group = run.group
        if self._evidence.ended_by_itself and group.exits & Exit.THREAD:
            return True
        if group.exits & Exit.THREAD and _times_reached(run, Exit.THREAD) >= len(run.early) > 0:
            return True
        may_end = group.exits & (Exit.THREAD | Exit.DATA_RUNS_OUT) or group.loops != inf
        was_outlived = group.is_steady and any(it.last_ms + run.margin_ms < self._end_ms for it in run.early)
        return self._test_stopped_itself and bool(may_end or not was_outlived)

    @cached_property
    def _test_stopped_itself(self) -> bool:
        if not self._plan.can_stop_itself:
            return False
        return self._evidence.ended_by_itself or any(
            _times_reached(it, Exit.TEST) for it in self.runs.values()
        )


class _DataSets:
    """Engines each read a copy of a file, or a part of it."""

    def __init__(self, plan: PlannedLoad, engines: Sequence[_Engine], *, is_trusted: bool) -> None:
        """`is_trusted` lets a file that only the engines have count as used up."""
        self._folder, self._engines, self._is_trusted = plan.folder, engines, is_trusted
        self._of = {
            group: list(data_sets_in(group.body)) for group in plan.groups if group.exits & Exit.DATA_RUNS_OUT
        }
        self._rows: dict[str, int | None] = {}
        self._ran_out: dict[PlannedGroup, bool] = {}

    def ran_out(self, run: GroupRun) -> bool:
        if (group := run.group) not in self._ran_out:
            self._ran_out[group] = any(self._is_used_up(data, group) for data in self._of.get(group, ()))
        return self._ran_out[group]

    def unread(self, group: PlannedGroup) -> str | None:
        return next((data.file for data in self._of.get(group, ()) if self._rows_of(data) is None), None)

    def _rows_of(self, data: DataSet) -> int | None:
        if data.file not in self._rows:
            self._rows[data.file] = data.rows(self._folder)
        return self._rows[data.file]

    def _is_used_up(self, data: DataSet, group: PlannedGroup) -> bool:
        if (rows := self._rows_of(data)) is None:
            return self._is_trusted
        readers = [(group, data)]
        if data.sharing == "thread":
            rows *= int(group.threads or 1)
        elif data.sharing != "group":
            shared = data.file, data.sharing
            others = [(other, it) for other, own in self._of.items() if other is not group for it in own]
            readers += [(other, it) for other, it in others if (it.file, it.sharing) == shared]
        used = [
            sum(
                it.rows_used(run.seen, len(run.trails), 2 * rows)
                for of, it in readers
                if (run := engine.runs.get(of))
            )
            for engine in self._engines
        ]
        parts = len(used) - 1  # each may have lost a row as its header
        is_split = rows - parts <= sum(used) <= (inf if self._is_trusted else _SPLIT_SLACK * rows + parts)
        return min(used) >= rows or is_split


def _by_group(plan: PlannedLoad, own: EngineEvidence, evidence: Evidence) -> dict[PlannedGroup, GroupRun]:
    by_name: dict[tuple[str, int], list[Trail]] = defaultdict(list)
    for trail in own.trails:
        parts = _THREAD.fullmatch(trail.thread)
        by_name[(parts[1], int(parts[2])) if parts else ("", 0)].append(trail)
    groups = {name: plan.group_of(*name) for name in by_name}
    loaded = [group for group in plan.main_groups if group.threads != 0]
    if len(loaded) == 1 and not any(groups.values()):  # whatever they are called, they are its threads
        requests = sum(own.requests.values(), Counter[str]())
        return {loaded[0]: GroupRun(loaded[0], own.trails, requests, evidence)}
    runs = {}
    for group in filter(None, dict.fromkeys(groups.values())):
        trails = [trail for name, named in by_name.items() if groups[name] is group for trail in named]
        requests = sum((it for name, it in own.requests.items() if group.is_named(name)), Counter[str]())
        runs[group] = GroupRun(group, trails, requests, evidence)
    return runs


def _times_reached(run: GroupRun, target: Exit) -> float:
    body = run.group.body
    return sum(stop.times(run.seen, body) for stop in stops_in(body) if stop.target is target)


def _made_no_request(group: PlannedGroup, where: str = "") -> str:
    return f"{group} made no request{where}; JMeter's log may say why"
