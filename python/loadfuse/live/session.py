"""Python's one live entrance. Both ways in hand the listener's messages to a `Session`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loadfuse.config.resolver import Resolver, UserInput
from loadfuse.config.settings import check_definitions
from loadfuse.config.sinks import sinks_for
from loadfuse.errors import InputError
from loadfuse.live.live_run import LiveRun
from loadfuse.live.protocol import Check, Finish, Reply, Start, read_message
from loadfuse.model.result import ExitCode
from loadfuse.reports import console
from loadfuse.reports.sink import Sink

ADDED_ELEMENT = "added_by_loadfuse"  # a property of the element that `loadfuse run` puts into a plan's copy


class Session:
    """Implements the Java interface `org.loadfuse.link.Evaluator`. Only `loadfuse run` gives arguments."""

    def __init__(
        self, given: UserInput | None = None, resolver: Resolver | None = None, sinks: Sequence[Sink] = ()
    ) -> None:
        self._given = given or UserInput()
        self._resolver = resolver
        self._sinks = sinks
        self._run: LiveRun | None = None

    def exchange(self, text: object, records: object) -> str:
        message, reply = read_message(str(text)), Reply()
        if isinstance(message, Check):
            try:
                self._open(message, reply)
            except InputError as problem:
                reply = Reply(errors=[str(problem)], exit=ExitCode.BAD_INPUT, place=problem.place)
                for sink in self._sinks:
                    sink.on_refusal(problem)
        elif self._run:
            self._run.take(message, memoryview(records), reply)  # type: ignore[arg-type]
            if isinstance(message, Finish):
                self._run.finish(reply)
                self._run = None
        return reply.as_json()

    def abandon(self) -> None:
        """JMeter is gone without a last message: leaves reports that say so."""
        if self._run:
            self._run.report("JMeter was killed before the test was over")
            self._run.finish(Reply())

    def _open(self, message: Check, reply: Reply) -> None:
        check_definitions(message.definitions)
        elements = [element for element in message.elements if ADDED_ELEMENT not in element.properties]
        given = replace(
            self._given,
            properties=message.properties,
            elements=elements,
            plan_folder=Path(message.plan_folder),
        )
        resolver = self._resolver or Resolver()
        settings, criteria = resolver.resolve(given)
        if not isinstance(message, Start):
            reply.print = console.rules_in_force(criteria.rules, criteria.notes, prefix="")
            return
        plan = message.plan_name and given.plan_folder / message.plan_name
        sinks = [*sinks_for(settings, [plan, *message.result_files]), *self._sinks]
        self._run = LiveRun(message, resolver.with_baseline(criteria, settings.baseline), sinks, reply)
        reply.grace_s, reply.timeout_s = settings.stop_grace, settings.evaluator_timeout
