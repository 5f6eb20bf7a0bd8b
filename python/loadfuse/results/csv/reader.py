"""Reads CSV results in blocks of whole records, which Polars parses while the next ones are fetched."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import polars as pl

from loadfuse.errors import InputError
from loadfuse.results.csv.dates import Dates
from loadfuse.results.csv.layout import Layout, find_layout
from loadfuse.results.csv.records import count_byte, count_fields, end_of_records, fault, numbered_records
from loadfuse.results.file import MAX_RECORD_BYTES, ResultFile
from loadfuse.results.rows import TYPES, Rows
from loadfuse.wording import quoted

_BLOCKS_AHEAD = 2
# Polars overlooks fields past the last column that it is asked for, so it is asked for one too many.
_SURPLUS = "surplus"


def csv_rows(file: ResultFile, head: bytes, rest: Iterator[bytes], skipped: set[str]) -> Iterator[Rows]:
    """`head` is the file's first chunk. The columns in `skipped` are left out."""
    layout = find_layout(file, head)
    reader = _Reader(file, layout, skipped)
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        parsing: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()
        for block in reader.blocks(chain([head[layout.first_byte :]], rest)):
            parsing.append((block, pool.submit(reader.parse, block)))
            if len(parsing) > _BLOCKS_AHEAD:
                block, frame = parsing.popleft()
                yield reader.rows(block, frame.result())
        yield from (reader.rows(block, frame.result()) for block, frame in parsing)
    yield from reader.last_row()


class _Reader:
    """A block is a made-up header line and then whole records. Blocks become rows in file order."""

    def __init__(self, file: ResultFile, layout: Layout, skipped: set[str]) -> None:
        self._file = file
        self._layout = layout
        self._delimiter = layout.delimiter.encode()
        self._names = [*layout.names, _SURPLUS]
        self._header = f"{layout.delimiter.join(self._names)}\n".encode()
        self._wanted = [name for name in layout.names if name in TYPES and name not in skipped]
        self._types = dict(TYPES)
        self._dates: Dates | None = None
        self._line = layout.first_line  # of the next rows
        self._rest = b""  # the start of a record whose end has not been read
        self._has_rows = False

    def blocks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if end := end_of_records(chunk, quotes_before=count_byte(self._rest, b'"')):
                yield b"".join([self._header, self._rest, memoryview(chunk)[:end]])
                self._rest = b""
            self._rest += chunk[end:]
            if len(self._rest) > MAX_RECORD_BYTES:
                return

    def parse(self, block: bytes) -> pl.DataFrame | None:
        """The quick way, for any thread: None unless every row is as JMeter writes it."""
        try:
            frame = self._scan(block, self._types)
        except pl.exceptions.PolarsError:
            return None
        if any(column.has_nulls() for column in frame) or frame[_SURPLUS].str.len_bytes().max():
            return None
        return frame.drop(_SURPLUS)

    def rows(self, block: bytes, parsed: pl.DataFrame | None) -> Rows:
        first_line = self._line

        def records() -> Iterator[tuple[int, bytes]]:
            return numbered_records(block[len(self._header) :], first_line)

        def locate(row: int) -> str:
            return self._file.place(next(islice(records(), row, None), (first_line,))[0])

        try:
            rows = self._with_values(Rows(self._as_text(block) if parsed is None else parsed, locate))
        except InputError:
            # A malformed row is the likelier cause of a bad value, so it is the one to name.
            for line, record in records():
                if cause := fault(record, self._delimiter, len(self._layout.names)):
                    raise InputError(f"{self._file.place(line)}: {cause}") from None
            raise
        self._line += count_byte(block, b"\n") - 1 if parsed is None or b'"' in block else len(parsed)
        return rows

    def last_row(self) -> Iterator[Rows]:
        """What follows the last line break: a whole row, or one that JMeter was still writing."""
        row = self._rest
        if len(row) > MAX_RECORD_BYTES or self._layout.has_sample_below_first_line(row):
            raise InputError(
                f"{self._file.place(self._line)}: this row has a quote that is never closed, or is longer "
                f"than {MAX_RECORD_BYTES >> 20} MB. Mend or remove it."
            )
        if not row.strip(self._delimiter + b" \r\x1a"):
            return
        if self._is_whole(row):
            yield self.rows(self._header + row + b"\n", None)
        else:
            self._file.note(f"the last row, on line {self._line:,}, is cut off and was left out.")

    def _is_whole(self, row: bytes) -> bool:
        names, last_field = self._layout.names, row.rpartition(self._delimiter)[2]
        spare_fields = count_fields(row, self._delimiter) - len(names)
        if row.count(b'"') % 2 or spare_fields < 0:
            return False
        if spare_fields or TYPES.get(names[-1], pl.String) == pl.String:
            return True
        return not (b"tru".startswith(last_field) or b"fals".startswith(last_field))

    def _scan(self, block: bytes, types: dict[str, pl.DataType]) -> pl.DataFrame:
        rows = pl.scan_csv(
            block,
            separator=self._layout.delimiter,
            quote_char='"' if b'"' in block else None,  # quicker without
            schema={name: types.get(name, pl.String()) for name in self._names},
            empty_string_is_null=False,
            truncate_ragged_lines=True,
        )
        if self._layout.is_padded:
            rows = rows.with_columns(pl.col(pl.String).str.strip_chars_start(" "))
        return rows.select(*self._wanted, _SURPLUS).collect().with_row_index("row")

    def _as_text(self, block: bytes) -> pl.DataFrame:
        """Without empty rows and repeated headers."""
        place = self._file.place(self._line)
        malformed = InputError(f"{place}: a row from here on is malformed. Mend or remove it.")
        try:
            frame = self._scan(block, {})
        except pl.exceptions.PolarsError:
            raise malformed from None
        if (frame[_SURPLUS].str.strip_chars() != "").any():
            raise malformed
        bare = {name: pl.col(name).str.strip_chars(" \t\r\ufeff") for name in self._wanted}
        empty = pl.all_horizontal(value == "" for value in bare.values())
        header = pl.all_horizontal(value.str.to_lowercase() == name.lower() for name, value in bare.items())
        untimed = frame.filter(pl.col("elapsed").cast(pl.Int64, strict=False).is_null())
        no_samples = untimed.filter(empty | header)
        return frame.drop(_SURPLUS).filter(~pl.col("row").is_in(no_samples["row"].implode()))

    def _with_values(self, rows: Rows) -> Rows:
        if not self._has_rows and not rows.frame.is_empty():
            self._has_rows = True
            if ":" in (first := str(rows.frame["timeStamp"][0])):
                self._dates = Dates()
                self._types = TYPES | {"timeStamp": pl.String()}
                self._file.note(f"timestamps are dates, such as {quoted(first)}; with no zone they are UTC.")
        return (self._dates.as_epoch_ms(rows) if self._dates else rows).typed()
