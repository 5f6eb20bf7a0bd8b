"""Seeded simulator of load-test runs, healthy or with one known fault.

Every thread repeats: pick a label, wait for the response, then think or wait for its turn. One seed gives
the same system (labels, noise, pauses, load) with or without a fault, for a given NumPy version.

    python benchmarks/simulator.py run.jtl --seed 1 --fault step2
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from loadfuse.model.batch import Floats, Ints

FAULTS = ("step1.5", "step2", "step5", "drift", "errors", "collapse", "hang")
SATURATION = "saturation"  # a fault that needs the ramp
SHAPES = ("steady", "steps", "ramp")
PEAK_THREADS = {"low": 25, "mid": 200, "high": 900}  # in a closed loop each sends about 0.85 requests/s
LABELS = tuple(f"request-{number:02d}" for number in range(1, 21))
DURATION_S = 1200
RAMP_DOWN_S = 60
THINK_S = 1.0
EPOCH_MS = 1_700_000_000_000


@dataclass(frozen=True)
class Fault:
    """`size` is a factor on response times, or the share of requests that fail or that are left."""

    kind: str
    start_s: int
    end_s: int
    labels: tuple[int, ...]
    size: float


@dataclass(frozen=True)
class Run:
    fault: Fault | None
    threads: Ints  # active in each second
    samples: pl.DataFrame  # the columns of a JMeter CSV, in order of completion


@dataclass(frozen=True)
class _Service:
    typical_s: Floats  # (labels, seconds); the next five are per label
    sigma: Floats
    slow_share: Floats
    error_share: Floats
    body_bytes: Floats
    body_sigma: Floats
    pause_start_s: Floats
    pause_end_s: Floats


def simulate(
    seed: int,
    fault: str | None = None,
    *,
    shape: str | None = None,
    rate: str | None = None,
    scope: str | None = None,
    paced: bool = False,
    bursts: bool = False,
    seconds: int = DURATION_S,
) -> Run:
    """Shape, rate and scope (`all` labels or `one`) are drawn from the seed unless given.

    `paced` lets a timer set the throughput, whatever the thread count. `bursts` adds healthy slow spells.
    """
    world, planner, rng, extras = (np.random.default_rng([seed, stream]) for stream in range(4))
    drawn_shape, drawn_rate = str(world.choice(SHAPES)), str(world.choice(list(PEAK_THREADS)))
    peak = PEAK_THREADS[rate or drawn_rate]
    on, off, threads = _schedule(
        world, "ramp" if fault == SATURATION else shape or drawn_shape, peak, seconds
    )
    service = _service(world, threads / peak)
    plan = _plan_fault(planner, fault, scope, threads) if fault else None
    if bursts:
        _add_bursts(extras, service.typical_s)
    interval_s = np.maximum(THINK_S, threads / (peak * _pace(extras, seconds))) if paced else None
    requests = _requests(rng, service, plan, on, off, threads, interval_s)
    return Run(plan, threads, _samples(rng, service, threads, *requests))


def _schedule(rng: np.random.Generator, shape: str, peak: int, seconds: int) -> tuple[Floats, Floats, Ints]:
    """The times at which each thread starts and stops, and how many are active in each second."""
    position = np.arange(peak) / peak
    if shape == "steady":
        on = position * rng.uniform(0.03, 0.1) * seconds
    elif shape == "steps":  # four equal steps, each entered over 5 s
        step, within = np.divmod(position * 4, 1)
        on = step * (seconds - RAMP_DOWN_S) / 4 + within * 5
    else:
        on = position * 0.7 * seconds
    off, middles = seconds - RAMP_DOWN_S * position, np.arange(seconds) + 0.5
    return on, off, ((on[:, None] <= middles) & (off[:, None] > middles)).sum(axis=0)


def _pace(rng: np.random.Generator, seconds: int) -> Floats:
    """Requests per second and peak thread that the timer asks for: flat, in steps, or up and down a slope."""
    profiles = (
        np.full(seconds, 0.4),
        np.array([0.15, 0.3, 0.6, 0.3, 0.1])[np.arange(seconds) * 5 // seconds],
        np.interp(np.arange(seconds) / seconds, [0, 0.4, 0.7, 1], [0.05, 0.6, 0.6, 0.05]),
    )
    return profiles[rng.integers(len(profiles))]


def _wander(rng: np.random.Generator, rows: int, seconds: int, deviation: float | Floats) -> Floats:
    """Autocorrelated noise with a time constant of 5-30 s."""
    keep = np.exp(-1 / rng.uniform(5, 30, rows))
    noise = rng.standard_normal((seconds, rows))
    for second in range(1, seconds):
        noise[second] = keep * noise[second - 1] + np.sqrt(1 - keep**2) * noise[second]
    return deviation * noise.T


def _service(rng: np.random.Generator, load: Floats) -> _Service:
    labels, seconds = len(LABELS), len(load)
    median_s = np.exp(rng.uniform(np.log(0.002), np.log(0.8), labels))
    sigma = rng.uniform(0.15, 0.7, labels)
    slow_share = np.where(rng.random(labels) < 0.25, rng.uniform(0.03, 0.15, labels), 0)
    error_share = np.exp(rng.uniform(np.log(0.001), np.log(0.01), labels))
    body_bytes = np.exp(rng.uniform(np.log(300), np.log(80_000), labels))
    body_sigma = np.where(rng.random(labels) < 0.5, 0, 0.3)
    shared = _wander(rng, 1, seconds, rng.uniform(0.02, 0.08))
    own = _wander(rng, labels, seconds, rng.uniform(0.02, 0.06, (labels, 1)))
    warm_up = 1 + rng.uniform(0, 1.5) * np.exp(-np.arange(seconds) / rng.uniform(5, 30))
    contention = 1 + rng.uniform(0, 0.4) * load**2
    typical_s = median_s[:, None] * np.exp(shared + own) * warm_up * contention
    # Stop-the-world pauses of about 0.25 s, every 20-120 s.
    starts = np.cumsum(rng.uniform(20, 80) * rng.uniform(1, 1.5, seconds // 20 + 1))
    ends = starts + np.minimum(rng.lognormal(np.log(0.25), 0.8, starts.size), 3)
    return _Service(typical_s, sigma, slow_share, error_share, body_bytes, body_sigma, starts, ends)


def _add_bursts(rng: np.random.Generator, typical_s: Floats) -> None:
    """Every 40-180 s, all labels or a third of them are 2-5 times slower for 3-8 s."""
    for start in np.cumsum(rng.integers(40, 181, typical_s.shape[1] // 40)):
        hit = rng.random(len(LABELS)) < rng.choice([1 / 3, 1])
        typical_s[hit, start : start + rng.integers(3, 9)] *= rng.uniform(2, 5)


def _plan_fault(rng: np.random.Generator, kind: str, scope: str | None, threads: Ints) -> Fault:
    every_label, seconds = tuple(range(len(LABELS))), len(threads)
    if kind == SATURATION:  # the service cannot serve more threads than it has at this point of the ramp
        start = int(rng.integers(seconds // 4, seconds // 2))
        return Fault(kind, start, int(np.flatnonzero(threads > threads[start])[-1]), every_label, 0)
    if kind.startswith("step"):
        length, size = rng.integers(60, 181), float(kind.removeprefix("step"))
    elif kind == "drift":
        length, size = 300, 3.0
    elif kind == "errors":
        length, size = rng.integers(30, 121), float(rng.choice([0.05, 0.2, 0.5]))
    elif kind == "collapse":
        length, size = rng.integers(60, 181), round(float(rng.uniform(0.2, 0.5)), 2)
    else:
        length, size = rng.integers(30, 91), 0.0
    start = int(rng.integers(seconds // 4, seconds - RAMP_DOWN_S - length))
    drawn_scope, victim = rng.choice(("all", "one")), int(rng.integers(len(LABELS)))
    everywhere = kind == "collapse" or (scope or drawn_scope) == "all"
    return Fault(kind, start, start + int(length), every_label if everywhere else (victim,), size)


def _requests(
    rng: np.random.Generator,
    service: _Service,
    fault: Fault | None,
    on: Floats,
    off: Floats,
    threads: Ints,
    interval_s: Floats | None,
) -> list[np.ndarray]:
    """Start, duration, label, thread and response code. Each pass sends every thread's next request."""
    fault = fault or Fault("none", 0, 0, (), 0)
    faulty = np.zeros(service.typical_s.shape, bool)
    faulty[list(fault.labels), fault.start_s : fault.end_s] = True
    share = 1 / np.arange(1, len(LABELS) + 1)
    popularity = np.cumsum(share)
    cycle_s = THINK_S + np.average(service.typical_s[:, fault.start_s], weights=share)
    clock, passes = on.copy(), []
    while (who := np.flatnonzero(clock < off)).size:
        now, n = clock[who], who.size
        label = np.searchsorted(popularity, rng.random(n) * popularity[-1])
        second = now.astype(int)
        hit = faulty[label, second]
        took = service.typical_s[label, second] * np.exp(service.sigma[label] * rng.standard_normal(n))
        took[rng.random(n) < service.slow_share[label]] *= 4  # cache misses
        code = np.where(rng.random(n) < service.error_share[label], 500, 200)
        think = THINK_S * rng.uniform(0.5, 1.5, n)
        if fault.kind.startswith("step"):
            took[hit] *= fault.size
        elif fault.kind == "drift":
            took *= 1 + hit * (fault.size - 1) * (second - fault.start_s) / (fault.end_s - fault.start_s)
        elif fault.kind == "errors":  # rejections come back fast
            rejected = hit & (rng.random(n) < fault.size)
            code[rejected] = 503
            took[rejected] *= 0.3
        elif fault.kind == "collapse":  # fewer requests arrive; response times stay normal
            think += hit * (took + think) * (1 / fault.size - 1)
        elif fault.kind == "hang":  # nothing is answered until the fault ends
            took += hit * (fault.end_s - now)
        elif fault.kind == SATURATION:  # throughput stays flat, so the extra threads queue
            took += hit * cycle_s * np.maximum(0, threads[second] / threads[fault.start_s] - 1)
        pause = np.searchsorted(service.pause_end_s, now)
        pause_start, pause_end = service.pause_start_s[pause], service.pause_end_s[pause]
        took += (pause_start < now + took) * (pause_end - np.maximum(now, pause_start))
        if interval_s is not None:
            think = np.maximum(0, interval_s[second] * think / THINK_S - took)
        passes.append((now, took, label, who, code))
        clock[who] = now + took + think
    return [np.concatenate(column) for column in zip(*passes, strict=True)]


def _samples(
    rng: np.random.Generator, service: _Service, threads: Ints, *requests: np.ndarray
) -> pl.DataFrame:
    now, took, label, who, code = requests
    start_ms, elapsed = (now * 1000).astype(np.int64), np.rint(took * 1000).astype(np.int64)
    order = np.argsort(start_ms + elapsed, kind="stable")
    order = order[(start_ms + elapsed)[order] < len(threads) * 1000]
    start_ms, elapsed, label, who, code = (column[order] for column in (start_ms, elapsed, label, who, code))
    n = order.size
    latency = np.rint(elapsed * rng.uniform(0.8, 1, n)).astype(np.int64)
    connect = np.minimum(latency, (rng.random(n) < 0.02) * rng.integers(1, 6, n))
    body = service.body_bytes[label] * np.exp(service.body_sigma[label] * rng.standard_normal(n))
    active = np.maximum(threads[(start_ms + elapsed) // 1000], 1)
    return pl.DataFrame(
        {
            "timeStamp": EPOCH_MS + start_ms,
            "elapsed": elapsed,
            "label": pl.Series(LABELS).gather(label),
            "responseCode": code,
            "threadName": "Thread Group 1-" + pl.Series(who + 1).cast(pl.String),
            "success": code == 200,
            "bytes": np.where(code == 200, body, 150).astype(np.int64),
            "grpThreads": active,
            "allThreads": active,
            "Latency": latency,
            "Connect": connect,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a simulated run as a JMeter CSV.")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fault", choices=(*FAULTS, SATURATION), help="default: a healthy run")
    parser.add_argument("--shape", choices=SHAPES)
    parser.add_argument("--rate", choices=list(PEAK_THREADS))
    parser.add_argument("--scope", choices=("all", "one"))
    parser.add_argument("--paced", action="store_true")
    parser.add_argument("--bursts", action="store_true")
    options = vars(parser.parse_args())
    out = options.pop("out")
    run = simulate(**options)
    run.samples.write_csv(out)
    print(run.fault or "healthy")


if __name__ == "__main__":
    main()
