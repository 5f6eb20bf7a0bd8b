"""Python's one live entrance. Both ways in hand the listener's messages to a `Session`."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from loadfuse.config.resolver import UserInput, gather
from loadfuse.config.settings import check_definitions
from loadfuse.errors import InputError
from loadfuse.live.feed import Message
from loadfuse.live.live_run import LiveRun, Reply, Watcher
from loadfuse.model.result import ExitCode
from loadfuse.reports import console
from loadfuse.rules.autostop import Element

ADDED_ELEMENT = "added_by_loadfuse"  # a property of the element that `loadfuse run` puts into a plan's copy


class Session:
    """Implements the Java interface `org.loadfuse.link.Evaluator`."""

    def __init__(self, request: UserInput | None = None, watcher: Watcher | None = None) -> None:
        self._request = request or UserInput()
        self._watcher = watcher or Watcher()
        self._run: LiveRun | None = None

    def exchange(self, message: object, records: object) -> str:
        reply = self.handle(json.loads(str(message)), memoryview(records))  # type: ignore[arg-type]
        return json.dumps({name: value for name, value in vars(reply).items() if value not in (None, [])})

    def handle(self, message: Message, memory: memoryview) -> Reply:
        reply = Reply()
        if self._run:
            self._run.take(message, memory, reply)
            if message["kind"] == "finish":
                self._watcher.on_end(self._run.finish(reply))
                self._run = None
            return reply
        try:
            check_definitions(message.get("definitions", ()))
            request = _with_plan(self._request, message)
            if message["kind"] == "check":
                reply.print = console.rules_in_force(gather(request)[1])
            else:
                self._run = LiveRun(request, message, self._watcher, reply)
        except InputError as problem:
            reply.errors, reply.exit = [str(problem)], ExitCode.BAD_INPUT
            self._watcher.on_end(problem)
        return reply

    def abandon(self) -> None:
        """JMeter is gone without a last message: leaves reports that say so."""
        if self._run:
            self._run.problems["JMeter was killed before the test was over"] = None
            self._run.finish(Reply())


def _with_plan(request: UserInput, message: Message) -> UserInput:
    elements = [
        Element(**element) for element in message["elements"] if ADDED_ELEMENT not in element["properties"]
    ]
    return replace(
        request,
        properties=message["properties"],
        elements=elements,
        plan_folder=Path(message["plan_folder"]),
        auto_stop_by_default=request.auto_stop_by_default and not elements,
    )
