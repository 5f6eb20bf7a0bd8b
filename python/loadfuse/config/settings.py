"""Settings. They have the same names on the command line, as JMeter properties and in a config file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from loadfuse.analysis.anomalies import DetectorSettings
from loadfuse.errors import InputError, Place
from loadfuse.evaluation.criteria import HANG_TIMEOUT_S
from loadfuse.rules.autostop import Element
from loadfuse.rules.model import Metric, Rule, UnanswerableRule
from loadfuse.rules.quantities import duration_s, number
from loadfuse.series.series import Series
from loadfuse.wording import quoted
from loadfuse.writing import STANDARD_OUTPUT

PROPERTY_PREFIX = "loadfuse."
REPORT_FORMATS = ("json", "junit", "markdown", "html")


class Given(NamedTuple):
    """Text that a user gave, where it was given, and the folder that a path in it starts from."""

    text: str
    place: Place
    folder: Path = Path()


@dataclass
class Config:
    """What a config file holds."""

    rules: list[Rule | UnanswerableRule] = field(default_factory=list)
    auto_stop: list[Rule] | None = None  # None where the file has no `autoStop` key
    series: list[Series] = field(default_factory=list)
    settings: dict[str, Given] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def metrics(self) -> list[Metric]:
        return [series.metric for series in self.series]


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false", "on", "off", "yes", "no"):
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return text.lower() in ("true", "on", "yes")


def _anomaly_mode(text: str) -> str:
    try:
        return "both" if text.lower() == "both" else "on" if _switch(text) else "off"
    except ValueError:
        raise ValueError(f"{quoted(text)} is not one of on, off or both") from None


def _between(low: float, high: float, parse: Callable[[str], float]) -> Callable[[str], float]:
    def parse_between(text: str) -> float:
        if not low <= (value := parse(text)) <= high:
            raise ValueError(f"{quoted(text)} must be from {low:g} to {high:g}")
        return value

    return parse_between


_run_weight = _between(1, 18, lambda text: round(number(text)))
_File = Annotated[Path | None, lambda text: Path(text).expanduser()]


@dataclass(frozen=True)
class Settings:
    """Each is annotated with what parses its text."""

    config: _File = None
    baseline: _File = None
    json: _File = None
    junit: _File = None
    markdown: _File = None
    html: _File = None
    allow_unjudged: Annotated[bool, _switch] = False
    auto_stop: Annotated[bool, _switch] = True
    percentile_window: Annotated[int, duration_s] = 0
    stop_grace: Annotated[int, duration_s] = 3
    evaluator_timeout: Annotated[int, _between(1, 3600, duration_s)] = 30
    hang_timeout: Annotated[int, _between(1, 86_400, duration_s)] = HANG_TIMEOUT_S
    anomalies: Annotated[str, _anomaly_mode] = "on"
    anomaly_sensitivity: Annotated[float, _between(0.1, 10, number)] = DetectorSettings.sensitivity
    anomaly_run_weight: Annotated[int, _run_weight] = DetectorSettings.run_weight

    @property
    def reports(self) -> dict[str, Path]:
        return {name: path for name in REPORT_FORMATS if (path := getattr(self, name))}


_PARSERS = {name: kind.__metadata__[0] for name, kind in Settings.__annotations__.items()}
_READ_BY_THE_JAR = ("python", "exit_code", "reason")  # it needs these where Python cannot be asked


def read_settings(given: Mapping[str, Given]) -> Settings:
    values: dict[str, Any] = {}
    for name, (text, place, folder) in given.items():
        if not text.strip():
            raise InputError(f"{name} is empty. Give it a value, or leave it out.", place)
        if name not in _PARSERS:
            near = get_close_matches(name, [*_PARSERS, "rules", *_READ_BY_THE_JAR], 1)
            way_out = f'The nearest is "{near[0]}"' if near else f"The settings are {', '.join(_PARSERS)}"
            raise InputError(f"{quoted(name)} is no setting here. {way_out}.", place)
        try:
            value = _PARSERS[name](text.strip())
        except (ValueError, RuntimeError) as problem:
            raise InputError(f"{name}: {problem}.", place) from None
        values[name] = folder / value if isinstance(value, Path) and value != STANDARD_OUTPUT else value
    return Settings(**values)


def split_properties(
    properties: Mapping[str, str], owner: Element | None = None, folder: Path = Path()
) -> tuple[list[Given], dict[str, Given]]:
    """The rules and the settings among JMeter's properties, or among those of the element `owner`."""
    rules: list[Given] = []
    settings: dict[str, Given] = {}
    for key, text in sorted(properties.items(), key=lambda item: (len(item[0]), item[0])):
        name = key.removeprefix(PROPERTY_PREFIX)
        place = owner.place(key) if owner else Place(f"property {key}")
        if name == key or not text.strip() or (name in _READ_BY_THE_JAR and not owner):
            continue
        if name.partition(".")[0] in ("rule", "rules"):
            rules += rule_lines(text, place)
        else:
            settings[name] = Given(text, place, folder)
    return rules, settings


def rule_lines(text: str, place: Place) -> list[Given]:
    """One rule a line, without empty lines and `#` comments."""
    lines = text.splitlines()
    return [
        Given(line, replace(place, line=line_number) if len(lines) > 1 else place)
        for line_number, line in enumerate(lines, 1)
        if line.strip() and not line.lstrip().startswith("# ")
    ]


def check_definitions(definitions: Sequence[str]) -> None:
    """Refuses the slips in `-Jname=value` or `-Gname=value` that would drop rules without a word."""
    seen = set()
    for definition in definitions:
        key, _, text = definition[2:].strip().partition("=")
        if not key.lower().startswith(PROPERTY_PREFIX):
            continue
        if not definition.startswith("-J") or not key.startswith(PROPERTY_PREFIX):
            fault = f"{quoted(definition[:2] + key)} would not reach loadfuse."
            raise InputError(f"{fault} Write -J{key.lower()}.")
        if key.split(".")[1] in ("config", "baseline", "rule", "rules"):
            if not text.strip():
                raise InputError(f"-J{key} is empty. Give it a value, or leave it out.")
            if key in seen:
                fault = f"-J{key} is given twice, and only the last would count."
                raise InputError(f"{fault} Number rules, as in loadfuse.rule.1.")
            seen.add(key)
