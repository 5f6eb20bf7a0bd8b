"""Samples written out one by one, and ways to put them through the evaluator or into a file."""

from dataclasses import replace

import numpy as np

from loadfuse.analysis.choice import Analyses
from loadfuse.evaluation.criteria import Criteria
from loadfuse.evaluation.evaluator import Evaluator
from loadfuse.model.batch import COLUMNS, Batch
from loadfuse.rules.syntax import parse_rule
from tests.support.jtl import T0, Sample, as_csv

T0_S = 1_800_000_000
T0_MS = T0_S * 1000


def ending(end_ms, elapsed=10, label="a", code="200", flags=0, threads=5):
    """A sample by when it ends, in ms since T0_MS. Any code but 200 is a failure."""
    figures = {"success": code == "200", "latency": elapsed // 2, "size": 100, "threads": threads}
    return Sample(label, end_ms - elapsed, elapsed, code=code, flags=flags, **figures)


def steady(start_s, until_s, per_second=10, **fields):
    """Evenly spread; the first starts as `start_s` does if it takes the usual 10 ms."""
    return [
        ending(second * 1000 + 10 + place * 980 // per_second, **fields)
        for second in range(start_s, until_s)
        for place in range(per_second)
    ]


class FedEvaluator(Evaluator):
    """Keeps hold of its contexts, as a source of samples would."""

    def __init__(self, criteria, **options):
        self.contexts = criteria.contexts()
        super().__init__(criteria, self.contexts, **options)


def batch_ending(end_ms, **columns):
    """Rows that are single, instant and successful, but for the `columns` given."""
    given = {"start_ms": end_ms, "end_ms": end_ms, "count": 1, **columns}
    return Batch(*(np.full(len(end_ms), given.get(name, 0)) for name in COLUMNS))


def batch_of(evaluator, samples):
    def column(name):
        return np.array([getattr(sample, name) for sample in samples], np.int64)

    end_ms, elapsed = column("end_ms") + T0_MS, column("elapsed")
    dimensions = ("label", "code", "flags", "engine")
    contexts = {name: [getattr(sample, name) for sample in samples] for name in dimensions}
    return batch_ending(
        end_ms,
        start_ms=end_ms - elapsed,
        elapsed_ms=elapsed,
        latency_ms=column("latency"),
        received_bytes=column("size"),
        errors=column("failed"),
        threads=column("threads"),
        context=evaluator.contexts.define(contexts),
    )


def begun(*rules, start_ms=0, detector=None, **options):
    rules = [parse_rule(rule) if isinstance(rule, str) else rule for rule in rules]
    evaluator = FedEvaluator(Criteria(rules, Analyses(detector)), **options)
    evaluator.begin(T0_MS + start_ms)
    return evaluator


def judged(samples, *rules, start_ms=0, **options):
    evaluator = begun(*rules, start_ms=start_ms, **options)
    evaluator.add(batch_of(evaluator, samples))
    evaluator.end()
    return evaluator.snapshot()


def fired_s(result, place=0):
    """When the rule fired, in seconds since T0."""
    at_ms = result.rules[place].at_ms
    return at_ms and (at_ms - T0_MS) // 1000


def write_jtl(path, samples):
    columns = (
        "timeStamp,elapsed,label,responseCode,responseMessage,threadName,success,bytes,allThreads,Latency"
    )
    moved = [replace(sample, start=sample.start + T0_MS - T0) for sample in samples]
    path.write_text(as_csv(moved, columns=columns), "utf-8")
    return path
