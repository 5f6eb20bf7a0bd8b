"""The six criteria of the kg.apc AutoStop listener, compiled from its properties."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from loadfuse.errors import InputError
from loadfuse.rules.model import Rule
from loadfuse.rules.quantities import digits, duration_s, number
from loadfuse.rules.syntax import parse_rule
from loadfuse.wording import quoted

# Limit property, the rule's figure, the limit's unit, and how the original's log sentence begins
_PER_SECOND_CRITERIA = (
    ("avg_response_time", "avg(response_time_ms)", "ms", "Average Response Time is more than"),
    ("avg_response_latency", "avg(latency)", "ms", "Average Latency Time is more than"),
    ("error_rate", "percentage(error)", "%", "Error rate more than"),
)
_NEEDED_WITH = {
    "error_count": ("error_count_length",),
    "rel_percentile_threshold_pct": ("rel_percentile_value", "rel_percentile_window_secs"),
}


@dataclass(frozen=True)
class Element:
    """An AutoStop element of a plan, its expressions resolved."""

    name: str
    properties: Mapping[str, str] = field(default_factory=dict)
    source: int = 0

    @property
    def place(self) -> str:
        return f"element {quoted(self.name)}"


def autostop_rules(element: Element, percentile_window_s: int = 0) -> list[Rule]:
    criteria = [
        *_per_second(element),
        *_percentile(element, percentile_window_s),
        *_relative_percentile(element),
        *_error_count(element),
    ]
    return [
        replace(
            rule,
            origin=element.place,
            source=element.source,
            as_handed=True,
            announcement=f"{sentence}. Auto-shutdown test...",
        )
        for rule, sentence in criteria
    ]


def half_filled_criteria(element: Element) -> Iterator[str]:
    """A warning for each limit that is set, yet off for want of another field."""
    for limit, others in _NEEDED_WITH.items():
        blank = [name for name in others if not re.search("[1-9]", element.properties.get(name, ""))]
        if blank and re.search("[1-9]", element.properties.get(limit, "")):
            yield f"{element.place}: {limit} is set, but that criterion is off without {' and '.join(blank)}."


def _per_second(element: Element) -> Iterator[tuple[Rule, str]]:
    for name, figure, unit, opening in _PER_SECOND_CRITERIA:
        limit = _number(element, name, unit, at_most=100 if unit == "%" else None)
        hold_s = _seconds(element, f"{name}_length") or 1
        if limit:
            rule = parse_rule(f"{figure} > {digits(limit)} for {hold_s}s, stop")
            yield rule, f"{opening} {digits(limit)} for {hold_s}s"


def _percentile(element: Element, window_s: int) -> Iterator[tuple[Rule, str]]:
    percentile = _number(element, "percentile_value", "%", at_most=100) or 100
    limit = _number(element, "percentile_response_time", "ms")
    hold_s = _seconds(element, "percentile_response_time_secs") or 1
    if limit:
        window = f"over {window_s}s" if window_s else "so far"
        rule = parse_rule(f"p{percentile:g}(response_time_ms) > {digits(limit)} {window} for {hold_s}s, stop")
        sentence = f"{round(percentile / 100, 6)}Percentile Response more than {digits(limit)} for {hold_s}s"
        yield replace(rule, equal_seconds=not window_s), sentence


def _relative_percentile(element: Element) -> Iterator[tuple[Rule, str]]:
    percentile = _number(element, "rel_percentile_value", "%", at_most=100)
    window_s = _seconds(element, "rel_percentile_window_secs")
    growth = _number(element, "rel_percentile_threshold_pct", "%")
    if percentile and window_s and growth:
        yield (
            parse_rule(
                f"growth(p{percentile:g}(response_time_ms)) >= {digits(growth)}% over {window_s}s, stop"
            ),
            f"P{percentile:g} grew {{observed:.1f}}% ({{before:.0f}} ms -> {{after:.0f}} ms) "
            f"over {window_s}s window, threshold {growth}%",
        )


def _error_count(element: Element) -> Iterator[tuple[Rule, str]]:
    limit = _number(element, "error_count", "")
    window_s = _seconds(element, "error_count_length")
    if limit and window_s:
        rule = parse_rule(f"count(error) > {digits(limit)} over {window_s}s, stop")
        yield replace(rule, partial_window=True), f"Error count more than {digits(limit)} within {window_s}s"


def _number(element: Element, name: str, unit: str, at_most: float | None = None) -> float:
    text = element.properties.get(name, "").strip()
    try:
        value = number(text.lower().removesuffix(unit)) if text else 0
        if at_most is not None and value > at_most:
            raise ValueError(f"{quoted(text)} is above {at_most}")
        if name.endswith("percentile_value") and 0 < value < 1:
            raise ValueError(f"{quoted(text)} is below 1. Write the 95th percentile as 95")
    except ValueError as problem:
        raise _unreadable(element, name, problem) from None
    return value


def _seconds(element: Element, name: str) -> int:
    try:
        return duration_s(element.properties.get(name, "").strip() or "0")
    except ValueError as problem:
        raise _unreadable(element, name, problem) from None


def _unreadable(element: Element, name: str, problem: ValueError) -> InputError:
    unresolved = "${" in element.properties[name]
    way_out = "Its expression has no value as the test starts" if unresolved else "Blank or 0 turns it off"
    return InputError(f"{element.place}, property {name}: {problem}. {way_out}.")
