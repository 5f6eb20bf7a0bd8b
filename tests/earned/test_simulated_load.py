"""Seeded loads of every kind of group, whole and with a part missing, against their plans."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from tests.support import plans
from tests.support.jtl import Sample

LENGTH_S = 600
NO_END = 10**6


def closed(chance, steps, threads):
    ramp_up, loops = chance.choice([0, 100]), chance.choice([-1, 30])
    seconds = LENGTH_S if loops < 0 else chance.choice([None, 36_000])
    starts = [ramp_up * thread / threads for thread in range(threads)]
    lives = [(start, seconds or NO_END, NO_END if loops < 0 else loops) for start in starts]
    return plans.group(*steps, threads=threads, loops=loops, seconds=seconds, ramp_up=ramp_up), lives


def open_model(chance, steps, threads):
    arrivals, kind = 20 * threads + 40, chance.choice(["even", "random"])
    starts = [LENGTH_S * (at / arrivals if kind == "even" else chance.random()) for at in range(arrivals)]
    rest_s = chance.choice([0, 60])
    schedule = f"rate({arrivals / 10}/min) {kind}_arrivals({LENGTH_S} s) pause({rest_s} s)"
    return plans.open_model(schedule, *steps, name="Users"), [(it, LENGTH_S + rest_s, 1) for it in starts]


def ultimate(chance, steps, threads):
    rows = [(threads, 0, 60, 480, 60), (chance.randint(1, 20), 100, 10, chance.choice([5, 200]), 10)]
    lives = [
        (delay + rise * place / count, delay + rise + hold + fall * place / count, NO_END)
        for count, delay, rise, hold, fall in rows
        for place in range(count, 0, -1)
    ]
    return plans.ultimate_group(rows, *steps), lives


def stepping(_, steps, threads):
    period_s = 100 // threads
    lives = [(period_s * thread, period_s * (threads - 1) + 500, NO_END) for thread in range(threads)]
    return plans.stepping_group(*steps, threads=threads, period_s=period_s, hold_s=500), lives


class Load:
    """A group gives each thread's start, its end and its most passes."""

    def __init__(self, kind, seed):
        self._chance = chance = random.Random(seed)
        self._steps, self._slowest_ms = chance.randint(1, 4), chance.choice([400, 400, 5000])
        self._think_ms = chance.choice([700, 6000])
        timer = plans.think(chance.choice([self._think_ms, "${thinking}"]))
        steps = [*(plans.get(label=f"Step {step}") for step in range(self._steps)), timer]
        group, lives = kind(chance, steps, chance.choice([1, 3, 8, 30]))
        self.plan = plans.plan(group)
        self.threads = [list(self._requests(number, *life)) for number, life in enumerate(lives, 1)]

    def _requests(self, number, start_s, end_s, passes):
        now = int(1000 * start_s)
        for _, step in itertools.product(range(min(passes, 1000)), range(self._steps)):
            if (now := now + self._think_ms) > 1000 * end_s:
                return
            elapsed = self._chance.randint(5, self._slowest_ms)
            yield Sample(f"Step {step}", now, elapsed, thread=f"Users 1-{number}")
            now += elapsed


def as_reported(threads):
    """In the order in which they end, each with the thread count at that time."""
    starts, ends = np.sort([(own[0].start, own[-1].end_ms) for own in threads if own], axis=0).T
    return [
        replace(it, threads=starts.searchsorted(it.end_ms) - ends.searchsorted(it.end_ms))
        for it in sorted(itertools.chain(*threads), key=lambda it: it.end_ms)
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", [closed, open_model, ultimate, stepping])
def test_only_the_whole_load_passes(kind, seed, check):
    load = Load(kind, seed)
    whole = as_reported(load.threads)
    crashed = as_reported(
        [own if number % 2 else own[: len(own) // 4] for number, own in enumerate(load.threads)]
    )
    codes = [
        check(samples, plan=load.plan).exit_code for samples in (whole, whole[: len(whole) // 3], crashed)
    ]
    assert (codes, check(whole).total.count) == ([0, 5, 5], len(whole))
