"""The one rule model. Rule text, AutoStop properties and Azure YAML all compile to `Rule`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, partial

from loadfuse.errors import InputError, Place
from loadfuse.model.dimensions import TRANSACTION, UNMEASURED
from loadfuse.model.result import Action, Measure
from loadfuse.wording import quoted


class Feed(Enum):
    """Where a metric's values come from."""

    SAMPLES = "samples"
    IN_FLIGHT = "in flight"
    SERIES = "series"  # one value a second
    FINDINGS = "findings"  # of an analysis


@dataclass(frozen=True)
class Metric:
    name: str
    column: str  # the values that it aggregates
    unit: str
    aggregates: tuple[str, ...]
    feed: Feed = Feed.SAMPLES
    per_second: bool = False  # a rate: its average is over time, not over samples
    codes: tuple[str, ...] = ()  # patterns: exempt from the `errors` column, or counted in the `code` column


LONGEST_MATCH_S = 3

PERCENTILE = "percentile"
SPREAD = ("avg", "min", "max")
TIMING = (*SPREAD, "stdev", PERCENTILE)
SHARE = ("percentage", "count")

METRICS = {
    metric.name: metric
    for metric in (
        Metric("response_time_ms", "elapsed_ms", "ms", TIMING),
        Metric("latency", "latency_ms", "ms", TIMING),
        Metric("connect_time_ms", "connect_ms", "ms", TIMING),
        Metric("error", "errors", "", SHARE),
        Metric("requests", "count", "", ("count",)),
        Metric("requests_per_sec", "count", "/s", ("avg",), per_second=True),
        Metric("bytes_per_sec", "received_bytes", "B/s", ("avg",), per_second=True),
        Metric("active_threads", "threads", "", SPREAD, Feed.SERIES),
        Metric("threads_per_engine", "threads", "", ("max",), Feed.SERIES),
        Metric("in_flight_ms", "elapsed_ms", "ms", ("max",), Feed.IN_FLIGHT),
        Metric("anomalies", "anomalies", "", ("count",), Feed.FINDINGS),
    )
}


def own_metric(name: str, unit: str = "") -> Metric:
    """Of a series that a user has defined."""
    return Metric(name, f"series {name}", unit, SPREAD, Feed.SERIES)


def code_matches(code: str, patterns: tuple[str, ...]) -> bool:
    """`5xx` matches 500 to 599; `non_http` matches JMeter's "Non HTTP response code: ..."."""
    return any(
        code.startswith("Non HTTP") if each == "non_http" else re.fullmatch(each.replace("x", r"\d"), code)
        for each in patterns
    )


@cache
def _searcher(pattern: str) -> Callable[[str], object]:
    try:
        import regex
    except ImportError:  # a jar copied by hand; JMeter ends its Python if that stops answering
        return re.compile(pattern).search
    return partial(regex.compile(pattern).search, timeout=LONGEST_MATCH_S)


class ScopeKind(Enum):
    WHOLE_TEST = "whole test"
    LABEL = "label"
    MATCHING = "matching"
    EACH = "each"


@dataclass(frozen=True)
class Scope:
    kind: ScopeKind = ScopeKind.WHOLE_TEST
    text: str = ""  # the label or the regular expression

    def covers(self, label: str) -> bool:
        if self.kind is ScopeKind.LABEL:
            return label.strip() == self.text.strip()  # blanks around a sampler's name cannot be seen
        try:
            return _searcher(self.text)(label) is not None
        except TimeoutError:
            fault = f"{quoted(str(self))} takes more than {LONGEST_MATCH_S} s on the label {quoted(label)}."
            raise InputError(f"{fault} Write the expression without a repeat inside a repeat.") from None

    def __str__(self) -> str:
        is_pattern = self.kind in (ScopeKind.MATCHING, ScopeKind.EACH)
        return f"{self.kind.value}({self.text})" if is_pattern else self.text


class Comparison(Enum):
    """What the rule's figure is set against before it meets the limit."""

    NONE = ""
    GROWTH = "growth"  # the window before, in percent
    CHANGE = "change"  # the baseline run, in percent


@dataclass(frozen=True)
class Rule:
    """A bad condition. With no window and no hold it is judged once, on the whole run."""

    text: str
    metric: Metric
    aggregate: str
    operator: str
    limit: float
    percentile: float = 0.0
    scope: Scope = Scope()
    comparison: Comparison = Comparison.NONE
    window_s: int = 0
    so_far: bool = False
    hold_s: int = 0
    warm_up_s: int = 0
    min_samples: int = 1
    action: Action = Action.FAIL
    origin: Place = field(default=Place("rule"), compare=False)
    element: int = 0  # the plan element whose JMeter scope it judges; 0 is the whole test
    is_built_in: bool = False  # Azure's auto stop, for which overdue requests are errors

    @property
    def skipped_flags(self) -> int:
        """Of the samples in its scope that it does not count."""
        return TRANSACTION if self.scope.kind is ScopeKind.WHOLE_TEST else UNMEASURED

    @property
    def counts_lone_failures(self) -> bool:
        """Of transactions that failed while none of their requests did."""
        return bool(self.skipped_flags & TRANSACTION) and self.metric.column == "errors"

    @property
    def first_window_s(self) -> int:
        """How much of a window must have passed before it is judged."""
        return self.window_s

    @property
    def remark(self) -> str:
        """What a list of the rules in force says beside it."""
        return str(self.origin)

    def announcement(self, observed: float, before: float, after: float) -> str:
        """The sentence for the log when it stops a test."""
        return f"Rule {quoted(self.text)} fired"

    @property
    def over_time(self) -> bool:
        return bool(self.window_s or self.so_far or self.hold_s)

    @property
    def below(self) -> bool:
        return self.operator.startswith("<")

    @property
    def counts(self) -> bool:
        """Counts and rates read 0 in silence, where times and percentages have no value."""
        return self.aggregate == "count" or self.metric.per_second

    @property
    def figure_unit(self) -> str:
        return "%" if self.aggregate == "percentage" else self.metric.unit

    @property
    def unit(self) -> str:
        return self.figure_unit if self.comparison is Comparison.NONE else "%"

    @property
    def figure(self) -> str:
        """What is measured, such as `p95(latency)`."""
        aggregate = f"p{self.percentile:g}" if self.aggregate == PERCENTILE else self.aggregate
        return f"{aggregate}({self.metric.name})"

    @property
    def measure(self) -> Measure:
        is_relative = self.comparison is not Comparison.NONE
        return Measure(self.metric.name, self.metric.column, self.aggregate, self.percentile, is_relative)


@dataclass(frozen=True)
class UnanswerableRule:
    """A criterion that is well formed, but that samples cannot answer, such as a server metric."""

    text: str
    reason: str
    action: Action = Action.FAIL

    @property
    def remark(self) -> str:
        return f"cannot be judged: {self.reason}"
