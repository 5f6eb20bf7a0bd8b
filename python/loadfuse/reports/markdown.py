"""A summary in GitHub's and GitLab's Markdown that fits in a pull request comment."""

import re
from dataclasses import replace
from itertools import accumulate, groupby

from loadfuse.model.result import Result, Status
from loadfuse.reports import tables
from loadfuse.wording import printable

# GitHub takes 65,536 characters in a comment. There are eight sections at most.
SECTION_BYTES = 4_000
RULES_BYTES = 12_000
MOST_LINES = 20
LONGEST_TEXT = 600

_STATUS_SIGNS = {Status.PASSED: "✅", Status.FAILED: "❌", Status.STOPPED: "🛑", Status.INCOMPLETE: "⚠️"}
_TONE_SIGNS = {"bad": "❌", "doubtful": "⚠️", "good": "✅"}  # in the order of listing

# A word, path, number or time of day that no forge reads as markup, an address, a mention or a commit.
_PLAIN_WORD = re.compile(
    r'(?!.*([0-9a-f]{7}|www))[("]?([a-z/]+|p\d+|[+-]?\d{1,3}([,.:]\d{1,3})*|%)[)"]?[,.:;]?',
    re.IGNORECASE | re.ASCII,
)


def render(result: Result) -> str:
    sign = "⏳" if result.running and not result.stop else _STATUS_SIGNS[result.status]
    remarks = [f"- **Problem:** {_prose(problem)}" for problem in tables.problem_lines(result)]
    notes = [f"- Note: {_prose(note)}" for note in result.notes]
    incidents = [f"- {_prose(line)}" for line in tables.incident_lines(result)]
    blocks = [
        f"### {sign} {_prose(result.headline)}",
        _fitted(remarks),
        _rules(result),
        incidents and f"#### Anomalies\n\n{_fitted(incidents)}",
        _table(tables.label_rows(result)),
        *map(_prose, tables.baseline_lines(result)),
        _table(tables.error_rows(result)),
        *map(_table, tables.breakdowns(result)),
        _fitted(notes),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _rules(result: Result) -> str:
    rules = sorted(result.rules, key=lambda rule: list(_TONE_SIGNS).index(tables.tone(rule)))
    table = tables.rule_rows(replace(result, rules=rules))
    lines = [
        _row([f"{_TONE_SIGNS[tables.tone(rule)]} {outcome}", _code(text), observed, limit, _prose(evidence)])
        for rule, (outcome, text, observed, limit, evidence) in zip(rules, table.rows, strict=True)
    ]
    return _headed(table, _fitted(lines, RULES_BYTES, most=len(lines)))


def _table(table: tables.Table) -> str:
    numeric = table.numeric
    rows = ([cell if at in numeric else _code(cell) for at, cell in enumerate(row)] for row in table.rows)
    return _headed(table, _fitted(list(map(_row, rows))))


def _headed(table: tables.Table, body: str) -> str:
    alignment = ["--:" if column in table.numeric else ":--" for column in range(len(table.header))]
    return body and f"#### {table.title}\n\n{_row(list(table.header))}\n{_row(alignment)}\n{body}"


def _row(cells: list[str]) -> str:
    # A bar ends the cell even inside a code span.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _fitted(lines: list[str], room: int = SECTION_BYTES, most: int = MOST_LINES) -> str:
    shown = sum(size <= room for size in accumulate(len(line.encode()) + 1 for line in lines[:most]))
    more = f"\n\n{len(lines) - shown:,} more not shown." if shown < len(lines) else ""
    return "\n".join(lines[:shown]) + more


def _code(text: str) -> str:
    """A code span: backslashes would stop markup, but not mentions, issue references or bare addresses."""
    if not text.strip():
        return text
    text = _cut(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _prose(text: str) -> str:
    """A sentence that may quote users' text, with everything but its plain words in code spans."""
    words = _cut(printable(text)).split()
    runs = groupby(words, key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    return " ".join(" ".join(run) if plain else _code(" ".join(run)) for plain, run in runs)


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 3] + "..."
