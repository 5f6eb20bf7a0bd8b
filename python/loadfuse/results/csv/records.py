"""Where CSV records begin and end, and what is wrong with one that Polars cannot read."""

import re
from collections.abc import Iterator

import numpy as np

from loadfuse.wording import quoted

_RECORD = re.compile(rb'(?:[^"\n]*"[^"]*")*[^"\n]*(?:\n|"[^"]*\Z|\Z)')
_CACHED_BYTES = 1 << 18


def count_byte(data: bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    if byte not in data:
        return 0
    values = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), _CACHED_BYTES)
    return sum(int(np.count_nonzero(values[at : at + _CACHED_BYTES] == ord(byte))) for at in starts)


def end_of_records(chunk: bytes, quotes_before: int) -> int:
    """The offset just past the last line break outside quotes, or 0."""
    quotes, end = quotes_before + count_byte(chunk, b'"'), len(chunk)
    while (line_break := chunk.rfind(b"\n", 0, end)) >= 0:
        quotes -= chunk.count(b'"', line_break, end)
        if quotes % 2 == 0:
            return line_break + 1
        end = chunk.rfind(b'"', 0, line_break) + 1
    return 0


def numbered_records(data: bytes, line: int) -> Iterator[tuple[int, bytes]]:
    """Too slow for anything but finding a fault. `line` is the number of the first line."""
    for record in _RECORD.finditer(data):
        yield line, record[0].rstrip(b"\r\n")
        line += record[0].count(b"\n")


def count_fields(record: bytes, delimiter: bytes) -> int:
    return b"".join(record.split(b'"')[::2]).count(delimiter) + 1


def fault(record: bytes, delimiter: bytes, columns: int) -> str | None:
    try:
        text = record.decode()
    except UnicodeDecodeError:
        return "this row is not UTF-8 text. Save the file as UTF-8."
    outside_quotes = record.split(b'"')[::2]
    if record.count(b'"') % 2 or not all(
        (not part or index == 0 or part.startswith(delimiter))
        and (not part or index == len(outside_quotes) - 1 or part.endswith(delimiter))
        for index, part in enumerate(outside_quotes)
    ):
        return f"a quote is out of place or never closed in {quoted(text)}. Mend or remove the row."
    filled, fields = record.rstrip(delimiter + b" "), count_fields(record, delimiter)
    if filled and not count_fields(filled, delimiter) <= columns <= fields:
        return (
            f"the row {quoted(text)} has {fields} fields, where the file has {columns} columns. "
            "Mend or remove it; results with other columns go in a file of their own."
        )
    return None
