"""The tables and sentences that all reports share: `printable` text, not yet escaped for any format."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from loadfuse.model.charts import ANOMALY_METRICS
from loadfuse.model.dimensions import DIMENSIONS
from loadfuse.model.result import Action, Anomaly, Figures, Incident, Outcome, Result, Status, Verdict
from loadfuse.wording import amount, counted, printable, quoted

WHOLE_TEST_NAME = "Whole test"
LONGEST_NAME = 200
NAMED_AT_MOST = 3


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    numeric: range  # the columns that hold figures, and never users' text


class Changed(str):
    """A figure with its change from the baseline in brackets, which a page sets smaller."""

    def __new__(cls, figure: str, change: str) -> "Changed":
        return super().__new__(cls, f"{figure} ({change})")

    def __init__(self, figure: str, change: str) -> None:
        self.figure, self.change = figure, change


def short_name(text: str) -> str:
    """Cut in the middle, as long labels tend to be addresses that differ at their ends."""
    text = printable(text)
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 63]}...{text[-60:]}"


def rounded(value: float | None, unit: str = "") -> str:
    """Three significant digits, or a whole number from 100 on."""
    if value is not None and value >= 100:
        value = round(value)
    elif value is not None:
        value = min(float(f"{value:.3g}"), 99.9)  # 100 % must mean all
    return amount(value, unit)


def tone(rule: Verdict) -> Literal["good", "doubtful", "bad"]:
    """A bad outcome stops or fails the run; a doubtful one neither does that nor passes."""
    if rule.outcome is Outcome.PASSED:
        return "good"
    stops = rule.action is Action.STOP and rule.outcome is Outcome.BREACHED
    fails = rule.action is Action.FAIL and rule.outcome is not Outcome.NOT_JUDGED
    return "bad" if stops or fails else "doubtful"


def outcome_word(rule: Verdict) -> str:
    if rule.outcome is Outcome.BREACHED and rule.action is Action.WARN:
        return "warning"
    return rule.outcome.value.replace("_", " ")


def rule_rows(result: Result) -> Table:
    """A row for each of `result.rules`, in that order."""
    rows: list[tuple[str, ...]] = []
    for rule in result.rules:
        at = "" if rule.at_ms is None else f"at {result.time_into_run(rule.at_ms)}: "
        figures = amount(rule.observed, rule.unit), amount(rule.limit, rule.unit)
        rows.append((outcome_word(rule), printable(rule.text), *figures, at + printable(rule.evidence)))
    return Table("Rules", ("Outcome", "Rule", "Observed", "Limit", "Evidence"), rows, range(2, 4))


def _relative_change(now: float, before: float) -> str:
    if not before:
        return "was 0" if now else "+0 %"
    return f"{round(100 * (now - before) / before):+,} %"


def _change_in_points(now: float, before: float) -> str:
    return f"{'-' if now < before else '+'}{rounded(abs(now - before))} pt"


_FIGURE_COLUMNS: dict[str, tuple[str, Callable[[float, float], str] | None]] = {
    "Requests": ("count", None),
    "Errors": ("errors", None),
    "Error %": ("error_pct", _change_in_points),
    "Avg ms": ("mean_ms", _relative_change),
    "Min ms": ("min_ms", None),
    "p50 ms": ("p50_ms", None),
    "p90 ms": ("p90_ms", _relative_change),
    "p95 ms": ("p95_ms", _relative_change),
    "p99 ms": ("p99_ms", _relative_change),
    "Max ms": ("max_ms", None),
    "Req/s": ("requests_per_sec", _relative_change),
}
_FIGURES = range(1, 1 + len(_FIGURE_COLUMNS))


def _figure_cells(figures: Figures, baseline: Figures | None = None) -> list[str]:
    cells: list[str] = []
    for name, change in _FIGURE_COLUMNS.values():
        now, before = getattr(figures, name), getattr(baseline, name, None)
        if change and now is not None and before is not None:
            cells.append(Changed(rounded(now), change(now, before)))
        else:
            cells.append(rounded(now))
    return cells


def labels_by_concern(result: Result) -> list[str]:
    """The labels of the run and its baseline, so that a report which shows only the first few loses least."""
    deciding = {rule.label for rule in result.rules if tone(rule) == "bad"}
    doubtful = {rule.label for rule in result.rules if tone(rule) == "doubtful"}
    ruled = {rule.label for rule in result.rules}
    first_movers = {result.anomalies[incident.anomalies[0]].label for incident in result.incidents}
    ranks: defaultdict[str | None, float] = defaultdict(float)
    for anomaly in result.anomalies:
        ranks[anomaly.label] += anomaly.rank

    def concern(label: str) -> tuple[float, ...]:
        figures = result.labels.get(label, Figures())
        by_rule = (label in deciding, label in doubtful)
        by_anomaly = (label in first_movers, ranks[label])
        return (*by_rule, *by_anomaly, label in ruled, figures.errors or 0, figures.count)

    labels = result.labels | (result.baseline.labels if result.baseline else {})
    return sorted(labels, key=concern, reverse=True)


def label_rows(result: Result) -> Table:
    """The whole test, then a row for each of `labels_by_concern`, with the change from any baseline."""
    baseline = result.baseline
    before = baseline.labels if baseline else {}
    labels = labels_by_concern(result)
    header: tuple[str, ...] = ("Label", *_FIGURE_COLUMNS)
    rows = [(WHOLE_TEST_NAME, *_figure_cells(result.total, baseline.total if baseline else None))]
    for label in labels:
        figures = result.labels.get(label, Figures())
        rows.append((short_name(label), *_figure_cells(figures, before.get(label))))
    if baseline and before.keys() != result.labels.keys():
        sides = dict.fromkeys(result.labels.keys() - before.keys(), "this run")
        sides |= dict.fromkeys(before.keys() - result.labels.keys(), "baseline")
        header += ("Only in",)
        cells = ["", *(sides.get(label, "") for label in labels)]
        rows = [(*row, cell) for row, cell in zip(rows, cells, strict=True)]
    return Table("Labels", header, rows, _FIGURES)


def problem_lines(result: Result) -> list[str]:
    """The problems that the headline leaves out."""
    are_in_headline = result.status is Status.INCOMPLETE and not (result.stop or result.running)
    return [] if are_in_headline else [printable(text) for text in result.problems]


def baseline_lines(result: Result) -> list[str]:
    """What the deltas are measured against, and the labels that only one side has."""
    if not result.baseline:
        return []
    lines = [f"Changes in brackets are against the baseline {quoted(result.baseline.name)}."]
    now, before = result.labels, result.baseline.labels
    for side, own, other in (("this run", now, before), ("the baseline", before, now)):
        if names := [quoted(label) for label in own if label not in other]:
            lines.append(f"Only {side} has {counted(len(names), 'label')}: {_first_few(names)}.")
    return lines


def breakdowns(result: Result) -> Iterator[Table]:
    """The figures by engine and the like."""
    for dimension in DIMENSIONS:
        if dimension.breakdown:
            by_name = getattr(result, dimension.breakdown)
            rows = [(short_name(name), *_figure_cells(figures)) for name, figures in by_name.items()]
            header = (dimension.name.title(), *_FIGURE_COLUMNS)
            yield Table(dimension.breakdown.title(), header, rows, _FIGURES)


def error_rows(result: Result) -> Table:
    rows = [(short_name(each.label), short_name(each.code), amount(each.count)) for each in result.top_errors]
    return Table("Top errors", ("Label", "Code", "Errors"), rows, range(2, 3))


def _title_and_unit(anomaly: Anomaly) -> tuple[str, str]:
    return ANOMALY_METRICS.get(anomaly.metric) or (printable(anomaly.metric), printable(anomaly.unit))


def anomaly_subject(anomaly: Anomaly) -> str:
    return f"{_title_and_unit(anomaly)[0]} of {_subject(anomaly.label)}"


def anomaly_values(anomaly: Anomaly) -> str:
    """`410 ms, normally 120 ms`"""
    _, unit = _title_and_unit(anomaly)
    return f"{rounded(anomaly.observed, unit)}, normally {rounded(anomaly.expected, unit)}"


def incident_lines(result: Result) -> list[str]:
    """A sentence for each of `result.incidents`, in that order."""
    return [": ".join(incident_parts(result, incident)) for incident in result.incidents]


def incident_parts(result: Result, incident: Incident) -> tuple[str, str]:
    """When, and what."""
    first, *others = anomalies = [result.anomalies[place] for place in incident.anomalies]
    ongoing = any(anomaly.ongoing for anomaly in anomalies)
    end = ("now" if result.running else "the end") if ongoing else result.time_into_run(incident.end_ms)
    mover = anomaly_subject(first)
    evidence = f"{anomaly_values(first)} (rank {first.rank:.1f})"
    span = f"{result.time_into_run(incident.start_ms)} to {end}"
    if not others:
        return span, f"{mover} was {evidence}."
    return span, f"{mover} moved first, to {evidence}. With it: {_followers(others)}."


def _followers(anomalies: list[Anomaly]) -> str:
    """`latency and error rate of "Pay"; throughput of 12 labels`"""
    series = dict.fromkeys((_title_and_unit(anomaly)[0], anomaly.label) for anomaly in anomalies)
    labels_of = Counter(metric for metric, label in series if label is not None)
    metrics_of: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for metric, label in series:
        many = label is not None and labels_of[metric] > 1
        subject = counted(labels_of[metric], "label") if many else _subject(label)
        metrics_of[subject][metric] = None
    return "; ".join(f"{', '.join(metrics)} of {subject}" for subject, metrics in metrics_of.items())


def _subject(label: str | None) -> str:
    return "the whole test" if label is None else quoted(label)


def _first_few(names: list[str]) -> str:
    more = len(names) - NAMED_AT_MOST
    return ", ".join(names[:NAMED_AT_MOST]) + (f" and {more:,} more" if more > 0 else "")
