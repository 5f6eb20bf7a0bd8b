"""Keeps the HTML report of a running test fresh, without holding up the evaluator."""

from __future__ import annotations

import time
from collections.abc import Callable
from threading import Thread

from loadfuse.model.result import Result
from loadfuse.reports.writing import ReportFiles

SHORTEST_INTERVAL_MS = 3000
REST_PER_WORK = 20  # a long run's page is refreshed less often, so that it takes 5 % of a core at most


class PageRefresh:
    def __init__(self, reports: ReportFiles) -> None:
        self._reports = reports
        self._writer: Thread | None = None
        self._last_ms = 0
        self._took_s = 0.0

    def refresh_if_due(self, now_ms: int, snapshot: Callable[[], Result]) -> None:
        due_ms = self._last_ms + max(SHORTEST_INTERVAL_MS, self._took_s * 1000 * REST_PER_WORK)
        if (
            "html" in self._reports.paths
            and now_ms >= due_ms
            and not (self._writer and self._writer.is_alive())
        ):
            self._last_ms, began = now_ms, time.thread_time()
            result = snapshot()
            self._writer = Thread(target=self._write, args=(result, time.thread_time() - began), daemon=True)
            self._writer.start()

    def wait(self) -> None:
        if self._writer:
            self._writer.join()

    def _write(self, result: Result, snapshot_s: float) -> None:
        self._reports.write(result, ["html"])
        self._took_s = snapshot_s + time.thread_time()
