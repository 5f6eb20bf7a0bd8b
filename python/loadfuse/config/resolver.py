"""Resolves what a run is judged by, from options, JMeter properties, plan elements and the config file."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loadfuse.analysis.anomalies import DetectorSettings
from loadfuse.analysis.baseline import baseline_values, measurement_name
from loadfuse.analysis.choice import Analyses
from loadfuse.config.settings import PROPERTY_PREFIX, Config, Given, Settings, read_settings, split_properties
from loadfuse.errors import InputError, needs_full_install
from loadfuse.evaluation.criteria import Criteria
from loadfuse.model.result import Result, Status
from loadfuse.reports.result_json import read_result
from loadfuse.results.options import USUAL_OPTIONS, ReadOptions
from loadfuse.rules.autostop import Element, autostop_rules, half_filled_criteria
from loadfuse.rules.azure import error_stop
from loadfuse.rules.model import Comparison, Rule, UnanswerableRule
from loadfuse.rules.syntax import UnknownMetricError, parse_rule
from loadfuse.series.threads import THREAD_SERIES
from loadfuse.wording import quoted

MOST_RULES = 1000
CONFIG_PROPERTY = f"{PROPERTY_PREFIX}config"

_NEVER = ("percentage", Comparison.NONE, ">", 100)


@dataclass(frozen=True)
class UserInput:
    """What a user asked for, still as text. Options override properties, and those override the plan."""

    rules: Sequence[Given] = ()
    options: Mapping[str, Given] = field(default_factory=dict)
    properties: Mapping[str, str] = field(default_factory=dict)
    elements: Sequence[Element] = ()
    plan_folder: Path = Path()
    auto_stop_by_default: bool = False  # even without a config, unless the plan has an element


class Resolver:
    """Reads each file that a run names only once: it may be a pipe, or have the user's own modules run."""

    def __init__(self) -> None:
        self._files: dict[tuple[object, str], Any] = {}

    def resolve(self, given: UserInput, *, skip_unknown_metrics: bool = False) -> tuple[Settings, Criteria]:
        """The criteria still lack the baseline, which can be slow to read."""
        written, chosen = split_properties(given.properties)
        written, chosen = [*given.rules, *written], {**chosen, **given.options}
        in_elements = [split_properties(each.properties, each, given.plan_folder) for each in given.elements]
        for _, element_settings in in_elements:
            chosen = element_settings | chosen
        path = read_settings(chosen).config
        config: Config = self._once(_read_config, path) if path else Config()
        settings = read_settings(config.settings | chosen)

        def parsed(texts: Sequence[Given], element: int = 0) -> Iterator[Rule]:
            for text, place, _ in texts:
                try:
                    yield replace(parse_rule(text, place, config.metrics), element=element)
                except UnknownMetricError:
                    if not skip_unknown_metrics:
                        raise

        rules: list[Rule | UnanswerableRule] = [*parsed(written), *config.rules]
        for element, (texts, _) in zip(given.elements, in_elements, strict=True):
            rules += [*autostop_rules(element, settings.percentile_window), *parsed(texts, element.number)]
        notes = [*config.notes, *_warnings(rules)]
        if path and not (config.rules or config.auto_stop):
            notes.append(f"{path} holds no rule.")
        if settings.auto_stop and (path or (given.auto_stop_by_default and not given.elements)):
            rules += [error_stop()] if config.auto_stop is None else config.auto_stop
        if len(rules) > MOST_RULES:
            fault = f"There are {len(rules):,} rules, and at most {MOST_RULES:,} may be given."
            raise InputError(f"{fault} Use each(REGEX): for many labels.")
        notes += [warning for element in given.elements for warning in half_filled_criteria(element)]
        analyses, series = _analyses(settings), [*THREAD_SERIES, *config.series]
        criteria = Criteria(rules, analyses, series, allow_unjudged=settings.allow_unjudged, notes=notes)
        return settings, replace(criteria, hang_timeout_s=settings.hang_timeout)

    def vet(self, given: UserInput, config_elements: Callable[[], Sequence[Element]]) -> Settings:
        """Refuses what it can before JMeter has read the plan, whose elements may name the config."""
        try:
            settings, criteria = self.resolve(given)
        except UnknownMetricError:
            settings, criteria = self.resolve(given, skip_unknown_metrics=True)
            elements = () if settings.config else config_elements()
            # Only JMeter can tell the value of some expressions.
            if not any("${" in element.properties[CONFIG_PROPERTY] for element in elements):
                settings, criteria = self.resolve(replace(given, elements=elements))
        if settings.baseline and self._once(read_result, settings.baseline):  # a JTL waits for all the rules
            self.with_baseline(criteria, settings.baseline)
        return settings

    def with_baseline(
        self, criteria: Criteria, path: Path | None, reading: ReadOptions = USUAL_OPTIONS
    ) -> Criteria:
        """Adds an earlier result JSON, or results that are read as `reading` says."""
        changes = [rule for rule in criteria.answerable if rule.comparison is Comparison.CHANGE]
        if path is None:
            if changes and not criteria.allow_unjudged:
                way_out = "Give --baseline FILE, or --allow-unjudged for the run that makes the first one."
                raise InputError(f"{quoted(changes[0].text)} needs a baseline. {way_out}", changes[0].origin)
            return criteria
        baseline = self._once(read_result, path) or _measure(path, changes, reading)
        if not baseline.labels:
            raise InputError(f"{path}: this baseline holds no samples. Choose the result of a finished run.")
        is_partial = baseline.status in (Status.STOPPED, Status.INCOMPLETE) and self._once(read_result, path)
        if is_partial and not criteria.allow_unjudged:
            fault = f"{path}: this baseline's run is {baseline.status.value}, so its figures may mislead."
            raise InputError(f"{fault} Choose the result of a finished run, or give --allow-unjudged.")
        for rule in changes:
            if baseline_values(rule, baseline) is None:
                lacking = quoted(measurement_name(rule))
                mend = "Give that run's JTL as the baseline, or a result JSON that was made with this rule."
                raise InputError(f"{path}: this baseline does not hold {lacking}. {mend}")
        return replace(criteria, baseline=baseline, baseline_name=path.name)

    def _once(self, read: Callable[[Path], Any], path: Path) -> Any:
        if (key := (read, os.path.realpath(path))) not in self._files:
            self._files[key] = read(path)
        return self._files[key]


def _measure(path: Path, changes: list[Rule], reading: ReadOptions) -> Result:
    if not path.is_file():  # its start is gone with the look for JSON
        raise InputError(f"{path}: a baseline from a pipe must be a result JSON. Give the JTL as a file.")
    with needs_full_install("A JTL file as the baseline"):
        from loadfuse.results.replay import replay
    return replay(
        [path],
        Criteria(changes, Analyses(detector=None)),
        replace(reading, run=None, plan=USUAL_OPTIONS.plan),
    )


def _read_config(path: Path) -> Config:
    with needs_full_install("A YAML config"):
        from loadfuse.config.yaml_file import read_config
    return read_config(path)


def _analyses(settings: Settings) -> Analyses:
    both_ways = settings.anomalies == "both"
    detector = DetectorSettings(settings.anomaly_sensitivity, settings.anomaly_run_weight, both_ways)
    return Analyses(None if settings.anomalies == "off" else detector, charts=bool(settings.html))


def _warnings(rules: Sequence[Rule | UnanswerableRule]) -> Iterator[str]:
    for rule in rules:
        if isinstance(rule, Rule) and (rule.aggregate, rule.comparison, rule.operator, rule.limit) == _NEVER:
            yield f"{rule.origin}: {quoted(rule.text)} can never fire, as no share is above 100 %."
