"""Reads XML results as a stream. Their nesting tells what each sample is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.parsers import expat
from xml.parsers.expat import errors

import numpy as np
import polars as pl

from loadfuse.errors import InputError
from loadfuse.evaluation.batch import NESTED, TRANSACTION, Bools, Ints
from loadfuse.files.samples import SUB_RESULT, is_blank, is_transaction
from loadfuse.files.source import MAX_RECORD_BYTES, Source
from loadfuse.files.table import TEXTS, Table
from loadfuse.files.xml_text import DECLARATION, without_forbidden_references
from loadfuse.wording import quoted

MAX_DEPTH = 200
_ROOT = "testResults"
_SAMPLES = frozenset({"httpSample", "sample", "statSample"})
_COLUMNS = {
    "ts": "timeStamp",
    "t": "elapsed",
    "it": "IdleTime",
    "lt": "Latency",
    "ct": "Connect",
    "s": "success",
    "lb": "label",
    "rc": "responseCode",
    "rm": "responseMessage",
    "tn": "threadName",
    "dt": "dataType",
    "by": "bytes",
    "sc": "SampleCount",
    "ec": "ErrorCount",
    "na": "allThreads",
    "hn": "Hostname",
}
_ZERO_IF_ABSENT = ("IdleTime", "SampleCount", "ErrorCount")
_ENDS_EARLY = (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN, errors.XML_ERROR_PARTIAL_CHAR)
_CLOSING_ROOT = re.compile(rb"</testResults\s*>")


def xml_tables(
    source: Source, head: bytes, rest: Iterator[bytes], skipped: set[str], *, dashboard: bool
) -> Iterator[Table]:
    """`head` is the file's first chunk. The columns in `skipped` are left out."""
    reader = _Reader(source, skipped, dashboard)
    unread = head.lstrip()
    reader.lines_skipped = head.count(b"\n", 0, len(head) - len(unread))
    if declaration := DECLARATION.match(unread):
        reader.feed(declaration[0])
    is_closed = False
    while unread:
        # Tags and character references must not straddle two pieces.
        end = unread.rfind(b">") + 1 or len(unread)
        piece, unread = unread[:end], unread[end:] + next(rest, b"")
        if not piece.isspace():
            is_closed = bool(_CLOSING_ROOT.fullmatch(piece, max(0, piece.rfind(b"<"))))
        # With no closing tags or further declarations, documents that were appended read as one.
        if b"</testResults" in piece or b"<?xml" in piece:
            piece = DECLARATION.sub(b"", _CLOSING_ROOT.sub(b"", piece))
        reader.feed(without_forbidden_references(piece), is_last=not unread)
        yield from reader.whole_samples()
    if reader.open_line and is_closed:
        raise InputError(f"{source.place(reader.open_line)}: this sample never closes. Mend or remove it.")
    if reader.open_line:
        source.note(f"the last sample, from line {reader.open_line:,} on, is cut off and was left out.")
    elif not is_closed:
        source.note(f"the file is cut off before </{_ROOT}>; the samples that are whole were read.")


class _Reader:
    def __init__(self, source: Source, skipped: set[str], dashboard: bool) -> None:
        self._source = source
        self._columns = {key: name for key, name in _COLUMNS.items() if name not in skipped}
        self._dashboard = dashboard
        self._transactions: set[str] = set()
        self._samples: list[dict[str, str]] = []  # attributes, in the order of the opening tags
        self._positions: list[int] = []  # three for each: line, depth, and whether it is an httpSample
        self._depth = 0  # of open elements, the root aside
        self._whole = 0  # how many of the samples belong to top-level ones that have closed
        self._bytes_fed = 0
        self._last_tag_end = -1
        self.lines_skipped = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype

    @property
    def open_line(self) -> int:
        """Where the top-level sample that is still open begins, or 0."""
        return self._positions[0] + self.lines_skipped if self._positions else 0

    def feed(self, data: bytes, *, is_last: bool = False) -> None:
        self._bytes_fed += len(data)
        if (last_tag_end := data.rfind(b">")) >= 0:
            self._last_tag_end = self._bytes_fed - len(data) + last_tag_end
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            # The root never closes, so every file ends early. Only a cut tag may be left over.
            if cause not in _ENDS_EARLY or self._parser.ErrorByteIndex <= self._last_tag_end:
                raise self._error(f"the XML is malformed: {cause}. Mend or remove this sample.") from None
            return
        except (LookupError, ValueError):
            raise self._error("the XML declares an encoding that cannot be read. Save it as UTF-8.") from None
        if self._bytes_fed - self._parser.CurrentByteIndex > MAX_RECORD_BYTES:
            raise self._error(
                f"this tag runs on for more than {MAX_RECORD_BYTES >> 20} MB. Mend or remove it."
            )

    def _error(self, cause: str) -> InputError:
        return InputError(
            f"{self._source.place(self._parser.CurrentLineNumber + self.lines_skipped)}: {cause}"
        )

    def _refuse_doctype(self, *_: object) -> None:
        raise self._error("JMeter writes no DOCTYPE, and entities are not read. Remove it.")

    def _start_root(self, tag: str, _: dict[str, str]) -> None:
        if tag != _ROOT:
            raise self._error(
                f"the XML starts with {quoted(tag)}, where results have {_ROOT}. "
                "Give the file that JMeter wrote with -l."
            )
        self._parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _SAMPLES:
            self._samples.append(attributes)
            self._positions += self._parser.CurrentLineNumber, self._depth, tag == "httpSample"
        elif tag == _ROOT:
            if self._depth:
                raise self._error("new results begin inside a sample that was cut off. Remove that sample.")
            return
        elif not self._depth or tag == "saveConfig":
            # Plugins' own result classes are dumped field by field, with saveConfig first.
            raise self._error(
                f"{quoted(tag)} is not part of a standard sample, with its times in ts and t. "
                "Save results as CSV."
            )
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(
                f"elements nest more than {MAX_DEPTH} deep. Check for samples that never close."
            )

    def _end(self, _: str) -> None:
        if self._depth:
            self._depth -= 1
        if not self._depth:
            self._whole = len(self._samples)

    def _text(self, text: str) -> None:
        if text != "\n" and not self._depth and text.strip(" \t\r\n\ufeff"):
            raise self._error(f"{quoted(text)} is not part of any sample. Mend or remove it.")

    def whole_samples(self) -> Iterator[Table]:
        count, self._whole = self._whole, 0
        samples, positions = self._samples[:count], self._positions[: 3 * count]
        del self._samples[:count], self._positions[: 3 * count]
        if not samples:
            return
        line, depth, is_http = np.fromiter(positions, np.int64).reshape(-1, 3).T
        frame = pl.from_dicts(samples, schema=dict.fromkeys(self._columns, pl.String)).rename(self._columns)
        frame = frame.drop(column.name for column in frame if _is_absent(column))
        frame = frame.with_columns(pl.col(name).fill_null("") for name in TEXTS if name in frame)
        frame = frame.with_columns(pl.col(name).fill_null("0") for name in _ZERO_IF_ABSENT if name in frame)
        frame = frame.with_columns(row=line + self.lines_skipped)
        frame = frame.with_columns(flags=self._flags(frame, depth, is_http.astype(bool)))
        yield self._typed(Table(frame, self._source.place))

    def _typed(self, table: Table) -> Table:
        for name, setting in (("timeStamp", "timestamp_format=ms"), ("elapsed", "time=true")):
            table.refuse(
                table.frame[name].is_null(),
                name,
                f"so the sample has no time. Save results with jmeter.save.saveservice.{setting}.",
            )
        return table.typed()

    def _flags(self, frame: pl.DataFrame, depth: Ints, is_http: Bools) -> Ints:
        transaction = is_transaction(frame)
        if self._dashboard:
            return transaction * TRANSACTION
        parent = np.full(len(frame), -1)
        levels = [np.flatnonzero(depth == level) for level in range(depth.max() + 1)]
        for level, rows in enumerate(levels[1:]):
            above = np.append(-1, np.flatnonzero(depth <= level))
            parent[rows] = above[np.searchsorted(above, rows) - 1]
        if "label" in frame:
            transaction |= self._cut_short(frame["label"], transaction, parent) & is_blank(frame) & ~is_http
        sub_result = np.zeros(len(frame), bool)
        for rows in levels[1:]:
            sub_result[rows] = sub_result[parent[rows]] | ~transaction[parent[rows]]
        return np.where(sub_result, SUB_RESULT, transaction * TRANSACTION + (depth > 0) * NESTED)

    def _cut_short(self, label: pl.Series, transaction: Bools, parent: Ints) -> Bools:
        """Which samples hold others as a transaction does. JMeter renames a request's sub-results."""
        self._transactions.update(label.filter(transaction).unique())
        children = np.flatnonzero(parent >= 0)
        names = pl.DataFrame({"own": label.gather(children), "outer": label.gather(parent[children])})
        own, outer = pl.col("own"), pl.col("outer")
        held = names.select(~own.str.starts_with(outer + "-") | outer.is_in(self._transactions)).to_series()
        holds = np.zeros(len(label), bool)
        holds[parent[children][held.to_numpy()]] = True
        return holds


def _is_absent(column: pl.Series) -> bool:
    """Runs that were appended may have been saved with different attributes."""
    if column.name in ("Latency", "Connect", "bytes", "allThreads"):
        return column.has_nulls()
    return column.name not in ("timeStamp", "elapsed") and column.null_count() == len(column)
