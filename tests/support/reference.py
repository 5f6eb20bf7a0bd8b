"""The meaning of rules, spelt out sample by sample. Slow, and shares no code with the evaluator."""

import math
import operator
import re
import statistics
from collections import Counter
from fractions import Fraction

OPERATORS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def percentile(values, p):
    values = sorted(values)
    place = min(max(p * (len(values) + 1) / 100, 1), len(values))
    lower = values[int(place) - 1]
    return lower + (place - int(place)) * (values[min(int(place), len(values) - 1)] - lower)


def percentile_of_equal_seconds(samples, p):
    sizes = Counter(sample.end_ms // 1000 for sample in samples)
    reached = 0
    for sample in sorted(samples, key=lambda sample: sample.elapsed):
        reached += Fraction(1, sizes[sample.end_ms // 1000])
        if reached >= Fraction(str(p)) / 100 * len(sizes):
            return sample.elapsed
    raise AssertionError


def figure(rule, samples, seconds):
    name = rule.metric.name
    if name in ("requests", "requests_per_sec"):
        return len(samples) / (seconds if name == "requests_per_sec" else 1)
    if rule.aggregate in ("count", "percentage"):
        counts = {
            "error": lambda sample: sample.failed,
            "error except 429": lambda sample: sample.failed and sample.code != "429",
            "5xx": lambda sample: sample.code.startswith("5"),
        }[name]
        count = sum(map(counts, samples))
        if rule.aggregate == "count":
            return count
        return 100 * count / len(samples) if len(samples) >= rule.min_samples else None
    if len(samples) < rule.min_samples:
        return None
    if getattr(rule, "equal_seconds", False):
        return percentile_of_equal_seconds(samples, rule.percentile)
    values = [sample.elapsed // 2 if name == "latency" else sample.elapsed for sample in samples]
    return {
        "avg": lambda values: sum(values) / len(values),
        "min": min,
        "max": max,
        "stdev": statistics.pstdev,
        "percentile": lambda values: percentile(values, rule.percentile),
    }[rule.aggregate](values)


def groups(rule, samples):
    kind, text = rule.scope.kind.value, rule.scope.text
    if kind == "each":
        return [
            [s for s in samples if s.label == label]
            for label in {s.label for s in samples}
            if re.search(text, label)
        ]
    return [[s for s in samples if (s.label == text if kind == "label" else re.search(text, s.label))]]


def first_breach(rule, samples, start_ms):
    """(the second's end in s, the figure), or None. The number of threads must be constant."""
    low_count = rule.below and rule.counts
    first = math.ceil(start_ms / 1000) + rule.warm_up_s if rule.warm_up_s or low_count else start_ms // 1000
    seconds_seen = [sample.end_ms // 1000 for sample in samples]
    paused_on_stop = rule.below and rule.action.value == "stop"
    until = max(seconds_seen) + (0 if low_count or paused_on_stop else 1)
    # No thread count is known before the first sample.
    earliest_window = min(seconds_seen) if paused_on_stop else first
    found = [
        breach
        for group in groups(rule, samples)
        if (breach := _first_breach(rule, group, first, until, earliest_window))
    ]
    return min(found, key=lambda breach: (breach[0], breach[1] if rule.below else -breach[1]), default=None)


def _first_breach(rule, samples, first, until, earliest_window):
    def between(start, end):
        return [sample for sample in samples if max(start, first) <= sample.end_ms // 1000 < end]

    def is_bad(value):
        return value is not None and OPERATORS[rule.operator](value, rule.limit)

    length, kind = rule.window_s or 1, rule.scope.kind.value
    label_began = -math.inf
    if rule.counts and kind != "whole test" and (kind == "each" or rule.metric.name != "requests"):
        label_began = min((sample.end_ms // 1000 for sample in samples), default=math.inf)

    if rule.comparison.value == "growth":
        before = None
        for start in range(first, until - length + 1, length):
            usable = start >= earliest_window and start >= label_began
            now = figure(rule, between(start, start + length), length) if usable else None
            if before and now is not None and is_bad(growth := 100 * (now - before) / before):
                return start + length, growth
            before = now
        return None

    streak_start = None
    for second in range(first, until):
        start = first if rule.so_far else second - length + 1
        if max(first, second - length + 1) < earliest_window:
            streak_start = None
            continue
        is_partial = start < first and not getattr(rule, "partial_window", False)
        too_early = is_partial or second < label_began + length * rule.below
        if too_early or (rule.hold_s and not rule.counts and not between(second, second + 1)):
            continue
        value = figure(rule, between(start, second + 1), second + 1 - start)
        if is_bad(value):
            streak_start = second if streak_start is None else streak_start
            if second + 1 - streak_start >= rule.hold_s:
                return second + 1, value
        elif value is not None:
            streak_start = None
    return None
