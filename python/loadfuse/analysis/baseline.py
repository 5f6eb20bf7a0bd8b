"""Finds a rule's figure in an earlier result."""

from loadfuse.model.dimensions import OF_TRANSACTION
from loadfuse.model.result import Figures, Result
from loadfuse.rules.model import Rule, ScopeKind

# What every result holds for the whole test and for each label
_FIGURES = {
    "count(requests)": "count",
    "count(error)": "errors",
    "percentage(error)": "error_pct",
    "avg(requests_per_sec)": "requests_per_sec",
    "avg(response_time_ms)": "mean_ms",
    **{f"{name}(response_time_ms)": f"{name}_ms" for name in ("min", "max", "p50", "p90", "p95", "p99")},
}


def measurement_name(rule: Rule) -> str:
    scope = f"{rule.scope}: " if rule.scope.text else ""
    warm_up = f" after {rule.warm_up_s}s" if rule.warm_up_s else ""
    return scope + rule.figure + warm_up + (f" in scope {rule.element}" if rule.element else "")


def measurement_key(kind: ScopeKind, label: str) -> str:
    """A rule with one figure has it under the empty name."""
    return label if kind is ScopeKind.EACH or label.endswith(OF_TRANSACTION) else ""


def baseline_values(rule: Rule, baseline: Result) -> dict[str, float] | None:
    """By `measurement_key`. None if the baseline cannot tell."""
    if (measured := baseline.measurements.get(measurement_name(rule))) is not None:
        return measured
    kind = rule.scope.kind
    if rule.figure not in _FIGURES or rule.warm_up_s or rule.element or kind is ScopeKind.MATCHING:
        return None
    chosen: dict[str, Figures] = {"": baseline.total}
    if kind is not ScopeKind.WHOLE_TEST:
        covered = [
            label for label in baseline.labels if rule.scope.covers(label.removesuffix(OF_TRANSACTION))
        ]
        chosen = {measurement_key(kind, label): baseline.labels[label] for label in covered}
    name = _FIGURES[rule.figure]
    values = {label: getattr(each, name) for label, each in chosen.items() if each.count >= rule.min_samples}
    return {label: value for label, value in values.items() if value is not None}
