"""Gathers what a run is judged by, from options, JMeter properties, plan elements and the config file."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loadfuse.analysis.anomalies import DetectorSettings
from loadfuse.analysis.baseline import baseline_values, measurement_name
from loadfuse.config.settings import Given, Settings, read_settings, split_properties
from loadfuse.errors import InputError, needs_full_install
from loadfuse.evaluation.evaluator import Criteria
from loadfuse.model.result import Result
from loadfuse.reports.result_json import is_result_json, read_result
from loadfuse.rules.autostop import Element, autostop_rules, half_filled_criteria
from loadfuse.rules.azure import error_stop
from loadfuse.rules.model import Comparison, Config, Rule, UnanswerableRule
from loadfuse.rules.syntax import parse_rule
from loadfuse.series.functions import Function
from loadfuse.wording import quoted

MOST_RULES = 1000

_NEVER = ("percentage", Comparison.NONE, ">", 100)


@dataclass(frozen=True)
class UserInput:
    """What a user asked for, still as text. Options override properties, and those override the plan."""

    rules: Sequence[Given] = ()
    options: Mapping[str, Given] = field(default_factory=dict)
    properties: Mapping[str, str] = field(default_factory=dict)
    elements: Sequence[Element] = ()
    plan_folder: Path = Path()
    auto_stop_by_default: bool = False  # even without a config


def gather(request: UserInput) -> tuple[Settings, Criteria]:
    """Reads every rule and setting. The criteria still lack the baseline, which can be slow to read."""
    written, given = split_properties(request.properties)
    written, given = [*request.rules, *written], {**given, **request.options}
    in_elements = [
        split_properties(each.properties, each.place, request.plan_folder) for each in request.elements
    ]
    for _, element_settings in in_elements:
        given = {**element_settings, **given}
    path = read_settings(given).config
    config = _read_config(path) if path else Config()
    folder = path.parent if path else Path()
    settings = read_settings(
        {name: Given(text, place, folder) for name, (place, text) in config.settings.items()} | given
    )

    rules: list[Rule | UnanswerableRule] = [
        parse_rule(text, place, config.functions) for text, place, _ in written
    ]
    rules += config.rules
    for element, (element_rules, _) in zip(request.elements, in_elements, strict=True):
        rules += autostop_rules(element, settings.percentile_window)
        rules += [
            replace(parse_rule(text, place, config.functions), source=element.source)
            for text, place, _ in element_rules
        ]
    if settings.auto_stop and (path or request.auto_stop_by_default):
        rules += [error_stop()] if config.auto_stop is None else config.auto_stop
    if len(rules) > MOST_RULES:
        raise InputError(
            f"There are {len(rules):,} rules, and at most {MOST_RULES:,} may be given. Use each(REGEX): for "
            "many labels."
        )

    functions = {
        name: _load_function(Given(text, place, folder)) for name, (place, text) in config.functions.items()
    }
    notes = [*config.notes, *_warnings(rules)]
    notes += [warning for element in request.elements for warning in half_filled_criteria(element)]
    return settings, Criteria(
        rules, functions, _detector(settings), allow_unjudged=settings.allow_unjudged, notes=notes
    )


def with_baseline(criteria: Criteria, path: Path | None, **reading: str) -> Criteria:
    """Adds an earlier result JSON, or results that are read as `reading` says."""
    changes = [
        rule for rule in criteria.rules if isinstance(rule, Rule) and rule.comparison is Comparison.CHANGE
    ]
    if path is None:
        if changes and not criteria.allow_unjudged:
            raise InputError(
                f"{changes[0].origin}: {quoted(changes[0].text)} needs a baseline. Give --baseline FILE, or "
                "--allow-unjudged for the run that makes the first one."
            )
        return criteria
    baseline = read_result(path) if is_result_json(path) else _measure(path, changes, reading)
    if not baseline.labels:
        raise InputError(f"{path}: this baseline holds no samples. Choose the result of a finished run.")
    for rule in changes:
        if baseline_values(rule, baseline) is None:
            raise InputError(
                f"{path}: this baseline does not hold {quoted(measurement_name(rule))}. Give that "
                "run's JTL as "
                "the baseline, or a result JSON that was made with this rule."
            )
    return replace(criteria, baseline=baseline, baseline_name=path.name)


def _measure(path: Path, changes: list[Rule], reading: Mapping[str, str]) -> Result:
    with needs_full_install("A JTL file as the baseline"):
        from loadfuse.results.replay import replay
    return replay([path], Criteria(changes, detector=None), **reading)  # type: ignore[arg-type]


def _read_config(path: Path) -> Config:
    with needs_full_install("A YAML config"):
        from loadfuse.config.yaml_file import read_config
    return read_config(path)


def _detector(settings: Settings) -> DetectorSettings | None:
    if settings.anomalies == "off":
        return None
    return DetectorSettings(
        sensitivity=settings.anomaly_sensitivity or DetectorSettings.sensitivity,
        run_weight=settings.anomaly_run_weight or DetectorSettings.run_weight,
        both_directions=settings.anomalies == "both",
    )


def _warnings(rules: Sequence[Rule | UnanswerableRule]) -> Iterator[str]:
    for rule in rules:
        if isinstance(rule, Rule) and (rule.aggregate, rule.comparison, rule.operator, rule.limit) == _NEVER:
            yield f"{rule.origin}: {quoted(rule.text)} can never fire, as no share is above 100 %."


def _load_function(given: Given) -> Function:
    file, _, name = given.text.rpartition(":")
    spec = importlib.util.spec_from_file_location(f"loadfuse_user_{Path(file).stem}", given.folder / file)
    if not spec or not spec.loader:
        raise InputError(
            f'{given.place}: {quoted(given.text)} names no function. Write it like "checks.py:apdex".'
        )
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        function: Function = getattr(module, name)
    except (Exception, SystemExit) as problem:
        raise InputError(f"{given.place}: cannot load {quoted(given.text)}: {problem!r}.") from problem
    return function
