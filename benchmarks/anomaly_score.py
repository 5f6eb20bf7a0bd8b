"""Scores anomaly detection, through `loadfuse.check`, on simulated runs with known faults.

python benchmarks/anomaly_score.py [--seed N] [--repeats N]
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path
from typing import Any

from simulator import EPOCH_MS, FAULTS, LABELS, PEAK_THREADS, SATURATION, SHAPES, Fault, Run, simulate

import loadfuse
from loadfuse.model.result import Anomaly

GRACE_S = 30
TIMES = ("response_time_ms", "p90_response_time_ms", "latency")
RELEVANT = {
    "errors": ("error",),
    "collapse": ("requests_per_sec",),
    "hang": (*TIMES, "requests_per_sec"),
    SATURATION: (*TIMES, "requests_per_sec"),
}
# Each scenario's options for the simulator, its faults, and its healthy runs for each shape and rate.
SCENARIOS: dict[str, tuple[dict[str, int], Sequence[str], int]] = {
    "original": ({}, FAULTS, 5),
    "paced": ({"paced": True}, ("step2", "errors", "hang"), 2),
    "bursts": ({"bursts": True}, ("step2", "errors", "hang"), 2),
    "saturation": ({}, (SATURATION,), 0),
    "two hours": ({"seconds": 7200}, (), 1),
}


def cases(seed: int, repeats: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every fault in every shape, rate and scope, each run with a seed of its own."""
    seeds = count(seed)
    for name, (options, faults, healthy) in SCENARIOS.items():
        runs = [*product(faults, ("all", "one")), *[(None, None)] * healthy]
        for _, shape, rate, (fault, scope) in product(range(repeats), SHAPES, PEAK_THREADS, runs):
            yield name, dict(seed=next(seeds), fault=fault, shape=shape, rate=rate, scope=scope, **options)


def delay_s(fault: Fault, anomalies: Sequence[Anomaly]) -> float | None:
    """Until the first notification on a relevant metric of a label that the fault hit."""
    labels: set[str | None] = {LABELS[label] for label in fault.labels}
    if len(labels) == len(LABELS):
        labels.add(None)
    delays = (
        (anomaly.notified_ms - EPOCH_MS) / 1000 - fault.start_s
        for anomaly in anomalies
        if anomaly.label in labels and anomaly.metric in RELEVANT.get(fault.kind, TIMES)
    )
    return min(
        (delay for delay in delays if 0 < delay <= fault.end_s - fault.start_s + GRACE_S), default=None
    )


@dataclass
class Score:
    delays: dict[str, list[float | None]] = field(default_factory=dict)
    false_alarms: list[int] = field(default_factory=list)  # per healthy run
    healthy_s: int = 0

    def add(self, run: Run, rate: str, anomalies: Sequence[Anomaly]) -> None:
        if (fault := run.fault) is None:
            self.healthy_s += len(run.threads)
            self.false_alarms.append(len(anomalies))
            return
        scope = f"one label, {rate} rate" if len(fault.labels) == 1 else "all labels"
        for group in ("", f"fault: {fault.kind}", f"scope: {scope}"):
            self.delays.setdefault(group, []).append(delay_s(fault, anomalies))

    def lines(self) -> Iterator[str]:
        for group, delays in sorted(self.delays.items()):
            found = [delay for delay in delays if delay is not None]
            median = f"{statistics.median(found):.0f} s" if found else "-"
            share = f"{len(found) / len(delays):6.1%} ({len(found)} of {len(delays)})"
            yield f"{group or 'faults found':28} {share}, median delay {median}"
        if hours := self.healthy_s / 3600:
            alarms, runs = sum(self.false_alarms), sum(map(bool, self.false_alarms))
            yield f"false alarms per hour: {alarms / hours:.2f} ({alarms} in {hours:.0f} h, in {runs} runs)"


def main() -> None:
    parser = argparse.ArgumentParser(description="Scores anomaly detection on simulated runs.")
    parser.add_argument(
        "--seed", type=int, default=700_000, help="the first; the detector was tuned below 10000"
    )
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    scores = {name: Score() for name in SCENARIOS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.jtl")
        for name, case in cases(options.seed, options.repeats):
            run = simulate(**case)
            run.samples.write_csv(path)
            scores[name].add(run, case["rate"], loadfuse.check(path).anomalies)
    for name, score in scores.items():
        print(name, *score.lines(), sep="\n  ")


if __name__ == "__main__":
    main()
