"""The `check` job: judges saved results and tells the sinks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from loadfuse.config.resolver import Resolver, UserInput
from loadfuse.config.settings import PROPERTY_PREFIX, REPORT_FORMATS, Settings
from loadfuse.config.sinks import sinks_for
from loadfuse.errors import InputError
from loadfuse.jmeter.plan import read_elements
from loadfuse.model.result import Result
from loadfuse.reports.sink import Output
from loadfuse.results.replay import Counting, Timestamps, replay
from loadfuse.rules.autostop import Element
from loadfuse.rules.model import Rule, UnanswerableRule
from loadfuse.wording import quoted

_OWN_SCOPE = "its element sees only a part of the plan, which saved results do not mark"


def check_files(
    paths: Sequence[str | Path],
    given: UserInput,
    *,
    plan: Path | None = None,
    timestamps: Timestamps = "start",
    count: Counting = "requests",
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Result, Settings, Output]:
    if not paths:
        raise InputError("No result file was given.")
    if plan:
        given = replace(given, elements=_elements(plan, given), plan_folder=plan.parent)
    resolver, output = Resolver(), Output()
    settings, criteria = resolver.resolve(given)
    sinks = sinks_for(settings, [*paths, plan])
    scoped = dict.fromkeys(rule.origin for rule in criteria.answerable if rule.element)
    notes = [*criteria.notes, *(f"The rules of {origin} were not judged: {_OWN_SCOPE}." for origin in scoped)]
    if plan and not given.elements:
        notes.append(f"{quoted(str(plan))} has no enabled AutoStop element.")
    rules = [
        UnanswerableRule(rule.text, _OWN_SCOPE, rule.action)
        if isinstance(rule, Rule) and rule.element
        else rule
        for rule in criteria.rules
    ]
    criteria = replace(criteria, rules=rules, notes=notes)
    criteria = resolver.with_baseline(criteria, settings.baseline, timestamps=timestamps, count=count)
    result = replay(paths, criteria, timestamps=timestamps, count=count, progress=progress)
    for sink in sinks:
        sink.on_end(result, output)
    return result, settings, output


def _elements(plan: Path, given: UserInput) -> list[Element]:
    # An element's reports belong to the live run, and a check must not replace them.
    outputs = {PROPERTY_PREFIX + name for name in REPORT_FORMATS}
    return [
        Element(
            element.name,
            {name: text for name, text in element.properties.items() if name not in outputs},
            0 if element.sees_whole_test else number,
        )
        for number, element in enumerate(read_elements(plan, given.properties), 1)
    ]
