"""What the controller of a distributed test cannot see."""

from __future__ import annotations

from loadfuse.config.resolver import UserInput
from loadfuse.errors import InputError
from loadfuse.evaluation.evaluator import Criteria
from loadfuse.live.feed import Message
from loadfuse.rules.model import Rule
from loadfuse.wording import quoted


def remote_limits(start: Message, request: UserInput, criteria: Criteria) -> tuple[frozenset[str], list[str]]:
    """The columns that remote samples lack, and the notes that tell the user."""
    missing, mode = {"in_flight"}, start["sender_mode"].lower()
    notes = [
        "Silence from remote engines may be batching, so it fires no rule: a hang shows only when "
        "requests time out."
    ]
    if mode == "statistical":
        missing |= {"code", "threads"}
        notes.append(
            "In mode Statistical, engines send sums. Rules on percentiles, min, max, stdev, "
            "response codes and "
            "threads cannot be judged, and transactions count as requests."
        )
    if "diskstore" in mode:
        notes.append(
            "In mode DiskStore, engines send their samples as they end, so no rule can stop the load."
        )
    if not start["sees_whole_test"] and request.elements:
        places = tuple(element.place for element in request.elements)
        for rule in criteria.rules:
            if isinstance(rule, Rule) and not rule.origin.startswith(places):
                raise InputError(
                    f"{rule.origin}: {quoted(rule.text)} needs the whole test, and no element sees all "
                    "that the remote "
                    "engines do. Add an AutoStop element directly under the test plan, or use loadfuse run."
                )
        notes.append(
            f"No element sees the whole test, so figures and anomalies cover only what {places[0]} sees."
        )
    return frozenset(missing), notes
