"""Keeps a running test's progress at the foot of a terminal, under whatever JMeter prints."""

import os
from threading import Thread

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from loadfuse.model.events import Gauge
from loadfuse.wording import printable

_STREAMS = (1, 2)


class LiveView:
    """The JVM writes to the file descriptors themselves, so those are diverted while the view is up."""

    def __init__(self) -> None:
        self._diverted = {stream: os.dup(stream) for stream in _STREAMS if os.isatty(stream)}
        terminal = open(self._diverted[1], "w", encoding="utf-8", closefd=False)  # noqa: SIM115
        size = os.get_terminal_size(terminal.fileno())
        console = Console(file=terminal, width=size.columns or None, height=size.lines or None)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        console.show_cursor(True)  # a killed process could not bring it back
        output, diversion = os.pipe()
        for stream in self._diverted:
            os.dup2(diversion, stream)
        os.close(diversion)
        self._printer = Thread(target=self._print_above, args=(output,), daemon=True)
        self._printer.start()

    def show(self, figures: str, gauges: list[Gauge], anomalies: list[str]) -> None:
        rules = Table.grid(padding=(0, 2))
        for gauge in gauges:
            style = "bold red" if gauge.alarm == 1 else "yellow" if gauge.alarm else "green"
            text = Text(printable(gauge.rule), no_wrap=True, overflow="ellipsis")
            rules.add_row(Text(gauge.state, style), text)
        lines = Group(Text(figures, "bold"), rules, *(Text(line, "magenta") for line in anomalies))
        self._live.update(Panel(lines, title="loadfuse", title_align="left"), refresh=True)

    def close(self) -> None:
        for stream, original in self._diverted.items():
            os.dup2(original, stream)
        self._printer.join(1)  # a process that a sampler started may still hold the pipe
        self._live.stop()

    def _print_above(self, output: int) -> None:
        with open(output, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._live.console.print(Text(line.rstrip("\n")), soft_wrap=True)
