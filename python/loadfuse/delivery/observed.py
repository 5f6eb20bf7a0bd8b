"""The account of a local run, in which the listener sees each thread end."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from loadfuse.delivery.account import Account, errors_ended
from loadfuse.delivery.planned import Phase, PlannedGroup, PlannedLoad
from loadfuse.delivery.steps import Exit
from loadfuse.wording import clock_time, counted, quoted


@dataclass(frozen=True)
class GroupAccount:
    """One group's threads so far."""

    name: str
    active: int
    started: int = 0
    ended: int = 0
    ended_by_themselves: int = 0  # and not by a stop of the test
    ended_on_error: int = 0  # before their loops ran out, and straight after a failure
    errors_left_ms: int = 0  # of those threads' schedules, summed
    test_stops_on_error: int = 0
    test_stops_on_success: int = 0
    crashed: int = 0
    lost_results: int = 0  # to an exception between a request and the listeners
    thrown: str = ""  # the first of those
    schedule_end_ms: int = 0


def observed_account(
    plan: PlannedLoad,
    seen: Sequence[GroupAccount],
    busy: Collection[str],
    stopped_ms: int,
    from_outside: bool,
) -> Account:
    """`busy` names the groups that made requests. `stopped_ms` is 0 unless the test was stopped."""
    account, groups = Account(), list(zip(plan.groups, seen, strict=False))
    for group, threads in groups:
        doubts = list(_of_group(group, threads))
        if not doubts and threads.name not in busy and not stopped_ms:
            if group.must_make_requests or (group.threads != 0 and not threads.started):
                what = "made no request" if threads.started else "started no thread"
                doubts.append(f"{group} {what}; jmeter.log may say why")
            elif group.phase is Phase.MAIN:
                account.note_idle(group)
        account.doubts += doubts
    is_explained = any(threads.test_stops_on_error + threads.test_stops_on_success for threads in seen)
    if stopped_ms and not is_explained:
        account.doubts += _of_stop(groups, stopped_ms, from_outside)[:1]
    return account


def _of_group(group: PlannedGroup, threads: GroupAccount) -> Iterator[str]:
    if threads.crashed:
        yield f"{quoted(threads.thrown)} ended {counted(threads.crashed, 'thread')} of {group}"
    elif threads.lost_results:
        yield f"{quoted(threads.thrown)} cost {group} {counted(threads.lost_results, 'result')}"
    if threads.test_stops_on_error and group.phase is not Phase.TEAR_DOWN:
        yield f"an error in {group} ended the test, by the plan's own action"
    elif group.phase is Phase.MAIN and errors_ended(group, threads.ended_on_error, threads.started):
        is_early = threads.errors_left_ms > 1000 * group.slack_s * threads.ended_on_error
        if group.can_end_threads and (is_early or not threads.schedule_end_ms):
            yield f"errors ended {group}, by the plan's own action"


def _of_stop(groups: list[tuple[PlannedGroup, GroupAccount]], at_ms: int, from_outside: bool) -> list[str]:
    """No result and no Flow Control Action asked for it."""
    if not from_outside and any(group.exits & Exit.PROFILE_ENDS for group, _ in groups):
        return []
    scripted = [(group, threads) for group, threads in groups if Exit.TEST | Exit.BY_SCRIPT in group.exits]
    if scripted and not from_outside:
        failed = [group for group, threads in scripted if threads.ended_on_error]
        return [f"an error in {group} ended the test, by the plan's own action" for group in failed]
    doubts = []
    for group, threads in groups:
        gets_more_threads = group.threads is None and threads.schedule_end_ms
        is_done = (
            group.threads or 1
        ) <= threads.started == threads.ended_by_themselves and not gets_more_threads
        if group.phase is not Phase.MAIN or is_done or group.threads == 0 or not group.has_an_end:
            continue
        if not threads.schedule_end_ms:
            doubts.append(f"the test was stopped from outside before {group} was done")
        elif (left_ms := threads.schedule_end_ms - at_ms) > 1000 * group.slack_s:
            doubts.append(
                f"the test was stopped from outside {clock_time(left_ms)} before the end of {group}"
            )
    return doubts
