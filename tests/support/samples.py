"""Samples written out one by one, and ways to put them through the evaluator or into a file."""

from typing import NamedTuple

import numpy as np

from loadfuse.evaluation.batch import Batch
from loadfuse.evaluation.evaluator import Criteria, Evaluator
from loadfuse.evaluation.summary import result_of
from loadfuse.rules.syntax import parse_rule

T0_S = 1_800_000_000
T0_MS = T0_S * 1000


class Sample(NamedTuple):
    end_ms: int  # since T0
    elapsed: int = 10
    label: str = "a"
    code: str = "200"
    flags: int = 0
    threads: int = 5

    @property
    def failed(self):
        return self.code != "200"


def steady(start_s, until_s, per_second=10, **fields):
    """Evenly spread; the first starts as `start_s` does if it takes the usual 10 ms."""
    return [
        Sample(second * 1000 + 10 + place * 980 // per_second, **fields)
        for second in range(start_s, until_s)
        for place in range(per_second)
    ]


def batch_of(evaluator, samples):
    def column(name):
        return np.array([getattr(sample, name) for sample in samples], np.int64)

    end_ms, elapsed = column("end_ms") + T0_MS, column("elapsed")
    return Batch.of(
        end_ms,
        start_ms=end_ms - elapsed,
        elapsed_ms=elapsed,
        latency_ms=elapsed // 2,
        received_bytes=100,
        errors=column("failed"),
        threads=column("threads"),
        flags=column("flags"),
        label=evaluator.labels.ids(sample.label for sample in samples),
        code=evaluator.codes.ids(sample.code for sample in samples),
    )


def begun(*rules, start_ms=0, detector=None, **options):
    rules = [parse_rule(rule) if isinstance(rule, str) else rule for rule in rules]
    evaluator = Evaluator(Criteria(rules, detector=detector), **options)
    evaluator.begin(T0_MS + start_ms)
    return evaluator


def judged(samples, *rules, start_ms=0, **options):
    evaluator = begun(*rules, start_ms=start_ms, **options)
    evaluator.add(batch_of(evaluator, samples))
    evaluator.end()
    return result_of(evaluator)


def fired_s(result, place=0):
    """When the rule fired, in seconds since T0."""
    at_ms = result.rules[place].at_ms
    return at_ms and (at_ms - T0_MS) // 1000


def write_jtl(path, samples):
    header = (
        "timeStamp,elapsed,label,responseCode,responseMessage,threadName,success,bytes,allThreads,Latency\n"
    )
    rows = (
        f'{T0_MS + s.end_ms - s.elapsed},{s.elapsed},"{s.label}",{s.code},OK,Users 1-1,'
        f"{str(not s.failed).lower()},100,{s.threads},{s.elapsed // 2}\n"
        for s in samples
    )
    path.write_text(header + "".join(rows), "utf-8")
    return path
