"""Rule text.

[SCOPE: ] FIGURE OP NUMBER[unit] [over D | so far] [for D] [after D] [with N samples] [, ACTION]
FIGURE = AGGREGATE(METRIC) | growth(AGGREGATE(METRIC)) | change(AGGREGATE(METRIC))
"""

import re
from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches

from loadfuse.errors import InputError, Place
from loadfuse.model.result import Action
from loadfuse.rules.model import METRICS, PERCENTILE, SHARE, Comparison, Feed, Metric, Rule, Scope, ScopeKind
from loadfuse.rules.quantities import DURATION, NUMBER, duration_s, number
from loadfuse.wording import quoted

LONGEST_RULE = 12_000
MIN_SAMPLES_SO_FAR = 20
MIN_SAMPLES_IN_WINDOW = 2

CRITERION = re.compile(r"\w ?\([^()]*\)[ )]*[<>]=? ?[-+.\d]")  # enough to know one in other text
_CONDITION = re.compile(
    r"(?:(?P<comparison>growth|change) ?\( ?)?"
    r"(?P<aggregate>[\w.]+) ?\((?P<metric>[^()]*)\)(?(comparison) ?\))"
    rf" ?(?P<operator>[<>]=?) ?(?P<sign>[-+]?)(?P<limit>{NUMBER})"
    r" ?(?P<unit>(?:%|[a-z]*/s\b|(?!(?:over|so|for|after|with)\b)[a-z]+\b)?)"
    r"(?P<clauses>.*?)(?:, ?(?P<action>[a-z]*))?"
)
_CLAUSE = re.compile(
    rf" ?(?:(?P<keyword>over|for|after) (?P<duration>{DURATION})"
    r"|(?P<so_far>so far)|with (?:at least )?(?P<samples>\d{1,12}) samples?) ?"
)
_CODE = r"[1-9][\dx]{2}|non_http"
_ALIASES = {"responsetime": "responsetimems", "latencyms": "latency", "errors": "error"}
_AGGREGATE_ALIASES = {"average": "avg", "mean": "avg", "median": "p50"}
_ACTIONS = {action.value: action for action in Action} | {"continue": Action.FAIL}
_UNITS: dict[str, dict[str, float]] = {
    "ms": {"ms": 1, "s": 1000, "sec": 1000, "m": 60_000, "min": 60_000},
    "%": {"%": 1},
    "/s": {"/s": 1, "rps": 1},
    "B/s": {"b/s": 1, "kb/s": 1024, "mb/s": 1024**2},
    "": {},
}


class UnknownMetricError(InputError, ValueError):
    """A config that has yet to be read may still define it."""


def parse_rule(text: str, place: Place = Rule.origin, own: Collection[Metric] = ()) -> Rule:
    """Compiles rule text. `own` are the metrics of the user's series."""
    try:
        return replace(_compile(text.strip(), {metric.name: metric for metric in own}), origin=place)
    except ValueError as problem:
        error = UnknownMetricError if isinstance(problem, UnknownMetricError) else InputError
        raise error(f"{quoted(text.strip())}: {problem}.", place) from None


def _compile(text: str, own: dict[str, Metric]) -> Rule:
    if len(text) > LONGEST_RULE:
        raise ValueError(f"a rule may have at most {LONGEST_RULE:,} characters")
    scope_text, colon, condition = text.rpartition(":")
    match = _CONDITION.fullmatch(" ".join(condition.lower().split()))
    if not match:
        form = "[LABEL: ] AGGREGATE(METRIC), then >, >=, < or <=, then a number"
        raise ValueError(f'expected {form}. Try "avg(latency) > 300"')
    metric = _metric(match["metric"].strip(), own)
    aggregate, percentile = _aggregate(match["aggregate"], metric)
    action = _ACTIONS.get("fail" if match["action"] is None else match["action"])
    if action is None:
        raise ValueError(f"the action {quoted(match['action'])} is not one of stop, fail or warn")
    scope = _scope(scope_text.strip()) if colon else Scope()
    comparison = Comparison(match["comparison"] or "")
    rule = Rule(text, metric, aggregate, match["operator"], 0, percentile, scope, comparison, action=action)
    rule = replace(rule, limit=_limit(match["sign"], match["limit"], match["unit"], rule))
    rule = _with_clauses(rule, match["clauses"].strip())
    _check_sense(rule)
    return rule


def _scope(text: str) -> Scope:
    if pattern := re.fullmatch(r"(matching|each)\s*\((.*)\)", text, re.IGNORECASE | re.DOTALL):
        expression = _unquoted(pattern[2])
        try:
            re.compile(expression)
        except (re.error, RecursionError, OverflowError) as problem:
            raise ValueError(f"{quoted(expression)} is no regular expression: {problem}") from None
        return Scope(ScopeKind(pattern[1].lower()), expression)
    if not text:
        raise ValueError("a label is missing before the colon. Leave the colon out for the whole test")
    if text == _unquoted(text) and CRITERION.search(text):
        raise ValueError("this looks like two rules. Give each by itself, or put the label in quotes")
    return Scope(ScopeKind.LABEL, _unquoted(text))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _metric(text: str, own: dict[str, Metric]) -> Metric:
    name, exempting, exempt = text.partition(" except ")
    known = {metric.replace("_", ""): METRICS[metric] for metric in METRICS}
    squeezed = name.replace("_", "")
    metric = known.get(_ALIASES.get(squeezed, squeezed))
    if exempting:
        if metric is not METRICS["error"]:
            raise ValueError('only error takes "except". Try "percentage(error except 429)"')
        codes = _codes(exempt)
        return replace(metric, name=f"error except {', '.join(codes)}", codes=codes)
    if metric:
        return metric
    if name in own:
        return own[name]
    if re.match(r"\d|non_http", name):
        codes = _codes(name)
        return Metric(", ".join(codes), "code", "", SHARE, codes=codes)
    allowed = [*METRICS, *own]
    hint = "".join(f'. The nearest is "{near}"' for near in get_close_matches(name, allowed, 1))
    choices = f"{', '.join(allowed)} or codes like 5xx"
    raise UnknownMetricError(f"the metric {quoted(name)} is not one of {choices}{hint}")


def _codes(text: str) -> tuple[str, ...]:
    codes = tuple(code for code in re.split(r"[ ,|]+", text) if code)
    if not codes or not all(re.fullmatch(_CODE, code) for code in codes):
        raise ValueError(f"{quoted(text)} is no list of response codes. Write them like 429, 5xx, non_http")
    return codes


def _aggregate(text: str, metric: Metric) -> tuple[str, float]:
    name = _AGGREGATE_ALIASES.get(text, text)
    if PERCENTILE in metric.aggregates and (digits := re.fullmatch(r"p(\d+(?:\.\d+)?)", name)):
        percentile = float(re.sub(r"^99(\d+)$", r"99.\1", digits[1]))  # Azure's p999 is 99.9
        if not 1 <= percentile <= 100:
            raise ValueError(f"{text} is no percentile from 1 up to 100. Try p95 or p99.9")
        return PERCENTILE, percentile
    if name == PERCENTILE or name not in metric.aggregates:
        allowed = ["a percentile such as p95" if each == PERCENTILE else each for each in metric.aggregates]
        example = f"{allowed[0]}({metric.name})"
        raise ValueError(f'{metric.name} supports only {", ".join(allowed)}. Try "{example}"')
    return name, 0


def _limit(sign: str, digits: str, unit: str, rule: Rule) -> float:
    units = _UNITS.get(rule.unit, {rule.unit.lower(): 1})
    if unit and unit not in units:
        allowed = f"takes the unit {' or '.join(units)}" if units else "takes no unit"
        action_hint = ". An action needs a comma before it" if unit in _ACTIONS else ""
        raise ValueError(f"{rule.figure} {allowed}, not {quoted(unit)}{action_hint}")
    is_users_own = rule.metric.feed is Feed.SERIES and rule.metric.name not in METRICS
    if sign == "-" and rule.comparison is Comparison.NONE and not is_users_own:
        raise ValueError(f"{rule.figure} is never negative")
    return round(number(digits) * units.get(unit, 1), 9) * (-1 if sign == "-" else 1)


def _with_clauses(rule: Rule, text: str) -> Rule:
    found: dict[str, int] = {}
    while text:
        clause = _CLAUSE.match(text)
        if not clause:
            raise ValueError(
                f'after the limit, {quoted(text)} is not one of "over 60s", "so far", "for 10s", "after 2m", '
                '"with 50 samples" or ", stop"'
            )
        keyword = clause["keyword"] or clause["so_far"] or "with"
        if keyword in found:
            raise ValueError(f'"{keyword}" may appear only once')
        found[keyword] = duration_s(clause["duration"]) if clause["duration"] else int(clause["samples"] or 1)
        if not found[keyword] and keyword != "after":
            raise ValueError(f'"{keyword}" needs at least 1')
        text = text[clause.end() :]
    if "over" in found and "so far" in found:
        raise ValueError('choose either "over" or "so far"')
    stops_untimed = rule.action is Action.STOP and not found.keys() & {"over", "for"}
    so_far = "so far" in found or stops_untimed
    rule = replace(rule, window_s=found.get("over", 0), so_far=so_far, hold_s=found.get("for", 0))
    if "with" in found and (rule.metric.feed is not Feed.SAMPLES or rule.counts):
        raise ValueError('"with N samples" applies only to times and percentages')
    min_samples = found.get("with", _default_samples(rule))
    return replace(rule, warm_up_s=found.get("after", 0), min_samples=min_samples)


def _default_samples(rule: Rule) -> int:
    if rule.metric.feed is not Feed.SAMPLES or rule.counts or rule.aggregate in ("min", "max"):
        return 1
    return MIN_SAMPLES_SO_FAR if rule.so_far else MIN_SAMPLES_IN_WINDOW if rule.window_s else 1


def _check_sense(rule: Rule) -> None:
    feed, kind = rule.metric.feed, rule.scope.kind
    if rule.comparison is not Comparison.NONE and feed is not Feed.SAMPLES:
        raise ValueError(f"{rule.comparison.value}(...) does not apply to {rule.metric.name}")
    if rule.comparison is Comparison.CHANGE and rule.over_time:
        raise ValueError("change(...) compares whole runs, so it takes no window, hold or stop")
    if rule.comparison is Comparison.GROWTH and (not rule.window_s or rule.hold_s):
        raise ValueError('growth(...) needs a window and takes no hold. Try "over 30s"')
    if rule.action is Action.STOP and rule.below and not (rule.window_s or rule.hold_s):
        raise ValueError('a stop rule with < would fire as the test starts. Add "for 30s" or "over 60s"')
    if rule.aggregate == "percentage" and rule.comparison is Comparison.NONE and rule.limit > 100:
        raise ValueError("a percentage is at most 100")
    if rule.metric.column == "threads" and kind is not ScopeKind.WHOLE_TEST:
        raise ValueError("threads belong to the whole test, so this rule takes no label")
    if feed is Feed.SERIES and kind in (ScopeKind.MATCHING, ScopeKind.EACH):
        raise ValueError("a function sees the whole test or one label, not a pattern")
    if feed is Feed.IN_FLIGHT and rule.below:
        raise ValueError("in_flight_ms takes only > or >=")
