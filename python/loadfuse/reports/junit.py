"""JUnit XML with a case per rule. It is red exactly when the run did not pass."""

from datetime import datetime, timezone
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loadfuse.model.result import Outcome, Result, Status
from loadfuse.reports import tables
from loadfuse.wording import printable

SUITE = "loadfuse"
RUN_CASE = "the run has a full verdict"
MOST_LINES = 50


def render(result: Result) -> str:
    suite = Element("testsuite", name=SUITE)
    passed = result.status is Status.PASSED
    repeats: dict[str, int] = {}
    for rule, (word, name, _, _, evidence) in zip(result.rules, tables.rule_rows(result).rows, strict=True):
        repeats[name] = repeats.get(name, 0) + 1
        # GitLab shows only one of the cases that share a name, which could hide a failure.
        case = _case(suite, name if repeats[name] == 1 else f"{name} ({repeats[name]})")
        if tables.tone(rule) == "bad" and not passed:
            SubElement(case, "failure", message=evidence, type=word).text = evidence
        elif rule.outcome is not Outcome.PASSED:
            SubElement(case, "skipped", message=f"{word}: {evidence}")
        else:
            _output(case, [evidence])

    if not passed and (result.problems or suite.find("*/failure") is None):
        message = printable("; ".join(result.problems) or result.headline)
        SubElement(_case(suite, RUN_CASE), "error", message=message, type=result.status.value).text = message
    elif not result.rules:
        _case(suite, RUN_CASE)  # Jenkins fails a build whose report has no case

    counts = {f"{tag}s": str(len(suite.findall(f"*/{tag}"))) for tag in ("failure", "error")}
    totals = {"tests": str(len(suite)), **counts, "time": "0"}
    if result.start_ms is not None and result.end_ms is not None:
        totals["time"] = f"{(result.end_ms - result.start_ms) / 1000:.3f}"
        start = datetime.fromtimestamp(result.start_ms / 1000, timezone.utc)
        suite.set("timestamp", f"{start:%Y-%m-%dT%H:%M:%S}")
    suite.attrib.update(totals, skipped=str(len(suite.findall("*/skipped"))))
    _output(suite, _summary(result))
    suites = Element("testsuites", totals, name=SUITE)
    suites.append(suite)
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", name=name, classname=SUITE, time="0")


def _output(parent: Element, lines: list[str]) -> None:
    # Jenkins and GitLab would take "[[ATTACHMENT|path]]" in a label as a file to publish.
    SubElement(parent, "system-out").text = "\n".join(lines).replace("[[ATTACHMENT", "[[ ATTACHMENT")


def _summary(result: Result) -> list[str]:
    labels = tables.label_rows(result)
    return [
        printable(result.headline),
        *_first_lines([printable(note) for note in result.notes]),
        *_first_lines(tables.incident_lines(result)),
        *tables.baseline_lines(result),
        "\t".join(labels.header),
        *_first_lines(["\t".join(row) for row in labels.rows]),
    ]


def _first_lines(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + ([f"and {more:,} more"] if more > 0 else [])
