"""The `check` job: judges saved results and writes the reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from loadfuse.config.resolver import UserInput, gather, with_baseline
from loadfuse.config.settings import PROPERTY_PREFIX, REPORT_FORMATS
from loadfuse.errors import InputError
from loadfuse.jmeter.plan import read_elements
from loadfuse.model.result import Result
from loadfuse.reports.writing import ReportFiles
from loadfuse.results.replay import Counting, Timestamps, replay
from loadfuse.rules.autostop import Element
from loadfuse.rules.model import Rule, UnanswerableRule
from loadfuse.wording import quoted

_OWN_SCOPE = "its element sees only a part of the plan, which saved results do not mark"


def check_files(
    paths: Sequence[str | Path],
    request: UserInput,
    *,
    plan: Path | None = None,
    timestamps: Timestamps = "start",
    count: Counting = "requests",
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Result, ReportFiles]:
    if not paths:
        raise InputError("No result file was given.")
    if plan:
        request = replace(request, elements=_elements(plan, request), plan_folder=plan.parent)
    settings, criteria = gather(request)
    reports = ReportFiles(settings.reports, [*paths, plan, settings.config, settings.baseline])
    scoped = [rule for rule in criteria.rules if isinstance(rule, Rule) and rule.source]
    notes = [
        f"The rules of {origin} were not judged: {_OWN_SCOPE}."
        for origin in dict.fromkeys(rule.origin for rule in scoped)
    ]
    if plan and not request.elements:
        notes.append(f"{quoted(str(plan))} has no enabled AutoStop element.")
    rules = [
        UnanswerableRule(rule.text, _OWN_SCOPE, rule.action)
        if isinstance(rule, Rule) and rule.source
        else rule
        for rule in criteria.rules
    ]
    criteria = replace(criteria, rules=rules, notes=[*criteria.notes, *notes])
    criteria = with_baseline(criteria, settings.baseline, timestamps=timestamps, count=count)
    result = replay(
        paths, criteria, timestamps=timestamps, count=count, charts=bool(settings.html), progress=progress
    )
    return result, reports


def _elements(plan: Path, request: UserInput) -> list[Element]:
    # An element's reports belong to the live run, and a check must not replace them.
    outputs = {PROPERTY_PREFIX + name for name in REPORT_FORMATS}
    return [
        Element(
            element.name,
            {name: text for name, text in element.properties.items() if name not in outputs},
            source=0 if element.sees_whole_test else number,
        )
        for number, element in enumerate(read_elements(plan, request.properties), 1)
    ]
