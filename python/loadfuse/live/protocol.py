"""The listener's messages, and the replies. Both travel as JSON, beside the records."""

import json
from dataclasses import dataclass, field
from typing import Any

from loadfuse.delivery.evidence import Trail
from loadfuse.delivery.observed import GroupAccount
from loadfuse.errors import Place
from loadfuse.jmeter.outline import Outline
from loadfuse.model.decoding import decoder
from loadfuse.reports.sink import Output
from loadfuse.rules.autostop import Element


@dataclass(frozen=True, kw_only=True)
class Check:
    """Asks which rules these would be, without starting a run."""

    elements: list[Element]
    properties: dict[str, str]  # loadfuse's, among JMeter's
    plan_folder: str
    definitions: list[str] = field(default_factory=list)  # of those properties, as they were typed


@dataclass(frozen=True, kw_only=True)
class Start(Check):
    source: str  # "local" or "remote"
    wall_ms: int
    steady_ms: int
    plan_name: str | None
    result_files: list[str]
    outline: Outline
    sees_whole_test: bool = True  # a controller cannot add an element that does
    sender_mode: str = ""  # of remote engines
    batch_ms: int = 0  # how long they may hold a sample back; negative for no limit


@dataclass(frozen=True)
class EngineState:
    host: str
    over: bool
    trails: list[Trail] = field(default_factory=list)  # in the last tick


@dataclass(frozen=True, kw_only=True)
class Tick:
    """Comes ten times a second, with the records since the last one."""

    wall_ms: int
    steady_ms: int
    contexts: dict[str, list[Any]]  # the new ones, by dimension. Their ids follow on from those before
    lost: int
    problems: list[str]
    stopped_from_outside: bool = False
    stopped_ms: int = 0  # when the test was stopped, by whomever. This and the next only from a local engine
    groups: list[GroupAccount] = field(default_factory=list)  # in the plan's order
    engines: list[EngineState] = field(default_factory=list)  # only remote ones


class Finish(Tick):
    """The last tick."""


_KINDS = {"check": Check, "start": Start, "samples": Tick, "finish": Finish}


def read_message(text: str) -> Check | Tick:
    data = json.loads(text)
    message: Check | Tick = decoder(_KINDS[data["kind"]])(data)
    return message


@dataclass
class Reply(Output):
    """What the listener is to do."""

    stop: str | None = None  # the reason
    is_hung: bool | None = None  # so that the stop waits for nothing, not even tearDown
    exit: int | None = None
    grace_s: int | None = None
    timeout_s: int | None = None
    place: Place | None = None  # of the error

    def as_json(self) -> str:
        """Without the fields that stayed empty."""
        filled = {name: value for name, value in vars(self).items() if value not in (None, [])}
        return json.dumps(filled, default=vars)
