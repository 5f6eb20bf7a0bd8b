"""Reads XML results as a stream. Polars makes rows of one piece while the next is parsed."""

import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from xml.parsers import expat
from xml.parsers.expat import errors

from loadfuse.errors import InputError
from loadfuse.jmeter.xml_text import DECLARATION, without_forbidden_references
from loadfuse.results.file import MAX_RECORD_BYTES, ResultFile
from loadfuse.results.rows import Rows
from loadfuse.results.xml.samples import SEPARATOR, RowMaker, Samples
from loadfuse.wording import quoted

MAX_DEPTH = 200
_ROOT = "testResults"
_SAMPLES = frozenset({"httpSample", "sample", "statSample"})
_ENDS_EARLY = (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN, errors.XML_ERROR_PARTIAL_CHAR)
_CLOSING_ROOT = re.compile(rb"</testResults\s*>")


def xml_rows(
    file: ResultFile, head: bytes, rest: Iterator[bytes], skipped: set[str], *, dashboard: bool
) -> Iterator[Rows]:
    """`head` is the file's first chunk. The columns in `skipped` are left out."""
    maker = RowMaker(file, skipped, dashboard)
    with ThreadPoolExecutor(1) as pool:
        making: list[Future[Rows]] = []
        for samples in _whole_samples(file, head, rest):
            making.append(pool.submit(maker.rows, samples))
            if len(making) > 1:
                yield making.pop(0).result()
        yield from (rows.result() for rows in making)


def _whole_samples(file: ResultFile, head: bytes, rest: Iterator[bytes]) -> Iterator[Samples]:
    reader = _Reader(file)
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
        raise InputError(f"{file.place(reader.open_line)}: this sample never closes. Mend or remove it.")
    if reader.open_line:
        file.note(f"the last sample, from line {reader.open_line:,} on, is cut off and was left out.")
    elif not is_closed:
        file.note(f"the file is cut off before </{_ROOT}>; the samples that are whole were read.")


class _Reader:
    def __init__(self, file: ResultFile) -> None:
        self._file = file
        self._samples: list[str] = []  # this and the next as in `Samples`
        self._positions: list[int] = []
        self._depth = 0  # of open elements, the root aside
        self._whole = 0  # how many of the samples belong to top-level ones that have closed
        self._bytes_fed = 0
        self._last_tag_end = -1
        self.lines_skipped = 0
        self._parser = expat.ParserCreate(intern=None)  # names are not kept, so sharing them only takes time
        self._parser.ordered_attributes = True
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
            most_mb = MAX_RECORD_BYTES >> 20
            raise self._error(f"this tag runs on for more than {most_mb} MB. Mend or remove it.")

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._file.place(self._parser.CurrentLineNumber + self.lines_skipped)}: {cause}")

    def _refuse_doctype(self, *_: object) -> None:
        raise self._error("JMeter writes no DOCTYPE, and entities are not read. Remove it.")

    def _start_root(self, tag: str, _: list[str]) -> None:
        if tag != _ROOT:
            way_out = "Give the file that JMeter wrote with -l."
            raise self._error(f"the XML starts with {quoted(tag)}, where results have {_ROOT}. {way_out}")
        self._parser.StartElementHandler = self._start

    def _start(self, tag: str, attributes: list[str]) -> None:
        if tag in _SAMPLES:
            self._samples.append(SEPARATOR.join(attributes))
            self._positions += self._parser.CurrentLineNumber, self._depth, tag == "httpSample"
        elif tag == _ROOT:
            if self._depth:
                raise self._error("new results begin inside a sample that was cut off. Remove that sample.")
            return
        elif not self._depth or tag == "saveConfig":
            # Plugins' own result classes are dumped field by field, with saveConfig first.
            fault = f"{quoted(tag)} is not part of a standard sample, with its times in ts and t"
            raise self._error(f"{fault}. Save results as CSV.")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            way_out = "Check for samples that never close."
            raise self._error(f"elements nest more than {MAX_DEPTH} deep. {way_out}")

    def _end(self, _: str) -> None:
        if self._depth:
            self._depth -= 1
        if not self._depth:
            self._whole = len(self._samples)

    def _text(self, text: str) -> None:
        if text != "\n" and not self._depth and text.strip(" \t\r\n\ufeff"):
            raise self._error(f"{quoted(text)} is not part of any sample. Mend or remove it.")

    def whole_samples(self) -> Iterator[Samples]:
        count, self._whole = self._whole, 0
        samples, positions = self._samples[:count], self._positions[: 3 * count]
        del self._samples[:count], self._positions[: 3 * count]
        if samples:
            yield Samples(samples, positions, self.lines_skipped)
