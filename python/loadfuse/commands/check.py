"""The `check` job: judges saved results and tells the sinks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from loadfuse.config.resolver import Resolver, UserInput
from loadfuse.config.settings import PROPERTY_PREFIX, REPORT_FORMATS, Settings
from loadfuse.config.sinks import sinks_for
from loadfuse.delivery.planned import PlannedLoad
from loadfuse.errors import InputError
from loadfuse.jmeter.plan import read_elements, read_outline
from loadfuse.model.result import Result
from loadfuse.reports.sink import Output
from loadfuse.results.options import ReadOptions
from loadfuse.results.replay import replay
from loadfuse.rules.autostop import Element
from loadfuse.rules.model import Rule, UnanswerableRule
from loadfuse.wording import quoted

_OWN_SCOPE = "its element sees only a part of the plan, which saved results do not mark"


def check_files(
    paths: Sequence[str | Path], given: UserInput, plan: Path | None, reading: ReadOptions
) -> tuple[Result, Settings, Output]:
    if not paths:
        raise InputError("No result file was given.")
    if plan:
        given = replace(given, elements=[*_elements(plan, given)], plan_folder=plan.parent)
        reading = replace(reading, plan=PlannedLoad.of(read_outline(plan, given.properties), plan.parent))
    resolver, output = Resolver(), Output()
    settings, criteria = resolver.resolve(replace(given, auto_stop_by_default=True))
    sinks = sinks_for(settings, [*paths, plan])
    notes = list(criteria.notes)
    if plan and not any(rule.origin.field is not None for rule in criteria.answerable):
        lack = (
            "no criterion or rule is on in its AutoStop element"
            if given.elements
            else "it has no enabled AutoStop element"
        )
        notes.append(f"{quoted(str(plan))} yields no rule: {lack}.")
    rules = [
        UnanswerableRule(one.text, _OWN_SCOPE, one.action) if isinstance(one, Rule) and one.element else one
        for one in criteria.rules
    ]
    criteria = replace(criteria, rules=rules, notes=notes)
    criteria = resolver.with_baseline(criteria, settings.baseline, reading)
    result = replay(paths, criteria, reading)
    for sink in sinks:
        sink.on_end(result, output)
    return result, settings, output


def _elements(plan: Path, given: UserInput) -> Iterator[Element]:
    # An element's reports belong to the live run, and a check must not replace them.
    outputs = {PROPERTY_PREFIX + name for name in REPORT_FORMATS}
    for number, element in enumerate(read_elements(plan, given.properties), 1):
        properties = {name: text for name, text in element.properties.items() if name not in outputs}
        yield Element(element.name, properties, 0 if element.sees_whole_test else number)
