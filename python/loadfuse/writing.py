"""Writes a file whole or not at all."""

import os
import sys
from pathlib import Path

STANDARD_OUTPUT = Path("-")


def write_whole(path: Path, content: bytes) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif is_stream(path):
        path.write_bytes(content)
    else:
        draft = _draft_of(path)
        try:
            draft.write_bytes(content)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    return path == STANDARD_OUTPUT or path.parent == Path("/dev") or path.is_fifo()


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".loadfuse-{os.getpid()}-{path.name[-100:]}.tmp")


def probe(path: Path) -> None:
    if is_stream(path):
        return
    if path.exists():
        path.open("ab").close()
    _draft_of(path).touch()
    _draft_of(path).unlink()
