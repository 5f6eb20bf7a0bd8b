"""Results and timelines built by hand, so that a report's tests know what it must show."""

from dataclasses import replace

import numpy as np

from loadfuse.analysis.anomalies import SERIES, Points
from loadfuse.analysis.charts import ChartStore
from loadfuse.model.result import (
    Action,
    Anomaly,
    Baseline,
    ErrorCount,
    Figures,
    Incident,
    Outcome,
    Result,
    Status,
    Stop,
    Verdict,
)
from loadfuse.model.timeline import Timeline
from loadfuse.rules.syntax import parse_rule
from loadfuse.series.threads import THREAD_SERIES

FIRST_S = 1_800_000_000
FIGURES = Figures(6000, 30, 120.0, 80, 900, 110, 150, 180, 400, 10.0)
HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "<!-- <script>",
    '"><svg onload=alert(1)> &amp; ]]>',
    "esc\x1b[31m nul\x00 line\nbreak \u202e \ud800 \uffff",
    "a|b \\| c\\",
    "`` ` **bold** _it_ ~~gone~~ $x$ `",
    "@octocat #12 GH-7 deadbeef www.example.com [a](https://example.com) me@example.com :+1:",
    "{{ 7 * 7 }} [[ATTACHMENT|secret.txt]]",
    "__proto__",
]


def at(second):
    return 1000 * (FIRST_S + second)


def timeline(count, mean_ms=100.0, errors=0.0, first_s=FIRST_S, threads=10.0):
    """`count` is (rows, seconds); the others are broadcast to it."""
    count = np.asarray(count, float)
    mean_ms = np.where(count > 0, mean_ms, 0.0)
    threads = np.full(count.shape[1], threads)
    return Timeline(
        first_s=first_s,
        count=count,
        errors=np.minimum(errors, count),
        elapsed_sum_ms=count * mean_ms,
        latency_sum_ms=count * mean_ms / 2,
        received_bytes=count * 1000,
        p90_ms=1.5 * mean_ms,
        max_ms=2 * mean_ms,
        threads=threads,
        threads_per_engine=threads,
        series={"active_threads": threads},
    )


def points(values, first_s=FIRST_S, every_s=3):
    """`values` is (rows, series, points), against a normal range of 80 to 120."""
    row, series, place = np.indices(values.shape).reshape(3, -1)
    value = values.ravel()
    low, high = np.full(len(value), 80.0), np.full(len(value), 120.0)
    return Points(row, series, first_s + every_s * (place + 1), value, low, high, value > high)


def verdict(outcome=Outcome.BREACHED, action=Action.FAIL, **changes):
    rule = Verdict(
        text="avg(response_time_ms) > 300",
        outcome=outcome,
        observed=400.0,
        evidence="the average was 400 ms, above 300 ms",
        action=action,
        figure="avg(response_time_ms)",
        operator=">",
        limit=300.0,
        unit="ms",
    )
    rule = replace(rule, **changes)
    return replace(rule, measure=changes.get("measure") or parse_rule(f"{rule.figure} > 1").measure)


def stopped_run(labels=("Search", "Checkout")):
    """Ten minutes. The last label is slow from 03:00 to 04:00 and from 07:00 to 07:30."""
    names, slow = ["", *labels], labels[-1]
    mean_ms = np.full((len(names), 600), 100.0)
    mean_ms[-1, 180:240], mean_ms[-1, 420:450] = 400, 150
    store = ChartStore(names, THREAD_SERIES)
    store.add(timeline(np.full(mean_ms.shape, 10), mean_ms))
    values = np.full((len(names), len(SERIES), 200), 100.0)
    values[:, 0] = mean_ms[:, ::3]
    store.add_points(points(values))
    text, evidence = f"{slow}: avg(response_time_ms) > 300 for 5s, stop", f"{slow} took 400 ms, above 300 ms"
    breach = {"label": slow, "at_ms": at(185), "breaches": [(at(180), at(240))]}
    return Result(
        Status.STOPPED,
        Stop(text, at(185), 400.0, evidence),
        rules=[
            verdict(
                Outcome.PASSED, text="percentage(error) > 2", figure="percentage(error)", limit=2, unit="%"
            ),
            verdict(action=Action.STOP, text=text, evidence=evidence, **breach),
        ],
        total=FIGURES,
        labels={label: replace(FIGURES, mean_ms=900.0 + 100 * place) for place, label in enumerate(labels)},
        anomalies=[
            Anomaly(slow, "response_time_ms", at(180), at(201), at(240), 4.5, 400, 100),
            Anomaly(slow, "response_time_ms", at(420), at(441), at(450), 1.5, 150, 100),
        ],
        incidents=[Incident(at(180), at(240), [0]), Incident(at(420), at(450), [1])],
        start_ms=at(0),
        end_ms=at(600),
        live=True,
        charts=store.charts(),
    )


def hostile_run(text):
    """`text` in every place where a result can hold users' text."""
    return replace(
        stopped_run(labels=(text,)),
        engines={text: FIGURES},
        top_errors=[ErrorCount(text, text, 3)],
        problems=[text],
        notes=[text],
        baseline=Baseline(text, FIGURES, {f"{text} before": FIGURES}),
    )
