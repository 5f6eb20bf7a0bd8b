"""The report files of a run."""

import os
import time
from collections.abc import Callable, Container, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from threading import Thread

from loadfuse.errors import InputError, needs_full_install
from loadfuse.model.result import Result
from loadfuse.reports.sink import Output, RunningTest, Sink
from loadfuse.writing import is_stream, probe, write_whole

SHORTEST_REFRESH_MS = 3000
REST_PER_WORK = 20  # a long run's page is refreshed less often, so that it takes 5 % of a core at most

_MODULES = {"json": "result_json", "junit": "junit", "markdown": "markdown", "html": "html"}


class ReportFiles(Sink):
    """Made before the work starts, so that a path that cannot be written costs no run."""

    def __init__(self, paths: Mapping[str, Path], inputs: Iterable[str | Path | None] = ()) -> None:
        self._paths = dict(paths)
        self._page_writer: Thread | None = None
        self._page_due_ms = 0.0
        self._renderers: dict[str, Callable[[Result], str]] = {}
        used = [path for path in inputs if path and str(path) != "-"]
        taken = dict.fromkeys(map(os.path.realpath, used), "a file that this run uses")
        for name, path in paths.items():
            with needs_full_install(f"The {name} report"):
                self._renderers[name] = import_module(f"loadfuse.reports.{_MODULES[name]}").render
            if (real := os.path.realpath(path)) in taken:
                fault = f"the {name} report would overwrite {taken[real]}"
                raise InputError(f"{path}: {fault}. Choose another path.")
            taken[real] = f"the {name} report"
            try:
                probe(path)
            except OSError as problem:
                fault = f"{path}: the {name} report cannot be written there: {problem.strerror}"
                raise InputError(f"{fault}. Choose a file in a folder that exists and is writable.") from None

    def on_start(self, test: RunningTest, output: Output) -> None:
        self.write(test.snapshot())  # an earlier run's reports must not outlive a crash of this one

    def on_second(self, test: RunningTest, output: Output) -> None:
        """Keeps the page fresh, without holding up the evaluator."""
        if "html" in self._paths and (now_ms := test.now_ms()) >= self._page_due_ms:
            self._page_due_ms, began = float("inf"), time.thread_time()
            result, snapshot_s = test.snapshot(), time.thread_time() - began

            def refresh() -> None:
                self.write(result, ["html"])
                rest_ms = (snapshot_s + time.thread_time()) * 1000 * REST_PER_WORK
                self._page_due_ms = now_ms + max(SHORTEST_REFRESH_MS, rest_ms)

            self._page_writer = Thread(target=refresh, daemon=True)
            self._page_writer.start()

    def on_stop(self, test: RunningTest, output: Output) -> None:
        self.on_end(test.snapshot(), Output())

    def on_end(self, result: Result, output: Output) -> None:
        if self._page_writer:
            self._page_writer.join()
        output.errors += self.write(result)

    def write(self, result: Result, formats: Container[str] = _MODULES, *, streams: bool = True) -> list[str]:
        """Returns a sentence for each report that could not be written. Streams get only the final result."""
        failures = []
        for name, path in self._paths.items():
            if name in formats and ((streams and not result.running) or not is_stream(path)):
                try:
                    write_whole(path, self._renderers[name](result).encode(errors="backslashreplace"))
                except OSError as problem:
                    failures.append(f"{path}: the {name} report could not be written: {problem.strerror}.")
        return failures
