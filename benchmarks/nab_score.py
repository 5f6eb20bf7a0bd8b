"""Scores anomaly detection, through `loadfuse.check`, on series of the Numenta Anomaly Benchmark.

    python benchmarks/nab_score.py FOLDER

FOLDER holds the CSV files and `windows.json`, which maps each file's name to its labelled windows, as
`labels/combined_windows.json` in https://github.com/numenta/NAB does.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

import loadfuse
from loadfuse.evaluation.batch import Ints
from loadfuse.evaluation.result import Anomaly

EPOCH_MS = 1_700_000_000_000
TYPICAL_MS = 200
# Seconds that a row lasts, samples that end in them, and their scatter. The first makes each row one point.
MAPPINGS = ((2, 20, 0), (1, 10, 0), (3, 21, 0), (2, 20, 0.2), (10, 1, 0))


def read_series(folder: Path) -> Iterator[tuple[Ints, list[range]]]:
    """Each series as response times, with the rows of its windows."""
    for name, windows in json.loads((folder / "windows.json").read_text(encoding="utf-8")).items():
        table = pl.read_csv(folder / name, schema={"timestamp": pl.String, "value": pl.Float64})
        times, values = table["timestamp"].to_numpy().astype("datetime64[s]"), table["value"].to_numpy()
        rows = [
            range(times.searchsorted(np.datetime64(start)), times.searchsorted(np.datetime64(end), "right"))
            for start, end in windows
        ]
        yield np.rint(values * TYPICAL_MS / np.median(values[values > 0])).astype(np.int64), rows


def write_jtl(path: Path, elapsed_ms: Ints, row_s: int, samples: int, scatter: float) -> None:
    factors = np.random.default_rng(0).lognormal(0, scatter, len(elapsed_ms) * samples)
    elapsed = np.rint(elapsed_ms.repeat(samples) * factors).astype(np.int64)
    end_ms = EPOCH_MS + np.arange(len(elapsed)) * 1000 * row_s // samples
    pl.DataFrame({"timeStamp": end_ms, "elapsed": elapsed, "label": "metric", "success": True}).write_csv(
        path
    )


def hits_and_false_alarms(
    anomalies: Sequence[Anomaly], windows: list[range], rows: int, row_s: int
) -> tuple[int, int]:
    """Windows with a notification, and notifications outside all windows, past NAB's probation.

    The mean and the p90 carry the same figures here, so only the mean's anomalies count.
    """
    means = (anomaly for anomaly in anomalies if anomaly.metric == "response_time_ms")
    notified = [(anomaly.notified_ms - 1 - EPOCH_MS) // (1000 * row_s) for anomaly in means]
    scored = [row for row in notified if row >= min(0.15 * rows, 750)]
    hits = sum(any(row in window for row in scored) for window in windows)
    return hits, sum(not any(row in window for window in windows) for row in scored)


def main() -> None:
    parser = argparse.ArgumentParser(description="Scores anomaly detection on NAB series.")
    parser.add_argument("folder", type=Path)
    series = list(read_series(parser.parse_args().folder))
    labelled = sum(len(windows) for _, windows in series)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.jtl")
        for row_s, samples, scatter in MAPPINGS:
            scores = []
            for elapsed_ms, windows in series:
                write_jtl(path, elapsed_ms, row_s, samples, scatter)
                anomalies = loadfuse.check(path, timestamps="end").anomalies
                scores.append(hits_and_false_alarms(anomalies, windows, len(elapsed_ms), row_s))
            hits, false_alarms = np.sum(scores, axis=0)
            precision = hits / max(1, hits + false_alarms)
            print(
                f"a row as {samples} samples in {row_s} s, scattered by {scatter:.0%}:"
                f" {hits} of {labelled} windows hit, {false_alarms} false alarms, precision {precision:.0%}"
            )


if __name__ == "__main__":
    main()
