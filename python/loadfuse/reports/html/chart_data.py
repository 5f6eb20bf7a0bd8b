"""What the page's script draws, as JSON. Times are seconds into the run; long arrays are base64 float32."""

import json
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loadfuse.model.charts import ANOMALY_METRICS, Charts, Dots, Trace
from loadfuse.model.result import Anomaly, Result, Verdict
from loadfuse.model.timeline import WHOLE_TEST
from loadfuse.reports import tables
from loadfuse.wording import amount

Json = dict[str, Any]

FEWEST_LABELS = 5  # charted even where the tables have taken all the room

# By the column that a rule reads: its chart, the unit that its limit must have to be drawn there, and the
# line to show beside it
_PLACES: dict[str, tuple[str, str | None, str | None]] = {
    "elapsed_ms": ("times", "ms", None),
    "latency_ms": ("times", "ms", "latency_ms"),
    "errors": ("errors", "%", None),
    "code": ("errors", "%", None),
    "count": ("throughput", "/s", None),
    "received_bytes": ("bytes", "B/s", "bytes_per_sec"),
}
_ONLY_FOR_A_RULE = {"latency_ms", "bytes_per_sec"}
_SAME_IN_ONE_SECOND = {"peak_mean_ms", "peak_error_pct", "peak_requests_per_sec", "lowest_requests_per_sec"}


def chart_data(result: Result, room: int) -> Json:
    """The whole test's view, then those of as many labels as fit in `room` bytes, by concern."""
    charts, start_ms = result.charts, result.start_ms
    if charts is None or start_ms is None or not len(charts.trace(WHOLE_TEST).start_s):
        return {"running": result.running, "views": []}
    row_of: dict[str | None, int] = {label: row for row, label in enumerate(charts.labels)}
    row_of[None] = WHOLE_TEST
    rules = [_rule(rule, charts, start_ms) | {"row": row_of.get(rule.label)} for rule in result.rules]
    metrics = ANOMALY_METRICS | charts.watched
    data: Json = {
        "running": result.running,
        "startMs": start_ms,
        "stop": _stop(result, start_ms),
        "metrics": list(metrics.values()),
        "series": charts.series,
        # The whole test's steps, then those that all labels share.
        "steps": [_steps(charts.trace(row), start_ms) for row in range(len(charts.labels))[:2]],
        "rules": rules,
        "anomalies": [
            _anomaly(one, [*metrics].index(one.metric), start_ms) | {"row": row_of.get(one.label)}
            for one in result.anomalies
        ],
        "views": [],
    }
    room -= len(json.dumps(data))
    # A source without the column must not be drawn as one without errors.
    unknown = {"error_pct", "peak_error_pct"} if result.total.errors is None else set()
    labels = [label for label in tables.labels_by_concern(result) if label in result.labels]
    for label in (None, *(label for label in labels if label in row_of)):
        row = row_of[label]
        unruled = _ONLY_FOR_A_RULE - {rule["line"] for rule in rules if rule["row"] == row}
        view = _view(charts, row, start_ms, unwanted=unruled | unknown)
        room -= len(json.dumps(view))
        if room < 0 and len(data["views"]) > FEWEST_LABELS:
            break
        data["views"].append(view)
    return data


def _stop(result: Result, start_ms: int) -> Json | None:
    if not result.stop:
        return None
    text = f"{'stopped' if result.live else 'would stop'} {result.time_into_run(result.stop.at_ms)}"
    return {"at": (result.stop.at_ms - start_ms) / 1000, "text": text}


def _rule(rule: Verdict, charts: Charts, start_ms: int) -> Json:
    measure = rule.measure
    chart, unit, line = _PLACES.get(measure.column, ("times", None, None))
    if measure.column in charts.series:
        chart, unit = measure.column, charts.series[measure.column][1]
    if measure.column == "elapsed_ms" and (measure.aggregate == "max" or measure.percentile >= 91):
        line = None if measure.is_relative else "peak_ms"
    if measure.is_relative or measure.aggregate == "stdev" or measure.metric == "threads_per_engine":
        unit = None
    return {
        "text": tables.short_name(rule.text),
        "outcome": tables.outcome_word(rule),
        "tone": tables.tone(rule),
        "chart": chart,
        "line": line,
        "limit": rule.limit if rule.unit == unit else None,
        "limitText": amount(rule.limit, rule.unit),
        "breaches": _packed((np.array(rule.breaches) - start_ms) / 1000),
    }


def _anomaly(anomaly: Anomaly, series: int, start_ms: int) -> Json:
    return {
        "series": series,
        "start": (anomaly.start_ms - start_ms) / 1000,
        "notified": (anomaly.notified_ms - start_ms) / 1000,
        "end": (anomaly.end_ms - start_ms) / 1000,
        "rank": anomaly.rank,
        "values": tables.anomaly_values(anomaly),
        "ongoing": anomaly.ongoing,
    }


def _steps(trace: Trace, start_ms: int) -> Json:
    start, end = (_packed(each - start_ms / 1000) for each in (trace.start_s, trace.end_s))
    return {"seconds": trace.step_s, "start": start, "end": end}


def _view(charts: Charts, row: int, start_ms: int, unwanted: set[str]) -> Json:
    trace, dots = charts.trace(row), charts.dots(row)
    if trace.step_s == 1:
        unwanted = unwanted | _SAME_IN_ONE_SECOND
    if row == WHOLE_TEST:
        unwanted = unwanted | {name for name in charts.series if not np.nan_to_num(trace.lines[name]).any()}
    metrics = len(ANOMALY_METRICS) + (len(charts.watched) if row == WHOLE_TEST else 0)
    return {
        "row": row,
        "name": tables.WHOLE_TEST_NAME if row == WHOLE_TEST else tables.short_name(charts.labels[row]),
        "lines": {name: _packed(line) for name, line in trace.lines.items() if name not in unwanted},
        "dots": [_dots(dots.compress(dots["series"] == series), start_ms) for series in range(metrics)],
    }


def _dots(dots: Dots, start_ms: int) -> Json | None:
    if not len(dots):
        return None
    return {
        "time": _packed(dots["end_s"] - start_ms / 1000),
        "deviating": _packed(np.flatnonzero(dots["deviating"])),
        **{name: _packed(dots[name]) for name in ("value", "low", "high")},
    }


def _packed(values: ArrayLike) -> str:
    return b64encode(np.asarray(values, "<f4").tobytes()).decode()
