"""Turns the listener's messages into calls on the evaluator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from loadfuse.evaluation.evaluator import Clock, Evaluator
from loadfuse.live.clocks import LiveClock, LocalClock, RemoteClock
from loadfuse.live.records import Translation, read_records
from loadfuse.model.batch import OUTSIDE_MAIN, Batch

Message = dict[str, Any]

PAUSE_MS = 1000  # ticks further apart mean that JMeter or the evaluator stood still
SLOW_FIRST_REQUEST_MS = 1500


class LiveFeed:
    def __init__(self, evaluator: Evaluator, start: Message) -> None:
        self._evaluator = evaluator
        self._labels, self._codes = Translation(evaluator.labels), Translation(evaluator.codes)
        self._closed = Clock(0, 0, 0)
        self._main_threads = 0
        times = start["wall_ms"], start["steady_ms"]
        self.clock: LiveClock = LocalClock(*times)
        if "sender_mode" in start:
            self.clock = RemoteClock(*times, delivers_at_end="diskstore" in start["sender_mode"].lower())

    def take(self, message: Message, memory: memoryview) -> bool:
        """Returns whether any second was closed."""
        evaluator, clock, before_ms = self._evaluator, self.clock, self.clock.now_ms
        clock.tick(message["wall_ms"], message["steady_ms"])
        self._labels.define(message["labels"])
        self._codes.define(message["codes"])
        if isinstance(clock, RemoteClock):
            for engine in message["engines"][len(clock.engines) :]:
                clock.add_engine(engine["host"])
                evaluator.totals.engines.append(engine["host"])
        samples, in_flight = read_records(memory, self._labels, self._codes)
        samples = clock.corrected(samples)
        if evaluator.start_ms is None:
            self._begin_if_started(samples, in_flight)
        evaluator.add(samples)
        if isinstance(clock, RemoteClock):
            for number, (engine, state) in enumerate(zip(clock.engines, message["engines"], strict=True)):
                if state["over"]:
                    engine.over, evaluator.engine_end_s[number] = True, engine.heard_until_ms // 1000
        elif clock.now_ms - before_ms > PAUSE_MS:
            evaluator.note_pause(before_ms, clock.now_ms)

        closed = clock.close()
        if closed == self._closed:
            return False
        if isinstance(clock, RemoteClock):
            evaluator.excuse(self._closed.settled_s, clock.blind_until_s)
        else:
            self._follow_threads(message["main_threads"], closed)
        self._closed = closed
        if in_flight:
            last_ms = np.full(len(in_flight), closed.ended_s * 1000 - 1)
            in_flight = replace(in_flight, start_ms=last_ms, end_ms=last_ms)
        evaluator.advance(closed, in_flight)
        return True

    def _begin_if_started(self, samples: Batch, in_flight: Batch | None) -> None:
        """A sample's own start is exact, so an unanswered request counts only while there is none."""
        start_ms = samples.first_request_ms()
        age_ms = in_flight.elapsed_ms[in_flight.flags & OUTSIDE_MAIN == 0].max(initial=0) if in_flight else 0
        if age_ms >= SLOW_FIRST_REQUEST_MS:
            start_ms = start_ms or self.clock.now_ms - int(age_ms)
        if start_ms:
            self._evaluator.begin(start_ms)

    def _follow_threads(self, main_threads: int, closed: Clock) -> None:
        """Threads end without a sample to tell of it, so samples alone would show a ramp-down too late."""
        if main_threads < self._main_threads or not main_threads:
            self._evaluator.excuse(self._closed.ended_s, closed.ended_s, idle=not main_threads)
        self._main_threads = main_threads
