"""The bytes of one result file: on disk or on standard input, gzipped or not."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from loadfuse.errors import InputError
from loadfuse.wording import printable

CHUNK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20  # of a CSV row or an XML tag
_GZIP_FIRST_BYTE = b"\x1f"  # no text begins with it, and a pipe may show no more


class ResultFile:
    """`notes` gathers sentences for the user, and `on_read` hears how many stored bytes were read."""

    def __init__(self, path: str | Path, notes: list[str], on_read: Callable[[int], None]) -> None:
        self._path = None if path == "-" else Path(path)
        self._notes = notes
        self._on_read = on_read
        self.name = "standard input" if self._path is None else printable(str(path))

    def place(self, line: int) -> str:
        return f"{self.name}:{line}"

    def note(self, sentence: str) -> None:
        if (note := f"{self.name}: {sentence}") not in self._notes:
            self._notes.append(note)

    def chunks(self) -> Generator[bytes]:
        try:
            with ExitStack() as stack:
                stored = stack.enter_context(self._path.open("rb")) if self._path else sys.stdin.buffer
                stream = io.BufferedReader(stored)  # type: ignore[type-var]
                stack.callback(stream.detach)  # or it would close standard input
                plain = iter(partial(stream.read, CHUNK_BYTES), b"")
                for chunk in self._unzipped(stream) if stream.peek(1).startswith(_GZIP_FIRST_BYTE) else plain:
                    self._on_read(stream.tell() if stream.seekable() else 0)
                    yield chunk
        except (gzip.BadGzipFile, zlib.error) as why:
            raise InputError(f"{self.name}: the gzip data is damaged ({why}). Copy the file again.") from None
        except OSError as error:
            raise InputError(f"{self.name}: cannot read this result file: {error.strerror}.") from None

    def _unzipped(self, stream: IO[bytes]) -> Iterator[bytes]:
        chunk = bytearray()
        try:
            with gzip.GzipFile(fileobj=stream) as unzipped:
                # Unlike read, read1 loses nothing when the data ends early.
                while piece := unzipped.read1(CHUNK_BYTES):
                    chunk += piece
                    if len(chunk) >= CHUNK_BYTES:
                        yield bytes(chunk)
                        chunk.clear()
        except EOFError:
            self.note("the gzip data is cut off, so the end of the run may be missing.")
        yield bytes(chunk)
