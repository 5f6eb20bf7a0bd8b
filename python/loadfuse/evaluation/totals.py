"""The figures that every report shows, whatever the rules."""

from __future__ import annotations

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import FIRST_START, LAST_END, SAMPLES
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.tracks import UNSELECTED, Selection, Tracks
from loadfuse.evaluation.aggregates.whole_run import RunAggregates
from loadfuse.model.batch import TRANSACTION, Batch, Bools
from loadfuse.model.catalog import Catalog
from loadfuse.model.result import ErrorCount, Figures
from loadfuse.rules.model import Scope

TOP_ERRORS = 10


def _is_request(batch: Batch) -> Bools:
    is_request: Bools = (batch.source == 0) & (batch.flags & TRANSACTION == 0)
    return is_request


class Totals:
    def __init__(self, tracks: Tracks, codes: Catalog) -> None:
        self.ledger = RunAggregates().keep_figures()  # filled with the ledgers of the rules
        self.engines: list[str] = []  # names by id; while it is empty, no figures are kept by engine
        self._tracks = tracks
        self._codes = codes
        self._requests = Selection(tracks, Scope(), excluded_flags=TRANSACTION)
        self._by_engine = RunAggregates().keep_figures()
        self._error_codes = Histogram()

    @staticmethod
    def count_requests(batch: Batch) -> int:
        return int(batch.count[_is_request(batch)].sum())

    def absorb(self, cells: SecondAggregates) -> None:
        batch = cells.batch
        failed = batch.errors.nonzero()[0]
        failed = failed[self._requests.rows[cells.sample_tracks[failed]] != UNSELECTED]
        self._error_codes.add(batch.label[failed], batch.code[failed], batch.errors[failed])
        if self.engines:
            is_request = _is_request(batch)
            if requests := batch if is_request.all() else batch[is_request]:
                self._by_engine.absorb(
                    SecondAggregates(requests, requests.engine.astype(np.intp), self._codes)
                )

    def whole_test(self, *, errors_known: bool) -> Figures:
        return self.ledger.figures(self._requests.rows, 1, errors_known=errors_known)[0]

    def by_label(self, *, errors_known: bool) -> dict[str, Figures]:
        names = self._tracks.labels.names
        rows = np.where(self._tracks.are_shown, self._tracks.label, UNSELECTED)
        figures = zip(names, self.ledger.figures(rows, len(names), errors_known=errors_known), strict=True)
        return {name: found for name, found in sorted(figures, key=lambda pair: pair[0]) if found.count}

    def unmeasured(self) -> dict[str, int]:
        """By label, how many transactions held no request that JMeter timed."""
        tracks, names = self._tracks, self._tracks.labels.names
        rows = np.where((tracks.source == 0) & ~tracks.are_shown, tracks.label, UNSELECTED)
        counts = self.ledger.pooled(rows, len(names))[SAMPLES]
        return dict(sorted((names[label], int(counts[label])) for label in np.flatnonzero(counts)))

    def by_engine(self, *, errors_known: bool) -> dict[str, Figures]:
        size = len(self.engines)
        figures = self._by_engine.figures(np.arange(size), size, errors_known=errors_known)
        return dict(zip(self.engines, figures, strict=True)) if size > 1 else {}

    def span_ms(self) -> tuple[int, int] | None:
        """The earliest start and the latest end."""
        aggregates = self.ledger.pooled(np.zeros(len(self._tracks), np.intp), 1)
        start_ms, end_ms = aggregates[FIRST_START][0], aggregates[LAST_END][0]
        return (int(start_ms), int(end_ms)) if np.isfinite(start_ms) else None

    def top_errors(self) -> list[ErrorCount]:
        labels, codes, counts = self._error_codes.entries()
        least = np.sort(counts)[-TOP_ERRORS:].min(initial=np.inf)
        errors = [
            ErrorCount(self._tracks.labels.names[labels[at]], self._codes.names[codes[at]], int(counts[at]))
            for at in np.flatnonzero(counts >= least)
        ]
        return sorted(errors, key=lambda error: (-error.count, error.label, error.code))[:TOP_ERRORS]
