"""Tells a change in throughput that the plan may have asked for from one that it cannot have."""

from typing import NamedTuple

import numpy as np

from loadfuse.analysis.anomalies.pooling import EPOCH_S
from loadfuse.model.batch import Bools, Floats, Ints

BLOCK_S = 10
BLOCK_REQUESTS = 30
CLEAR_CHANGE = 1.3  # a factor
NO_FALL = 0.85
THREADS_FELL = 0.98


class _Block(NamedTuple):
    requests: float
    busy_s: float  # thread-seconds spent waiting for responses
    thread_s: float


class Load:
    """The whole test's threads and requests. A plan is taken as a closed loop until it shows otherwise."""

    def __init__(self, *, paced: bool) -> None:
        self.paced = paced
        self.usual_threads = 0.0  # this and the next two tell of the previous epoch
        self.changed = False
        self.silent = False
        self._peak_threads = 0.0
        self._seconds = np.zeros((len(_Block._fields), EPOCH_S))
        self._anchor: _Block | None = None
        self._odd_blocks = 0

    def add(self, at_s: int, requests: Floats, elapsed_sum_ms: Floats, threads: Floats) -> None:
        self._seconds[:, at_s : at_s + len(threads)] = requests, elapsed_sum_ms / 1000, threads

    def threads_fell(self, end_s: Ints) -> Bools:
        """Whether threads have ended since the previous epoch began, at these seconds into this one."""
        threads = self._seconds[-1]
        peak = np.maximum(np.maximum.accumulate(threads), self._peak_threads)
        fell: Bools = threads < THREADS_FELL * peak
        return fell[end_s - 1]

    def next_epoch(self, seconds: int) -> None:
        past = self._seconds[:, :seconds]
        if not self.paced:
            for block in past.reshape(len(past), -1, BLOCK_S).sum(axis=2).T.tolist():
                self._look_for_pacing(_Block(*block))
        requests, _, threads = past
        self.changed = self.paced or bool(self.threads_fell(np.arange(1, seconds + 1)).any())
        self.silent = not requests[-BLOCK_S:].any()
        self.usual_threads = float(threads.mean())
        self._peak_threads = float(threads.max())

    def _look_for_pacing(self, block: _Block) -> None:
        """In a closed loop the time between a response and the thread's next request stays the same."""
        if block.requests < BLOCK_REQUESTS or not block.thread_s:
            return
        anchor = self._anchor = self._anchor or block
        think_s = max(0, anchor.thread_s - anchor.busy_s) / anchor.requests
        needed_threads = (block.requests * think_s + block.busy_s) / block.thread_s
        requests, threads = block.requests / anchor.requests, block.thread_s / anchor.thread_s
        rose_alone = min(needed_threads, requests / threads) > CLEAR_CHANGE
        stayed_behind = needed_threads < 1 / CLEAR_CHANGE and threads > CLEAR_CHANGE and requests > NO_FALL
        self._odd_blocks = self._odd_blocks + 1 if rose_alone or stayed_behind else 0
        self.paced |= self._odd_blocks >= 2
        if not self._odd_blocks and threads > CLEAR_CHANGE**2:
            self._anchor = block
