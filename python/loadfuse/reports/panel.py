"""A running test at a glance: current figures, how close each rule is to firing, and open anomalies."""

import sys
from typing import TYPE_CHECKING

from loadfuse.model.events import Progress
from loadfuse.model.timeline import WHOLE_TEST
from loadfuse.reports import console
from loadfuse.reports.sink import Output, RunningTest, Sink
from loadfuse.wording import amount, clock_time, counted, printable

if TYPE_CHECKING:
    from loadfuse.reports.live_view import LiveView

MOST_RULES = 10
MOST_ANOMALIES = 5
PLAIN_LINE_EVERY_S = 10


class Panel(Sink):
    """At the foot of a terminal, or else as a line now and then."""

    def __init__(self) -> None:
        self._view: LiveView | None = None
        # On Windows the JVM holds the console's handle itself, so its output cannot be diverted.
        self._is_terminal = sys.stdout.isatty() and sys.platform != "win32"
        self._seconds = 0

    def on_second(self, test: RunningTest, output: Output) -> None:
        self._seconds += 1
        is_due = self._is_terminal or self._seconds % PLAIN_LINE_EVERY_S == 0
        if not is_due or not (progress := test.progress()):
            return
        gauges = progress.gauges[:MOST_RULES]
        shown = progress.anomalies[:MOST_ANOMALIES]
        anomalies = [f"anomaly: {console.anomaly_clause(each)}" for each in shown]
        if self._is_terminal:
            from loadfuse.reports.live_view import LiveView

            self._view = self._view or LiveView()
            self._view.show(_figures(progress), gauges, anomalies)
        else:
            alarms = [f"{printable(gauge.rule)}: {gauge.state}" for gauge in gauges if gauge.alarm]
            output.print.append(" | ".join([f"loadfuse {_figures(progress)}", *alarms[:3], *anomalies[:1]]))

    def on_stop(self, *_: object, **__: object) -> None:
        if self._view:
            self._view.close()
            self._view = None

    on_end = on_stop


def _figures(progress: Progress) -> str:
    latest = progress.latest
    count, errors, total_ms, *_ = (float(each[WHOLE_TEST, -1]) for each in latest.sums)
    p90_ms = float(latest.p90_ms[WHOLE_TEST, -1])
    parts = [f"{amount(count)} req/s", counted(int(latest.threads[-1]), "thread")]
    if count:
        parts += [f"avg {amount(round(total_ms / count), 'ms')}", f"p90 {amount(round(p90_ms), 'ms')}"]
        parts.append(f"errors {amount(round(100 * errors / count, 1), '%')}")
    return f"{clock_time(progress.elapsed_ms)}  {', '.join(parts)}"
