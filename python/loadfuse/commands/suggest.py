"""The `suggest` job: a config of rules with headroom, from one pass over a healthy run.

Every limit lies beyond the evaluator's own reading of that run, which is why the run passes.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from loadfuse.analysis.choice import Analyses
from loadfuse.errors import InputError
from loadfuse.evaluation.criteria import Criteria
from loadfuse.model.dimensions import OF_TRANSACTION
from loadfuse.model.result import Figures, Outcome, Result, Verdict
from loadfuse.results.options import LIKELY_LAST, USUAL_OPTIONS, ReadOptions
from loadfuse.results.replay import replay
from loadfuse.rules.azure import error_stop
from loadfuse.rules.quantities import digits
from loadfuse.rules.syntax import parse_rule
from loadfuse.wording import amount, clock_time, counted, printable

MOST_LABELS_WITH_RULES = 20
ENOUGH_SAMPLES = 100
LONGEST_LABEL = 300
SAMPLES_FOR_AN_ERROR_STOP = 50
UNHEALTHY_ERROR_PCT = 5

TIME_HEADROOM = 1.5
LEAST_HEADROOM_MS = 10  # less is lost in the jitter of a network or a clock
ERROR_HEADROOM = 2
LEAST_ERROR_FAIL_PCT = 1
LEAST_ERROR_STOP_PCT = 20
THROUGHPUT_SHARE = 0.7
BUSY_WINDOW_REQUESTS = 20  # with fewer, a silent window may be chance

_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)


@dataclass(frozen=True)
class _Pace:
    """Writes the stop rules, with timings that suit runs of at least `from_s`."""

    from_s: int
    warm_up_s: int
    window_s: int
    time_window_s: int  # shorter than the hold, so that a single pause has left it before the rule fires

    def slowness(self, limit_ms: float) -> str:
        timing = f"over {self.time_window_s}s for {self.window_s}s"
        return self._stop(f"avg(response_time_ms) > {digits(limit_ms)}ms {timing}")

    def errors(self, limit_pct: float) -> str:
        timing = f"over {self.window_s}s with {SAMPLES_FOR_AN_ERROR_STOP} samples"
        return self._stop(f"percentage(error) > {digits(limit_pct)}% {timing}")

    def silence(self, least: int) -> str:
        return self._stop(f"count(requests) < {least} over {self.window_s}s")

    @property
    def probes(self) -> list[str]:
        """The same rules with limits that nothing breaches, so that each reports its worst window."""
        return [self.slowness(1e14), self.errors(100), self.silence(0)]

    def _stop(self, condition: str) -> str:
        return f"{condition} after {self.warm_up_s}s, stop" if self.warm_up_s else f"{condition}, stop"


_PACES = (
    _Pace(from_s=300, warm_up_s=60, window_s=30, time_window_s=20),
    _Pace(from_s=60, warm_up_s=20, window_s=15, time_window_s=10),
    _Pace(from_s=0, warm_up_s=0, window_s=10, time_window_s=5),
)

_Suggestion = tuple[str, str]  # a rule, and what the run showed


def suggest_config(results: Sequence[str | Path], reading: ReadOptions = USUAL_OPTIONS) -> str:
    # The run's length is known only afterwards, so every pace is probed.
    probes = [error_stop(), *(parse_rule(probe) for pace in _PACES for probe in pace.probes)]
    run = replay(
        results, Criteria(probes, Analyses(detector=None)), replace(reading, run=reading.run or LIKELY_LAST)
    )
    duration_ms = (run.end_ms or 0) - (run.start_ms or 0)
    pace = next(pace for pace in _PACES if max(duration_ms, 0) >= pace.from_s * 1000)
    readings = {verdict.text: verdict.observed for verdict in run.rules}
    worst_ms, worst_error_pct, fewest_requests = (readings[probe] for probe in pace.probes)
    stops = list(_stop_rules(pace, run.total, worst_ms, worst_error_pct, fewest_requests))
    sections = {
        "Stop a test that has gone bad.": stops,
        "Fail the build on the whole test.": [*_fail_rules(run.total), *_throughput_rule(run.total)],
    }
    scopes = _busiest_scopes(run)
    title = f"Fail the build on a single label ({len(scopes)} of {len(run.labels):,}, the busiest first)."
    rules_of = {scope: _fail_rules(figures) for scope, figures in scopes.items()}
    sections[title] = [(f"{scope}: {rule}", seen) for scope in scopes for rule, seen in rules_of[scope]]
    if not any(sections.values()):
        raise InputError("These results hold too few requests for any rule. Give those of a longer run.")
    lines = [
        f"# Suggested by loadfuse from {counted(run.total.count, 'request')} in {clock_time(duration_ms)}.",
        "# A rule states the bad condition. Its limit is that run's figure plus headroom, and suits the same",
        "# plan under the same load. Where you have a target of your own, write that instead.",
        *(f"# {printable(remark)}" for remark in _remarks(run, pace, worst_error_pct)),
        *_yaml_rules(sections),
        *_yaml_auto_stop(run.rules[0]),
    ]
    return "\n".join(lines) + "\n"


def _remarks(run: Result, pace: _Pace, worst_error_pct: float | None) -> Iterator[str]:
    total, unhealthy = run.total, "WARNING: this run does not look healthy"
    if total.error_pct and total.error_pct > UNHEALTHY_ERROR_PCT:
        yield f"{unhealthy}: {amount(total.error_pct, '%')} of requests failed, and these rules allow that."
    elif worst_error_pct and worst_error_pct > LEAST_ERROR_STOP_PCT:
        burst = f"{amount(worst_error_pct, '%')} errors over {pace.window_s} s"
        yield f"{unhealthy}: it had {burst}, and these rules allow that."
    if total.errors is None:
        yield "WARNING: the results have no success column, so no rule here watches errors."
    if total.count < ENOUGH_SAMPLES or not pace.warm_up_s:
        yield "WARNING: this run is too small for good limits. Suggest again from one of 5 minutes or more."
    yield from (f"Note: {note}" for note in run.notes)


def _stop_rules(
    pace: _Pace, total: Figures, worst_ms: float | None, worst_pct: float | None, fewest: float | None
) -> Iterator[_Suggestion]:
    """Where a probe found no window to read, its rule cannot fire either, and the whole run stands in."""

    def reading(worst: float | None, whole: float, unit: str) -> tuple[float, str]:
        if worst is None:
            return whole, f"was {amount(whole, unit)} over the whole run"
        return worst, f"was {amount(worst, unit)} at worst"

    if total.mean_ms is not None:
        slowest_ms, seen = reading(worst_ms, total.mean_ms, "ms")
        yield pace.slowness(_time_limit(slowest_ms, total.count)), seen
    if total.error_pct is not None:
        error_pct, seen = reading(worst_pct, total.error_pct, "%")
        if (limit := _rounded_up(max(LEAST_ERROR_STOP_PCT, ERROR_HEADROOM * error_pct))) < 100:
            yield pace.errors(limit), seen
    if fewest and fewest >= BUSY_WINDOW_REQUESTS:
        yield pace.silence(1), f"was {amount(fewest)} at worst"


def _fail_rules(figures: Figures) -> Iterator[_Suggestion]:
    def time_rule(aggregate: str, seen_ms: float, least_ms: float = 0) -> _Suggestion:
        limit = _time_limit(seen_ms, figures.count, least_ms)
        return f"{aggregate}(response_time_ms) > {digits(limit)}ms", f"was {amount(seen_ms, 'ms')}"

    if figures.p50_ms is not None and figures.p95_ms is not None:
        yield time_rule("p50", figures.p50_ms)
        # Where about one request in twenty takes a slow path, p95 jumps between runs, towards p99.
        yield time_rule("p95", figures.p95_ms, figures.p99_ms or 0)
    elif figures.mean_ms is not None:  # rows that sum several samples have no percentiles
        yield time_rule("avg", figures.mean_ms)
    if figures.errors is not None and figures.error_pct is not None:
        # Few errors vary by more than any factor: this allows for a Poisson count's spread.
        chance_pct = 100 * (3 * math.sqrt(figures.errors) + 6) / max(figures.count, ENOUGH_SAMPLES)
        limit = _rounded_up(max(LEAST_ERROR_FAIL_PCT, ERROR_HEADROOM * figures.error_pct + chance_pct))
        if limit < 100:
            yield f"percentage(error) > {digits(limit)}%", f"was {amount(figures.error_pct, '%')}"


def _throughput_rule(total: Figures) -> Iterator[_Suggestion]:
    if total.requests_per_sec and total.count >= ENOUGH_SAMPLES:
        least = THROUGHPUT_SHARE * total.requests_per_sec
        limit = max(number for number in _round_numbers(least) if number <= least)
        yield f"avg(requests_per_sec) < {digits(limit)}", f"was {amount(total.requests_per_sec, '/s')}"


def _time_limit(seen_ms: float, samples: int, least_ms: float = 0) -> float:
    factor = TIME_HEADROOM + 3 / math.sqrt(samples)  # few samples make an uncertain figure
    return _rounded_up(max(factor * seen_ms, seen_ms + LEAST_HEADROOM_MS, least_ms))


def _rounded_up(value: float) -> float:
    return min(number for number in _round_numbers(value) if number >= value)


def _round_numbers(near: float) -> list[float]:
    exponent = math.floor(math.log10(near))
    return [float(f"{number}e{power}") for power in (exponent - 1, exponent) for number in _ROUND_NUMBERS]


def _busiest_scopes(run: Result) -> dict[str, Figures]:
    labels = run.labels
    if len(labels) == 1 and run.total.count:  # a lone label is the whole test
        return {}
    spellings = Counter(label.strip() for label in labels)
    busy = [label for label, figures in labels.items() if figures.count >= ENOUGH_SAMPLES]
    chosen = [label for label in busy if 0 < len(label) <= LONGEST_LABEL and label not in run.pooled_labels]
    # A rule on a name that a transaction and a sampler share would hold both to one limit.
    chosen = [it for it in chosen if it.removesuffix(OF_TRANSACTION) + OF_TRANSACTION not in labels]
    chosen.sort(key=lambda label: -labels[label].count)
    return {
        _scope(label, has_twin=bool(run.pooled_labels) or spellings[label.strip()] > 1): labels[label]
        for label in chosen[:MOST_LABELS_WITH_RULES]
    }


def _scope(label: str, *, has_twin: bool) -> str:
    """A plain label in a rule also covers its twins, which differ only in the blanks around them."""
    if has_twin:
        return rf"matching(^{re.escape(label)}\Z)"
    return label if re.fullmatch(r"[\w/][\w/ .-]*", label) else f'"{label}"'


def _yaml_rules(sections: Mapping[str, Sequence[_Suggestion]]) -> Iterator[str]:
    yield "rules:"
    for title, suggestions in sections.items():
        items = [(_yaml_item(rule), seen) for rule, seen in suggestions]
        if items:
            width = min(76, max(len(item) for item, _ in items))
            yield from ("", f"  # {title}", *(f"  {item:<{width}}  # {seen}" for item, seen in items))


def _yaml_item(text: str) -> str:
    is_plain = text.isprintable()
    style = None if is_plain else '"'  # double quotes spell out line breaks and control characters
    return yaml.safe_dump([text], default_style=style, allow_unicode=is_plain, width=math.inf).rstrip("\n")


def _yaml_auto_stop(auto_stop: Verdict) -> Iterator[str]:
    yield ""
    if auto_stop.outcome is Outcome.BREACHED:
        yield f"# WARNING: the built-in stop is off, as it would have ended this run: {auto_stop.evidence}."
        yield "autoStop: disable"
    else:
        yield f'# Also in force, unless you add "autoStop: disable": {auto_stop.text}'
