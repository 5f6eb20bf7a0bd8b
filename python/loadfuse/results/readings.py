"""Reads result files into the likeliest recording, and into others where they can be read in two ways."""

import codecs
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl

from loadfuse.delivery.account import Account
from loadfuse.delivery.evidence import Tally
from loadfuse.errors import InputError
from loadfuse.results.columns import SUPPLIED_BY, Columns, Converter
from loadfuse.results.csv.reader import csv_rows
from loadfuse.results.file import ResultFile
from loadfuse.results.nesting.holders import HolderSearch
from loadfuse.results.nesting.resolver import Nesting
from loadfuse.results.options import USUAL_OPTIONS, OnProgress, ReadOptions
from loadfuse.results.rows import Rows
from loadfuse.results.runs.origins import with_origins
from loadfuse.results.runs.recording import Recording, SettledRows
from loadfuse.results.survey import Survey
from loadfuse.results.xml.reader import xml_rows
from loadfuse.wording import counted, printable, quoted

_SAVE_SUB_RESULTS = "jmeter.save.saveservice.subresults=true"


@dataclass(frozen=True)
class OtherReading:
    recording: Recording
    doubt: str  # for when it gives another verdict
    is_of_runs: bool = False


@contextmanager
def read_results(
    paths: Sequence[str | Path], reading: ReadOptions = USUAL_OPTIONS, unneeded: frozenset[str] = frozenset()
) -> Iterator["Readings"]:
    """Reads and checks every file before it returns. The path `-` is standard input.

    `unneeded` may hold `connect_ms`, which then reads 0 and counts as missing, and `nested`, which spares
    the search for transactions' children in a CSV. Other names in it have no effect.
    """
    with ExitStack() as stack:
        yield Readings(stack, paths, reading, unneeded)


class Readings:
    def __init__(
        self, stack: ExitStack, paths: Sequence[str | Path], reading: ReadOptions, unneeded: frozenset[str]
    ) -> None:
        self.missing: set[str] = set()  # columns and dimensions that some file lacks
        self._stack, self._reading = stack, reading
        self._notes: list[str] = []
        self._is_by_thread = True
        self._dashboard = reading.count == "dashboard"
        self._mark_children = not self._dashboard and "nested" not in unneeded
        self._converter = Converter(
            stamps_are_ends=reading.timestamps == "end",
            dashboard=self._dashboard,
            keep_positions=self._mark_children,
        )
        search = HolderSearch()
        blocks = self._blocks(paths, {"Connect"} if "connect_ms" in unneeded else set(), search)
        self._as_saved = Survey(stack, stack.enter_context(closing(blocks)))
        self._names = with_origins(self._converter.names(), reading.plan)
        self._holders = search.holders(self._names, reading.plan)
        self._nesting = self._nesting_with(self._holders.sure)
        self.likeliest = self._recording(self._resolved(self._nesting))

    def others(self) -> Iterator[OtherReading]:
        likeliest, rows = self.likeliest, self.likeliest.rows
        if self._reading.run is None and (last := rows.runs.chosen("last")) != likeliest.runs:
            doubt = "the results hold one run with a long pause, or several. Give --run last or --run all"
            yield OtherReading(replace(likeliest, runs=last), doubt, is_of_runs=True)
        if not (stand_ins := likeliest.stand_ins).is_empty():
            doubt = f"the requests in {quoted(stand_ins['label'][0])} were not saved. Set {_SAVE_SUB_RESULTS}"
            yield OtherReading(replace(likeliest, spreads_stand_ins=True), doubt)
        if self._nesting.has_guessed:
            doubt = "failed rows named like `label-1` are sub-results or requests. Save results as XML"
            yield OtherReading(self._recording(self._as_saved), doubt)
        sure, possible = self._holders.sure, self._holders.possible
        for label, holders in (
            (sure - self._reading.plan.samplers, frozenset[str]()),
            (possible, sure | possible),
        ):
            if label:
                doubt = f"the rows inside {quoted(min(label))} are its sub-results or requests. Give --plan"
                yield OtherReading(self._recording(self._resolved(self._nesting_with(holders))), doubt)

    def account(self, recording: Recording, tallies: Sequence[Tally] = ()) -> Account:
        """With a plan, there is a tally for each of its runs."""
        account = Account()
        for run, tally in zip(recording.runs, tallies, strict=False):
            own = recording.account(run, tally, is_by_thread=self._is_by_thread)
            account = Account(account.doubts + own.doubts, account.notes + own.notes)
        if account.doubts:
            account.notes.append(
                "The plan was read with the -J properties given here, which must be the run's."
            )
        account.doubts += [
            f"the plan that {quoted(name)} includes cannot be read" for name in self._reading.plan.missing[:1]
        ]
        account.doubts += [*self._broken_parents(recording)][:1]
        account.notes[:0] = [*self._notes, *self._left_out(recording)]
        return account

    def _broken_parents(self, recording: Recording) -> Iterator[str]:
        for run in recording.runs:
            for label, went_on in sorted(self._nesting.cut_parents.labels(*recording.span_ms(run)).items()):
                name, plan = self._nesting.labels[label], self._reading.plan
                if name in plan.broken_parents or (went_on and name not in plan.jumping_parents):
                    yield (
                        f"JMeter saved {quoted(name)} only up to a Break or Continue "
                        "in it, so later requests are missing. Turn off its parent sample; if it is a "
                        "sampler, give --plan"
                    )

    def _left_out(self, recording: Recording) -> Iterator[str]:
        converter = self._converter
        if sub_results := converter.sub_results + self._nesting.sub_results:
            left_out = f"{counted(sub_results, 'sub-result')} (redirects and embedded resources)"
            yield f"Left out {left_out}, which --count dashboard includes."
        if converter.empty_transactions:
            empty = counted(converter.empty_transactions, "empty transaction")
            yield f"Left out {empty}, as JMeter's dashboard does."
        if converter.unstamped:
            yield (
                f"{counted(converter.unstamped, 'sample')} with the timeStamp 0, which JMeter gives a "
                "sampler that could not run, took the time of the row before."
            )
        if not (stand_ins := recording.stand_ins).is_empty():
            unsaved = f"The requests in transactions such as {quoted(stand_ins['label'][0])} were not saved"
            yield f"{unsaved}, so each such transaction counts as one request of the whole test."
        if note := recording.rows.runs.note(recording.runs):
            yield note

    def _nesting_with(self, holders: frozenset[str]) -> Nesting:
        plan, said = self._reading.plan, self._names.filter(pl.col("message") != "")["label"]
        transactions = {*said, *(plan.parent_samples - plan.samplers)}
        return Nesting(self._names, transactions, holders, plan.samplers, mark_children=self._mark_children)

    def _resolved(self, nesting: Nesting) -> Survey:
        if self._dashboard or not (nesting.has_work or self._as_saved.has_blanks):
            return self._as_saved
        return Survey(self._stack, nesting.resolved(self._as_saved.spool))

    def _recording(self, survey: Survey) -> Recording:
        rows = SettledRows(survey, self._names, self._reading)
        return Recording(rows, rows.runs.chosen(self._reading.run))

    def _blocks(
        self, paths: Sequence[str | Path], skipped: set[str], search: HolderSearch
    ) -> Generator[Columns]:
        for file in _files(paths, self._notes, self._reading.progress):
            has_samples = False
            for rows in _rows(file, skipped, self._dashboard):
                if columns := self._converter.convert(rows, file.name):
                    has_samples, saved = True, rows.frame.columns
                    self.missing.update(name for name, by in SUPPLIED_BY.items() if by.isdisjoint(saved))
                    self._is_by_thread &= "threadName" in saved and (
                        "SampleCount" not in saved or columns["count"].max() == 1
                    )
                    if "responseMessage" not in saved:
                        file.note("there are no response messages, so any transactions count as requests.")
                    if not self._dashboard:
                        search.add(columns)
                    yield columns
            if not has_samples:
                way_out = "Check that the test ran and saved its results here."
                raise InputError(f"{file.name}: the file holds no whole sample. {way_out}")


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
