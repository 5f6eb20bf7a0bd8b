"""What a run is judged by."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from loadfuse.analysis.choice import Analyses
from loadfuse.model.dimensions import Contexts
from loadfuse.model.result import Result
from loadfuse.rules.model import Rule, ScopeKind, UnanswerableRule, code_matches
from loadfuse.series.series import Series
from loadfuse.series.threads import THREAD_SERIES

HANG_TIMEOUT_S = 60


@dataclass(frozen=True)
class Criteria:
    rules: Sequence[Rule | UnanswerableRule] = ()
    analyses: Analyses = Analyses()  # noqa: RUF009 - frozen
    series: Sequence[Series] = THREAD_SERIES
    baseline: Result | None = None
    baseline_name: str = ""
    allow_unjudged: bool = False
    notes: Sequence[str] = ()
    hang_timeout_s: int = HANG_TIMEOUT_S

    @property
    def answerable(self) -> list[Rule]:
        return [rule for rule in self.rules if isinstance(rule, Rule)]

    def contexts(self) -> Contexts:
        """An empty table, which will pool only names that these rules cannot tell apart."""
        scopes = list({rule.scope for rule in self.answerable if rule.scope.kind is not ScopeKind.WHOLE_TEST})
        codes = list({rule.metric.codes for rule in self.answerable if rule.metric.codes})

        def label_traits(label: str) -> Hashable:
            covering = tuple(scope for scope in scopes if scope.covers(label))
            return None if any(scope.kind is ScopeKind.LABEL for scope in covering) else covering

        return Contexts(label=label_traits, code=lambda code: tuple(code_matches(code, one) for one in codes))
