"""Writes report files, whole or not at all."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path

from loadfuse.config.settings import STANDARD_OUTPUT
from loadfuse.errors import InputError, needs_full_install
from loadfuse.model.result import Result

_MODULES = {"json": "result_json", "junit": "junit", "markdown": "markdown", "html": "html"}


class ReportFiles:
    """Made before the work starts, so that a path that cannot be written costs no run."""

    def __init__(self, paths: Mapping[str, Path], inputs: Iterable[str | Path | None] = ()) -> None:
        self.paths = dict(paths)
        self._renderers: dict[str, Callable[[Result], str]] = {}
        taken = {
            os.path.realpath(path): "a file that this run uses"
            for path in inputs
            if path and str(path) != "-"
        }
        for name, path in paths.items():
            with needs_full_install(f"The {name} report"):
                self._renderers[name] = import_module(f"loadfuse.reports.{_MODULES[name]}").render
            if (real := os.path.realpath(path)) in taken:
                raise InputError(
                    f"{path}: the {name} report would overwrite {taken[real]}. Choose another path."
                )
            taken[real] = f"the {name} report"
            try:
                _probe(path)
            except OSError as problem:
                raise InputError(
                    f"{path}: the {name} report cannot be written there: {problem.strerror}. Choose "
                    "a file in a "
                    "folder that exists and is writable."
                ) from None

    def write(self, result: Result, formats: Iterable[str] = _MODULES, *, streams: bool = True) -> list[str]:
        """Returns a sentence for each report that could not be written. Streams get only the final result."""
        failures = []
        for name in self.paths.keys() & set(formats):
            path = self.paths[name]
            if (streams and not result.running) or not _is_stream(path):
                try:
                    write_whole(path, self._renderers[name](result).encode(errors="backslashreplace"))
                except OSError as problem:
                    failures.append(f"{path}: the {name} report could not be written: {problem.strerror}.")
        return failures


def write_whole(path: Path, content: bytes) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        path.write_bytes(content)
    else:
        draft = _draft_of(path)
        try:
            draft.write_bytes(content)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path == STANDARD_OUTPUT or path.parent == Path("/dev") or path.is_fifo()


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".loadfuse-{os.getpid()}-{path.name[-100:]}.tmp")


def _probe(path: Path) -> None:
    if _is_stream(path):
        return
    if path.exists():
        path.open("ab").close()
    _draft_of(path).touch()
    _draft_of(path).unlink()
