"""The figures that every report shows, whatever the rules."""

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.selection import UNSELECTED, are_requests, are_shown
from loadfuse.evaluation.aggregates.whole_run import FIRST_START, LAST_END, RunAggregates
from loadfuse.model.batch import Batch, Bools
from loadfuse.model.dimensions import DIMENSIONS, Contexts
from loadfuse.model.result import ErrorCount, Figures

TOP_ERRORS = 10


class Totals:
    def __init__(self, contexts: Contexts, *, errors_known: bool) -> None:
        self.whole_run = RunAggregates().keep_figures()  # shared with the rules, which fill it
        self.contexts = contexts
        self._errors_known = errors_known
        self._error_codes = Histogram()

    def count_requests(self, batch: Batch) -> int:
        return int(batch.count[are_requests(self.contexts)[batch.context]].sum())

    def add_errors(self, batch: Batch) -> None:
        failed = batch.errors.nonzero()[0]
        failed = failed[are_requests(self.contexts)[batch.context[failed]]]
        labels, codes = (self.contexts[name][batch.context[failed]] for name in ("label", "code"))
        self._error_codes.add(labels, codes, batch.errors[failed])

    def whole_test(self) -> Figures:
        rows = np.where(are_requests(self.contexts.tracks), 0, UNSELECTED)
        return self.whole_run.figures(rows, 1, errors_known=self._errors_known)[0]

    def by_label(self) -> dict[str, Figures]:
        figures = sorted(self._by("label", are_shown(self.contexts.tracks)), key=lambda pair: pair[0])
        return {name: found for name, found in figures if found.count}

    def breakdowns(self) -> dict[str, dict[str, Figures]]:
        """Fields of `Result`."""
        return {
            each.breakdown: dict(self._by(each.name, are_requests(self.contexts.tracks)))
            for each in DIMENSIONS
            if each.breakdown and len(self.contexts.catalogs[each.name].names[1:]) > 1
        }

    def unmeasured(self) -> dict[str, int]:
        """By label, how many transactions held no request that JMeter timed."""
        tracks, names = self.contexts.tracks, self.contexts.labels.names
        rows = np.where((tracks["element"] == 0) & ~are_shown(tracks), tracks["label"], UNSELECTED)
        counts = self.whole_run.pooled(rows, len(names))[SAMPLES]
        return dict(sorted((names[label], int(counts[label])) for label in np.flatnonzero(counts)))

    def span_ms(self) -> tuple[int, int] | None:
        """The earliest start and the latest end."""
        pooled = self.whole_run.pooled(np.zeros(len(self.contexts.tracks), np.intp), 1)
        start_ms, end_ms = pooled[FIRST_START][0], pooled[LAST_END][0]
        return (int(start_ms), int(end_ms)) if np.isfinite(start_ms) else None

    def top_errors(self) -> list[ErrorCount]:
        labels, codes, counts = self._error_codes.entries()
        label_names, code_names = (self.contexts.catalogs[name].names for name in ("label", "code"))
        least = np.sort(counts)[-TOP_ERRORS:].min(initial=np.inf)
        top = np.flatnonzero(counts >= least)
        errors = [ErrorCount(label_names[labels[at]], code_names[codes[at]], int(counts[at])) for at in top]
        return sorted(errors, key=lambda error: (-error.count, error.label, error.code))[:TOP_ERRORS]

    def _by(self, dimension: str, counted_tracks: Bools) -> list[tuple[str, Figures]]:
        names = self.contexts.catalogs[dimension].names
        rows = np.where(counted_tracks, self.contexts.tracks[dimension], UNSELECTED)
        figures = self.whole_run.figures(rows, len(names), errors_known=self._errors_known)
        return list(zip(names, figures, strict=True))[1:]
