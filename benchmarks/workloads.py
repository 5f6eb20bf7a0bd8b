"""Seeded samples and rules of any size."""

import numpy as np
import polars as pl

from loadfuse.evaluation.evaluator import Evaluator
from tests.support.samples import batch_ending

START_MS = 1_800_000_000_000
# Rules on the whole test, of which every run has a few
GENERAL_RULES = [
    "avg(response_time_ms) > 5000",
    "p95(response_time_ms) > 9000",
    "percentage(error) > 5",
    "p90(response_time_ms) > 9000 for 10s, stop",
    "p99(response_time_ms) > 20000 over 60s, stop",
    "percentage(error) >= 90 over 60s, stop",
]
_LABEL_RULES = [
    "avg(response_time_ms) > 5000",
    "p95(response_time_ms) > 9000 over 30s",
    "p99(response_time_ms) > 20000",
    "percentage(error) > 50 for 10s, stop",
]
FIFTY_RULES = [*GENERAL_RULES, *(f"request-{number}: {_LABEL_RULES[number % 4]}" for number in range(44))]


def columns(rows, seconds, labels, *, first_s=0, seed=0):
    """A healthy stretch of a run, in order of completion."""
    rng = np.random.default_rng([seed, first_s])
    label = rng.integers(labels, size=rows)
    elapsed = (rng.lognormal(0, 0.4, rows) * (20 + label * 37 % 400)).astype(np.int32)
    end_ms = START_MS + first_s * 1000 + np.sort(rng.integers(seconds * 1000, size=rows))
    return {
        "end_ms": end_ms,
        "start_ms": end_ms - elapsed,
        "elapsed_ms": elapsed,
        "latency_ms": elapsed * 9 // 10,
        "received_bytes": rng.integers(2000, 3000, rows, np.int32),
        "errors": (rng.random(rows) < 0.002).astype(np.int32),
        "label": label.astype(np.int32),
    }


def batch(rows, seconds, labels, first_s=0):
    """For an evaluator from `evaluator`."""
    made = columns(rows, seconds, labels, first_s=first_s)
    context = 2 * made.pop("label") + made["errors"]
    return batch_ending(**made, threads=np.int32(500), count=np.int32(1), context=context)


def evaluator(criteria, labels, **options):
    contexts = criteria.contexts()
    contexts.define(
        {"label": [f"request-{number // 2}" for number in range(2 * labels)], "code": ["200", "500"] * labels}
    )
    made = Evaluator(criteria, contexts, **options)
    made.begin(START_MS)
    return made


def results(rows, seconds, labels=20, *, message="OK", first_s=0):
    """The rows of a CSV with JMeter's default columns."""
    made = pl.DataFrame(columns(rows, seconds, labels, first_s=first_s))
    return made.select(
        timeStamp="start_ms",
        elapsed="elapsed_ms",
        label=pl.format("request-{}", "label"),
        responseCode=200 + 300 * pl.col("errors"),
        responseMessage=pl.lit(message),
        threadName=pl.format("Thread Group 1-{}", pl.int_range(pl.len()) % 500),
        dataType=pl.lit("text"),
        success=pl.col("errors") == 0,
        failureMessage=None,
        bytes="received_bytes",
        sentBytes=180,
        grpThreads=500,
        allThreads=500,
        URL=pl.format("http://app.example/request-{}", "label"),
        Latency="latency_ms",
        IdleTime=0,
        Connect=0,
    )


def write_xml(frame, path):
    names = {
        "t": "elapsed",
        "it": "IdleTime",
        "lt": "Latency",
        "ct": "Connect",
        "ts": "timeStamp",
        "s": "success",
    }
    names |= {
        "lb": "label",
        "rc": "responseCode",
        "rm": "responseMessage",
        "tn": "threadName",
        "dt": "dataType",
    }
    names |= {"by": "bytes", "sby": "sentBytes", "ng": "grpThreads", "na": "allThreads"}
    attributes = " ".join(f'{name}="{{}}"' for name in names)
    with path.open("wb") as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<testResults version="1.2">\n')
        lines = frame.select(pl.format(f"<httpSample {attributes}/>", *names.values()))
        file.write(lines.write_csv(include_header=False, quote_style="never").encode())
        file.write(b"</testResults>\n")
