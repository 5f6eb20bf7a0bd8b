"""The six criteria of the kg.apc AutoStop listener, compiled from its properties."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from loadfuse.errors import InputError, Place
from loadfuse.model.dimensions import NESTED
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
    properties: dict[str, str] = field(default_factory=dict)
    number: int = 0  # of its JMeter scope; 0 is the whole test
    field_titles: dict[str, str] | None = None  # while it is edited: how the panel names its properties

    def place(self, name: str = "") -> Place:
        """Of one property, or of the whole element."""
        if self.field_titles is not None:
            return Place(self.field_titles.get(name, f"Property {name}"), name)
        return Place(f"element {quoted(self.name)}" + (f", property {name}" if name else ""), name)


@dataclass(frozen=True)
class AutoStopRule(Rule):
    """One of the six criteria, with the ways in which the original differs from any other rule."""

    sentence: str = ""  # the original's for the log, with {observed}, {before} and {after} to fill in
    equal_seconds: bool = False  # every second weighs the same in a percentile, however many samples it has
    partial_window: bool = False  # judged before its first window is full

    @property
    def skipped_flags(self) -> int:
        return NESTED  # it counts each result that JMeter hands to a listener

    @property
    def first_window_s(self) -> int:
        return 0 if self.partial_window else self.window_s

    @property
    def remark(self) -> str:
        return f"{self.origin}; each second weighs the same" if self.equal_seconds else str(self.origin)

    def announcement(self, observed: float, before: float, after: float) -> str:
        return self.sentence.format(observed=observed, before=before, after=after)


def autostop_rules(element: Element, percentile_window_s: int = 0) -> list[AutoStopRule]:
    of_percentiles = *_percentile(element, percentile_window_s), *_relative_percentile(element)
    return [*_per_second(element), *of_percentiles, *_error_count(element)]


def _stop_rule(element: Element, condition: str, sentence: str, **quirks: Any) -> AutoStopRule:
    rule = replace(parse_rule(f"{condition}, stop", element.place()), element=element.number)
    return AutoStopRule(**vars(rule), sentence=sentence, **quirks)


def half_filled_criteria(element: Element) -> Iterator[str]:
    """A warning for each limit that is set, yet off for want of another field."""
    for limit, others in _NEEDED_WITH.items():
        blank = [name for name in others if not re.search("[1-9]", element.properties.get(name, ""))]
        if blank and re.search("[1-9]", element.properties.get(limit, "")):
            lacking = " and ".join(blank)
            yield f"{element.place()}: {limit} is set, but that criterion is off without {lacking}."


def _per_second(element: Element) -> Iterator[AutoStopRule]:
    for name, figure, unit, opening in _PER_SECOND_CRITERIA:
        limit = _number(element, name, unit, at_most=100 if unit == "%" else None)
        hold_s = _seconds(element, f"{name}_length") or 1
        if limit:
            past = f"{digits(limit)} for {hold_s}s"
            yield _stop_rule(element, f"{figure} > {past}", f"{opening} {past}")


def _percentile(element: Element, window_s: int) -> Iterator[AutoStopRule]:
    percentile = _number(element, "percentile_value", "%", at_most=100) or 100
    limit = _number(element, "percentile_response_time", "ms")
    hold_s = _seconds(element, "percentile_response_time_secs") or 1
    if limit:
        window = f"over {window_s}s" if window_s else "so far"
        condition = f"p{percentile:g}(response_time_ms) > {digits(limit)} {window} for {hold_s}s"
        sentence = f"{round(percentile / 100, 6)}Percentile Response more than {digits(limit)} for {hold_s}s"
        yield _stop_rule(element, condition, sentence, equal_seconds=not window_s)


def _relative_percentile(element: Element) -> Iterator[AutoStopRule]:
    percentile = _number(element, "rel_percentile_value", "%", at_most=100)
    window_s = _seconds(element, "rel_percentile_window_secs")
    growth = _number(element, "rel_percentile_threshold_pct", "%")
    if percentile and window_s and growth:
        condition = f"growth(p{percentile:g}(response_time_ms)) >= {digits(growth)}% over {window_s}s"
        grew = f"P{percentile:g} grew {{observed:.1f}}% ({{before:.0f}} ms -> {{after:.0f}} ms)"
        yield _stop_rule(element, condition, f"{grew} over {window_s}s window, threshold {growth}%")


def _error_count(element: Element) -> Iterator[AutoStopRule]:
    limit = _number(element, "error_count", "")
    window_s = _seconds(element, "error_count_length")
    if limit and window_s:
        sentence = f"Error count more than {digits(limit)} within {window_s}s"
        text = f"count(error) > {digits(limit)} over {window_s}s"
        yield _stop_rule(element, text, sentence, partial_window=True)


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
    return InputError(f"{problem}. {way_out}.", element.place(name))
