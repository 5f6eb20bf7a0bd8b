"""The figures that every report shows, whatever the rules."""

from dataclasses import replace

import numpy as np

from loadfuse.evaluation.aggregates.aggregator import SAMPLES
from loadfuse.evaluation.aggregates.percentiles import Histogram
from loadfuse.evaluation.aggregates.seconds import SecondAggregates
from loadfuse.evaluation.aggregates.selection import UNSELECTED, are_requests, are_shown, failed_alone
from loadfuse.evaluation.aggregates.whole_run import FIRST_START, LAST_END, RunAggregates
from loadfuse.model.batch import Batch, Ints
from loadfuse.model.dimensions import DIMENSIONS, Contexts, Dimension
from loadfuse.model.result import ErrorCount, Figures

TOP_ERRORS = 10
_BROKEN_DOWN = [dimension for dimension in DIMENSIONS if dimension.breakdown]


class Totals:
    def __init__(self, contexts: Contexts, *, errors_known: bool) -> None:
        self.whole_run = RunAggregates().keep_figures()  # shared with the rules, which fill it
        self.contexts = contexts
        self._errors_known = errors_known
        self._error_codes = Histogram()
        self._breakdowns: dict[Dimension, RunAggregates] = {}

    def count_requests(self, batch: Batch) -> int:
        return int(batch.count[are_requests(self.contexts)[batch.context]].sum())

    def add(self, batch: Batch) -> None:
        """Takes samples before the rules put them into `whole_run`."""
        for dimension, aggregates in self._open_breakdowns().items():
            ids = np.where(are_requests(self.contexts), self.contexts[dimension.name], 0).take(batch.context)
            aggregates.absorb(SecondAggregates(self.contexts, ids, batch.end_ms // 1000, vars(batch)))
        failed = batch.errors.nonzero()[0]
        failed = failed[(are_requests(self.contexts) | failed_alone(self.contexts))[batch.context[failed]]]
        labels, codes = (self.contexts[name][batch.context[failed]] for name in ("label", "code"))
        self._error_codes.add(labels, codes, batch.errors[failed])

    def whole_test(self) -> Figures:
        rows = np.where(are_requests(self.contexts.tracks), 0, UNSELECTED)
        total = self.whole_run.figures(rows, 1, errors_known=self._errors_known)[0]
        if total.errors is None or not (lone_failures := self.lone_failures()):
            return total
        return replace(total, errors=min(total.count, total.errors + lone_failures))

    def lone_failures(self) -> int:
        rows = np.where(failed_alone(self.contexts.tracks), 0, UNSELECTED)
        return int(self.whole_run.pooled(rows, 1)[SAMPLES][0])

    def by_label(self) -> dict[str, Figures]:
        rows = np.where(are_shown(self.contexts.tracks), self.contexts.tracks["label"], UNSELECTED)
        figures = self._by("label", self.whole_run, rows)
        return {name: figures[name] for name in sorted(figures) if figures[name].count}

    def breakdowns(self) -> dict[str, dict[str, Figures]]:
        """Fields of `Result`."""
        return {each.breakdown: self._by(each.name, own) for each, own in self._open_breakdowns().items()}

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

    def _open_breakdowns(self) -> dict[Dimension, RunAggregates]:
        """One opens with its dimension's second name. Until then, the first name's were the whole test's."""
        for each in _BROKEN_DOWN:
            if each not in self._breakdowns and len(self.contexts.catalogs[each.name].names[1:]) > 1:
                rows = np.where(are_requests(self.contexts.tracks), 1, UNSELECTED)
                self._breakdowns[each] = self.whole_run.regrouped(rows, 2)
        return self._breakdowns

    def _by(self, dimension: str, aggregates: RunAggregates, rows: Ints | None = None) -> dict[str, Figures]:
        names = self.contexts.catalogs[dimension].names
        rows = np.arange(len(names)) if rows is None else rows
        figures = aggregates.figures(rows, len(names), errors_known=self._errors_known)
        return dict(zip(names[1:], figures[1:], strict=True))
