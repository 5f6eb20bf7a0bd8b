"""Timelines drawn from each label's rate and response time, second by second."""

from dataclasses import dataclass, fields, replace

import numpy as np

from loadfuse.analysis.anomalies import Detector, DetectorSettings
from loadfuse.model.timeline import Timeline

FIRST_S = 1_700_000_001
PER_SECOND = ("threads", "threads_per_engine")
PER_ROW = [field.name for field in fields(Timeline) if field.name not in ("first_s", "series", *PER_SECOND)]
DEFAULTS = DetectorSettings()


@dataclass
class Label:
    """Each figure is a number, or an array with one for every second."""

    rate: object = 20
    ms: object = 100
    error_share: object = 0
    size: object = 1000
    tail: object = 1.5


def during(seconds, normal, *spells):
    """`normal`, except in the spells, each a (start, end, value)."""
    values = np.full(seconds, float(normal))
    for start, end, value in spells:
        values[start:end] = value
    return values


def timeline(seconds, *labels, threads=20, seed=0):
    rng = np.random.default_rng(seed)

    def column(name):
        return np.array([np.broadcast_to(getattr(label, name), seconds) for label in labels], float)

    def with_total(rows):
        return np.vstack([rows.sum(axis=0), rows]).astype(float)

    count = rng.poisson(column("rate"))
    mean = column("ms") * np.exp(0.3 * rng.standard_normal(count.shape) / np.sqrt(np.maximum(count, 1)))
    elapsed = np.rint(mean * count)
    p90 = np.rint(mean * column("tail")) * (count > 0)
    p90 = np.vstack([(p90 * count).sum(axis=0) / np.maximum(count.sum(axis=0), 1), p90])
    return Timeline(
        first_s=FIRST_S,
        count=with_total(count),
        errors=with_total(rng.binomial(count, column("error_share"))),
        elapsed_sum_ms=with_total(elapsed),
        latency_sum_ms=with_total(np.rint(0.9 * elapsed)),
        received_bytes=with_total(count * column("size")),
        p90_ms=p90,
        max_ms=p90,
        **dict.fromkeys(PER_SECOND, np.rint(np.broadcast_to(threads, seconds).astype(float))),
    )


def part(whole, start, end, rows=slice(None)):
    arrays = {name: getattr(whole, name)[rows, start:end] for name in PER_ROW}
    arrays |= {name: getattr(whole, name)[start:end] for name in PER_SECOND}
    return replace(whole, first_s=whole.first_s + start, **arrays)


def names(run):
    return ["", *(f"label {row}" for row in range(1, len(run.count)))]


def detect(run, settings=DEFAULTS, **options):
    detector = Detector(settings, names(run), **options)
    detector.add(run)
    return detector.anomalies()


def of(anomalies, metric, label="label 1"):
    return [anomaly for anomaly in anomalies if (anomaly.metric, anomaly.label) == (metric, label)]


def second(epoch_ms):
    return epoch_ms / 1000 - FIRST_S
