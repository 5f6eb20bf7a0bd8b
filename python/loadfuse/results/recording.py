"""Result files as runs of time-ordered batches, whatever the order of their rows."""

import codecs
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl

from loadfuse.errors import InputError
from loadfuse.model.dimensions import TRANSACTION
from loadfuse.results.columns import SUPPLIED_BY, Columns, Converter
from loadfuse.results.csv.reader import csv_rows
from loadfuse.results.file import ResultFile
from loadfuse.results.nesting import Nesting
from loadfuse.results.options import USUAL_OPTIONS, OnProgress, ReadOptions
from loadfuse.results.rows import Rows
from loadfuse.results.survey import RUN_GAP_MS, RecordedRun, Survey
from loadfuse.results.xml.reader import xml_rows
from loadfuse.wording import clock_time, counted, printable, quoted

MOST_SILENCES = 10  # more are the plan's own pacing


@dataclass(frozen=True)
class Recording:
    contexts: pl.DataFrame  # a column for each dimension, and `last_end_ms`; in order of first appearance
    missing: frozenset[str]  # columns and dimensions that some file lacks
    fewest_failed_requests: int  # that the transactions tell of, whether or not they were saved
    notes: list[str]
    runs: list[RecordedRun]


@contextmanager
def read_results(
    paths: Sequence[str | Path], reading: ReadOptions = USUAL_OPTIONS, unneeded: frozenset[str] = frozenset()
) -> Iterator[Recording]:
    """Reads and checks every file before it returns. The path `-` is standard input.

    `unneeded` may hold `connect_ms`, which then reads 0 and counts as missing, and `nested`, which spares
    the search for transactions' children in a CSV. Other names in it have no effect.
    """
    notes: list[str] = []
    missing: set[str] = set()
    dashboard = reading.count == "dashboard"
    mark_children = not dashboard and "nested" not in unneeded
    stamps_are_ends = reading.timestamps == "end"
    converter = Converter(stamps_are_ends=stamps_are_ends, dashboard=dashboard, keep_positions=mark_children)
    skipped = {"Connect"} if "connect_ms" in unneeded else set()

    def blocks() -> Generator[Columns]:
        for file in _files(paths, notes, reading.progress):
            has_samples = False
            for rows in _rows(file, skipped, dashboard):
                if columns := converter.convert(rows, file.name):
                    has_samples = True
                    saved = rows.frame.columns
                    missing.update(name for name, by in SUPPLIED_BY.items() if by.isdisjoint(saved))
                    if "responseMessage" not in rows.frame:
                        file.note("there are no response messages, so any transactions count as requests.")
                    yield columns
            if not has_samples:
                way_out = "Check that the test ran and saved its results here."
                raise InputError(f"{file.name}: the file holds no whole sample. {way_out}")

    with ExitStack() as stack:
        survey = Survey(stack, stack.enter_context(closing(blocks())))
        names, sub_results = converter.contexts.names, converter.sub_results
        if not dashboard:
            contexts, flags, _ = survey.used()
            nesting = Nesting(names, contexts[flags & TRANSACTION != 0], mark_children=mark_children)
            if nesting.has_work or survey.has_blanks:
                survey = Survey(stack, nesting.resolved(survey.spool))
                sub_results += nesting.sub_results
            if (label := nesting.cut_parents.repeated_label()) is not None:
                notes.append(
                    f"{quoted(nesting.labels[label])} is cut short again and again. If a loop in "
                    "it is broken or continued, JMeter has not saved the requests after that, and only a "
                    "live run judges them. Turn off its parent sample."
                )
        runs = survey.runs()
        if sub_results:
            left_out = f"{counted(sub_results, 'sub-result')} (redirects and embedded resources)"
            notes.append(f"Left out {left_out}, which --count dashboard includes.")
        if converter.empty_transactions:
            empty = counted(converter.empty_transactions, "empty transaction")
            notes.append(f"Left out {empty}, as JMeter's dashboard does.")
        if converter.unstamped:
            notes.append(
                f"{counted(converter.unstamped, 'sample')} with the timeStamp 0, which JMeter gives a "
                "sampler that could not run, took the time of the row before."
            )
        if len(runs) > 1:
            gap_minutes = RUN_GAP_MS // 60_000
            notes.append(f"The results hold {len(runs):,} runs, more than {gap_minutes} minutes apart.")
        if 0 < len(silences := survey.silences()) <= MOST_SILENCES:
            at_ms, length_ms = silences[silences[:, 1].argmax()].tolist()
            notes.append(
                f"From {clock_time(at_ms)} on, no sample was in progress for {length_ms // 1000:,} s. If "
                "JMeter appended another run there, they are judged as one: give it -f, or a new file."
            )
        contexts, flags, last_end_ms = survey.used()
        used = names[contexts].with_columns(flags=flags, last_end_ms=last_end_ms)
        failures = max(converter.transactions_with_failures.values(), default=0)
        yield Recording(used, frozenset(missing), failures, notes, runs)


def _files(paths: Sequence[str | Path], notes: list[str], progress: OnProgress) -> Iterator[ResultFile]:
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            fault = "this file is given twice, so its samples would count twice"
            raise InputError(f"{printable(str(path))}: {fault}. Give it once.")
        seen.add(real)
    sizes = [Path(path).stat().st_size if path != "-" and os.path.isfile(path) else 0 for path in paths]  # noqa: PTH113
    *offsets, total = accumulate(sizes, initial=0)

    def on_read(offset: int, own: int) -> None:
        if offset + own < total:
            progress((offset + own) / total)

    yield from (ResultFile(path, notes, partial(on_read, offsets[at])) for at, path in enumerate(paths))
    progress(1.0)


def _rows(file: ResultFile, skipped: set[str], dashboard: bool) -> Iterator[Rows]:
    with closing(file.chunks()) as chunks:
        head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        if head[:1000].lstrip().startswith(b"<"):
            yield from xml_rows(file, head, chunks, skipped, dashboard=dashboard)
        else:
            yield from csv_rows(file, head, chunks, skipped)
