"""Finds a CSV result file's delimiter and columns, from its header or else from its first sample."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

import polars as pl

from loadfuse.errors import InputError
from loadfuse.results.csv.records import count_fields, numbered_records
from loadfuse.results.file import ResultFile
from loadfuse.results.rows import TYPES
from loadfuse.wording import counted, quoted

MAX_LINES_ABOVE_HEADER = 100
MAX_COLUMNS = 2_000
_MAX_LINE_BYTES = 100_000
_DELIMITERS = ",;\t|"
_STAMP = re.compile(r"\s*\d[\d.,/:E+ T-]{5}")
_BY_LOWER_CASE = {name.lower(): name for name in TYPES}
_LEADING = "timeStamp elapsed label responseCode responseMessage threadName dataType success"
# What JMeter saves by default, from 2.x to 5.x. Each layout has a length of its own.
_DEFAULTS = {
    len(names): names
    for names in (
        f"{_LEADING} {rest}".split()
        for rest in (
            "bytes Latency",
            "bytes grpThreads allThreads Latency",
            "failureMessage bytes grpThreads allThreads Latency IdleTime",
            "failureMessage bytes sentBytes grpThreads allThreads Latency IdleTime Connect",
            "failureMessage bytes sentBytes grpThreads allThreads URL Latency IdleTime Connect",
        )
    )
}
_ADD_HEADER = "Add a header line, or save results with jmeter.save.saveservice.print_field_names=true."


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # by position; a column that is not read is named after its position
    first_byte: int  # of the samples
    first_line: int
    is_padded: bool  # with a space after each delimiter

    def has_sample_below_first_line(self, text: bytes) -> bool:
        """Tells rows that a stray quote has swallowed from the lines of a message."""
        lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode()[1:]
        fields = lines.str.count_matches(self.delimiter, literal=True) + 1
        return ((fields >= len(self.names)) & lines.str.contains(r"\d{13}|\d:\d\d:\d\d")).any()


def find_layout(file: ResultFile, head: bytes) -> Layout:
    """Looks past a title and empty lines for the header. `head` is the start of the file."""
    offset = 0
    title = ""
    for number, raw in enumerate(islice(io.BytesIO(head), MAX_LINES_ABOVE_HEADER), 1):
        line = raw[:_MAX_LINE_BYTES].decode(errors="replace").rstrip("\r\n")
        if "\0" in line:
            way_out = "Give JMeter's CSV or XML results, in UTF-8, plain or gzipped."
            raise InputError(f"{file.place(number)}: this is not UTF-8 text. {way_out}")
        if "\r" in line:
            way_out = "Save the file with LF or CRLF."
            raise InputError(f"{file.place(number)}: lines end with a lone CR. {way_out}")
        for delimiter in _DELIMITERS:
            fields = next(csv.reader([line], delimiter=delimiter))
            if len(fields) > 2 and _STAMP.match(fields[0]) and fields[1].strip().isdigit():
                if title:
                    raise _no_header(file, title)
                names = _default_names(file, head[offset:], delimiter)
                return Layout(delimiter, names, offset, number, fields[1].startswith(" "))
            if sum(field.strip().lower() in _BY_LOWER_CASE for field in fields) >= 2:
                if title:
                    file.note(f"the text above the header, from {quoted(title)} on, was skipped.")
                names = _named(file.place(number), fields)
                return Layout(delimiter, names, offset + len(raw), number + 1, fields[1].startswith(" "))
        offset += len(raw)
        if line.strip(_DELIMITERS + ' "') and not line.lower().startswith("sep="):
            title = title or line
    if title:
        raise _no_header(file, title)
    raise InputError(f"{file.name}: the file is empty. Check that the test ran and saved its results here.")


def _no_header(file: ResultFile, line: str) -> InputError:
    fault = f"found no header, and {quoted(line)} is not a sample that starts with timeStamp and elapsed"
    return InputError(f"{file.name}: {fault}. {_ADD_HEADER}")


def _named(place: str, header: list[str]) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{place}: the header has more than {MAX_COLUMNS:,} columns. Save fewer variables.")
    while not header[-1].strip():
        header.pop()
    unseen = dict(_BY_LOWER_CASE)  # a sample variable may repeat a column's name
    names = [unseen.pop(field.strip().lower(), f"column {index + 1}") for index, field in enumerate(header)]
    for name, setting in (("timeStamp", "timestamp_format=ms"), ("elapsed", "time=true")):
        if name not in names:
            way_out = f"Save results with jmeter.save.saveservice.{setting}."
            raise InputError(f"{place}: the header has no {name} column. {way_out}")
    return names


def _default_names(file: ResultFile, samples: bytes, delimiter: str) -> list[str]:
    _, record = next(numbered_records(samples, 1))
    count = count_fields(record, delimiter.encode())
    if count not in _DEFAULTS:
        fault = f"there is no header, and no version of JMeter saves {counted(count, 'column')} by default"
        raise InputError(f"{file.name}: {fault}. {_ADD_HEADER}")
    file.note(f"there is no header, so the columns were taken to be {', '.join(_DEFAULTS[count])}.")
    return _DEFAULTS[count]
