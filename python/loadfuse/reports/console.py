"""Plain text for a terminal or a CI log."""

from __future__ import annotations

from collections.abc import Iterator

from loadfuse.evaluation.evaluator import Criteria
from loadfuse.model.result import Anomaly, Result
from loadfuse.reports import tables
from loadfuse.rules.model import Rule
from loadfuse.wording import counted, printable, quoted

MOST_LABELS = 30
MOST_INCIDENTS = 10
WIDEST_LABEL = 60

_ONLY_IN_WIDE_REPORTS = ("Errors", "Min ms", "p50 ms")  # without them, a row fits 80 columns


def rules_in_force(criteria: Criteria) -> list[str]:
    lines = [f"loadfuse: {counted(len(criteria.rules), 'rule')} in force"]
    for rule in criteria.rules:
        if isinstance(rule, Rule):
            remark = f"{rule.origin}{'; each second weighs the same' * rule.equal_seconds}"
        else:
            remark = f"cannot be judged: {rule.reason}"
        lines.append(f"  {rule.text}  ({remark})")
    return [printable(line) for line in (*lines, *(f"loadfuse: warning: {note}" for note in criteria.notes))]


def anomaly_clause(anomaly: Anomaly) -> str:
    subject = "the whole test" if anomaly.label is None else quoted(anomaly.label)
    metric, _ = tables.ANOMALY_METRICS[anomaly.metric]
    return f"{metric} of {subject} is {tables.anomaly_values(anomaly)}"


def anomaly_notice(anomalies: list[Anomaly], at: str) -> str:
    more = f" (and {len(anomalies) - 1} more series)" * (len(anomalies) > 1)
    return f"loadfuse: anomaly at {at}: {anomaly_clause(anomalies[0])}{more}"


def render(result: Result) -> str:
    """The verdict comes last, where the end of a log shows it."""
    incidents = tables.incident_lines(result)
    remarks = [*tables.baseline_lines(result), *map(printable, result.notes), *tables.problem_lines(result)]
    if result.samples_after_stop:
        remarks.append(
            f"{counted(result.samples_after_stop, 'request')} ended after the stop: counted apart, in no "
            "figure or verdict."
        )
    sections = [
        list(_table(tables.label_rows(result), MOST_LABELS + 1)) if result.labels else [],
        list(_table(tables.engine_rows(result))),
        list(_table(tables.error_rows(result))),
        _listed("Incidents", incidents[:MOST_INCIDENTS] + _left_out(len(incidents) - MOST_INCIDENTS)),
        _listed("Rules", list(_rules(result))),
        _listed("Notes", remarks),
        [printable(result.headline)],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _listed(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []


def _left_out(count: int) -> list[str]:
    return [f"... and {count:,} more in the JSON and HTML reports"] if count > 0 else []


def _rules(result: Result) -> Iterator[str]:
    for rule in result.rules:
        word = tables.outcome_word(rule)
        at = f"at {result.time_into_run(rule.at_ms)}, " if rule.at_ms else ""
        yield f"{word.upper() if tables.tone(rule) == 'bad' else word:<10}  {printable(rule.text)}"
        yield f"{'':<10}  {at}{printable(rule.evidence)}"


def _table(table: tables.Table, most: int = 100) -> Iterator[str]:
    if not table.rows:
        return
    rows = [(table.title, *table.header[1:]), *((f"  {name}", *cells) for name, *cells in table.rows[:most])]
    hidden = _ONLY_IN_WIDE_REPORTS if "Requests" in table.header else ()
    widths = [min(WIDEST_LABEL, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.rjust(width) if at in table.numeric else cell.ljust(width)
            for at, (cell, width) in cells
            if table.header[at] not in hidden
        ).rstrip()
    yield from (f"  {line}" for line in _left_out(len(table.rows) - most))
