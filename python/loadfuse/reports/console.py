"""Plain text for a terminal or a CI log."""

from collections.abc import Iterator, Sequence

from loadfuse.model.events import Finding
from loadfuse.model.result import Anomaly, Result
from loadfuse.reports import tables
from loadfuse.reports.sink import Output, RunningTest, Sink
from loadfuse.rules.model import Rule, UnanswerableRule
from loadfuse.wording import clock_time, counted, printable

MOST_LABELS = 30
MOST_INCIDENTS = 10
WIDEST_LABEL = 60

_ONLY_IN_WIDE_REPORTS = ("Errors", "Min ms", "p50 ms")  # without them, a row fits 80 columns


class Console(Sink):
    def on_findings(self, test: RunningTest, findings: Sequence[Finding], output: Output) -> None:
        if anomalies := [finding.detail for finding in findings if isinstance(finding.detail, Anomaly)]:
            at = clock_time(test.time_into_run_ms(anomalies[0].notified_ms))
            more = f" (and {len(anomalies) - 1} more series)" if len(anomalies) > 1 else ""
            output.tell(f"loadfuse: anomaly at {at}: {anomaly_clause(anomalies[0])}{more}")

    def on_end(self, result: Result, output: Output) -> None:
        output.tell(*render(result).splitlines())


def rules_in_force(
    rules: Sequence[Rule | UnanswerableRule], notes: Sequence[str], prefix: str = "loadfuse: "
) -> list[str]:
    lines = [f"{prefix}{counted(len(rules), 'rule')} in force"]
    lines += [f"  {rule.text}  ({rule.remark})" for rule in rules]
    return [printable(line) for line in (*lines, *(f"{prefix}warning: {note}" for note in notes))]


def anomaly_clause(anomaly: Anomaly) -> str:
    return f"{tables.anomaly_subject(anomaly)} is {tables.anomaly_values(anomaly)}"


def render(result: Result) -> str:
    """The verdict comes last, where the end of a log shows it."""
    incidents = tables.incident_lines(result)
    remarks = [*tables.baseline_lines(result), *map(printable, result.notes), *tables.problem_lines(result)]
    if result.samples_after_stop:
        late = counted(result.samples_after_stop, "request")
        remarks.append(f"{late} ended after the stop: counted apart, in no figure or verdict.")
    sections = [
        list(_table(tables.label_rows(result), MOST_LABELS + 1)) if result.labels else [],
        *(list(_table(table)) for table in tables.breakdowns(result)),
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
