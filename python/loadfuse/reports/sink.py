"""The seam for a new way to tell of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from loadfuse.errors import InputError
from loadfuse.model.events import Finding, Progress
from loadfuse.model.result import Result


@dataclass
class Output:
    """Lines for the user. Under a stock JMeter only the listener can show them."""

    print: list[str] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    dialog: list[str] = field(default_factory=list)

    def tell(self, *lines: str) -> None:
        self.print += lines
        self.log += filter(None, lines)


class RunningTest(Protocol):
    def now_ms(self) -> int: ...

    def time_into_run_ms(self, epoch_ms: int) -> int: ...

    def snapshot(self) -> Result: ...

    def progress(self) -> Progress | None: ...


class Sink:
    """Is called on the evaluator's thread, so it must be quick. Of saved results it hears only the end."""

    def on_start(self, test: RunningTest, output: Output) -> None: ...

    def on_second(self, test: RunningTest, output: Output) -> None: ...

    def on_findings(self, test: RunningTest, findings: Sequence[Finding], output: Output) -> None: ...

    def on_stop(self, test: RunningTest, output: Output) -> None: ...

    def on_end(self, result: Result, output: Output) -> None: ...

    def on_refusal(self, problem: InputError) -> None: ...
