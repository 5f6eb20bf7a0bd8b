"""A running test at a glance: current figures, how close each rule is to firing, and open anomalies."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.evaluation.judges.judge import Judge
from loadfuse.model.timeline import WHOLE_TEST
from loadfuse.reports import console
from loadfuse.rules.model import PERCENTILE
from loadfuse.wording import amount, clock_time, counted, printable

MOST_RULES = 10
MOST_ANOMALIES = 5


@dataclass(frozen=True)
class Gauge:
    rule: str
    state: str
    alarm: float  # 0 is calm, 1 has fired


@dataclass(frozen=True)
class Progress:
    figures: str
    gauges: list[Gauge]  # the most alarming first
    anomalies: list[str]

    def as_line(self) -> str:
        alarms = [f"{gauge.rule}: {gauge.state}" for gauge in self.gauges if gauge.alarm]
        return " | ".join([f"loadfuse {self.figures}", *alarms[:3], *self.anomalies[:1]])


def progress_of(evaluator: Evaluator) -> Progress | None:
    timeline = evaluator.latest
    if timeline is None or evaluator.start_ms is None:
        return None
    count, errors, total_ms, p90_ms = (
        float(array[WHOLE_TEST, -1])
        for array in (timeline.count, timeline.errors, timeline.elapsed_sum_ms, timeline.p90_ms)
    )
    parts = [f"{amount(count)} req/s", counted(int(timeline.threads[-1]), "thread")]
    if count:
        parts += [f"avg {amount(round(total_ms / count), 'ms')}", f"p90 {amount(round(p90_ms), 'ms')}"]
        parts.append(f"errors {amount(round(100 * errors / count, 1), '%')}")
    at = clock_time((timeline.first_s + timeline.seconds) * 1000 - evaluator.start_ms)
    gauges = sorted(
        (_gauge(watch.judge) for watch in evaluator.watches if watch.judge), key=lambda gauge: -gauge.alarm
    )
    ongoing = (
        [anomaly for anomaly in evaluator.detector.anomalies() if anomaly.ongoing]
        if evaluator.detector
        else []
    )
    anomalies = [f"anomaly: {console.anomaly_clause(anomaly)}" for anomaly in ongoing[:MOST_ANOMALIES]]
    return Progress(f"{at}  {', '.join(parts)}", gauges[:MOST_RULES], anomalies)


def _gauge(judge: Judge) -> Gauge:
    rule, text = judge.rule, printable(judge.rule.text)
    if judge.breach:
        return Gauge(text, "breached", 1)
    if judge.held_s:
        return Gauge(
            text,
            f"{min(judge.held_s, rule.hold_s)} of {rule.hold_s} s",
            min(0.99, judge.held_s / rule.hold_s),
        )
    if judge.seconds_judged < rule.window_s and not rule.partial_window:
        return Gauge(text, f"window {100 * judge.seconds_judged // rule.window_s} % full", 0)
    values = judge.latest[~np.isnan(judge.latest)]
    if not len(values) or rule.aggregate == PERCENTILE:
        return Gauge(text, "within the limit" if len(values) else "waiting", 0)
    return Gauge(text, f"now {amount(float(values.min() if rule.below else values.max()), rule.unit)}", 0)
