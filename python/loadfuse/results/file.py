"""The bytes of one result file: on disk or on standard input, gzipped or not."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from loadfuse.errors import InputError
from loadfuse.wording import printable

CHUNK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20  # of a CSV row or an XML tag
_GZIP_MAGIC = b"\x1f\x8b"


class ResultFile:
    """`notes` gathers sentences for the user, and `on_read` hears how many stored bytes were consumed."""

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
                stored = (
                    sys.stdin.buffer if self._path is None else stack.enter_context(self._path.open("rb"))
                )
                stream = _Metered(stored, self._on_read)
                if stream.head == _GZIP_MAGIC:
                    yield from self._unzipped(stream)
                else:
                    yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{self.name}: the gzip data is damaged ({error}). Copy the file again."
            ) from None
        except OSError as error:
            raise InputError(f"{self.name}: cannot read this result file: {error.strerror}.") from None

    def _unzipped(self, stream: _Metered) -> Iterator[bytes]:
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


class _Metered(io.RawIOBase):
    """Shows a stream's first bytes before they are read, which a pipe cannot, and reports what is read."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._stream = stream
        self._on_read = on_read
        self.head = stream.read(len(_GZIP_MAGIC))

    def read(self, size: int = CHUNK_BYTES) -> bytes:
        head, self.head = self.head[:size], self.head[size:]
        data = head + self._stream.read(size - len(head))
        self._on_read(len(data))
        return data
