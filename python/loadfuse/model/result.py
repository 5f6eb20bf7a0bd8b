"""What a judgement found. Field names are the keys of the result JSON, but for those with `compare=False`."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum

from loadfuse.model.charts import Charts
from loadfuse.wording import clock_time, counted, printable


class Action(str, Enum):
    STOP = "stop"
    FAIL = "fail"
    WARN = "warn"


class ExitCode(IntEnum):
    PASSED = 0
    JMETER_FAILED = 1
    BAD_INPUT = 2
    FAILED = 3
    STOPPED = 4
    INCOMPLETE = 5


class Status(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    STOPPED = "stopped"
    INCOMPLETE = "incomplete"


class Outcome(str, Enum):
    PASSED = "passed"
    BREACHED = "breached"
    NO_DATA = "no_data"
    NOT_JUDGED = "not_judged"


@dataclass(frozen=True)
class Figures:
    """Whole-run figures of a label, an engine or the whole test. None where the samples cannot tell."""

    count: int = 0
    errors: int | None = 0
    mean_ms: float | None = None
    min_ms: float | None = None
    max_ms: float | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    requests_per_sec: float | None = None

    @property
    def error_pct(self) -> float | None:
        return None if self.errors is None or not self.count else 100 * self.errors / self.count


@dataclass(frozen=True)
class Measure:
    """The parts of a rule's figure."""

    metric: str = ""
    column: str = ""  # of the samples, or the line of a series
    aggregate: str = ""
    percentile: float = 0
    is_relative: bool = False  # to an earlier window or run


@dataclass(frozen=True)
class Verdict:
    """How one rule came out."""

    text: str
    outcome: Outcome
    observed: float | None = None
    evidence: str = ""  # a clause with the observed value and the limit, or why there is no value
    action: Action = Action.FAIL
    figure: str = ""  # what the rule measures, such as `p95(response_time_ms)`
    operator: str = ""
    limit: float | None = None
    unit: str = ""
    label: str | None = None  # the rule's own, or under `each(...)` the one that came out worst
    at_ms: int | None = None  # the end of the second that first breached a rule judged over time
    breaches: list[tuple[int, int]] = field(default_factory=list)  # spans in epoch ms
    measure: Measure = field(default=Measure(), compare=False)
    is_gap: bool = field(default=False, compare=False)  # it had to be judged for the run to pass, and was not

    @property
    def fails(self) -> bool:
        """A stop rule is breached without a time if the run was too short for its window."""
        if self.action is Action.STOP:
            return self.outcome is Outcome.BREACHED and self.at_ms is None
        return self.action is Action.FAIL and self.outcome in (Outcome.BREACHED, Outcome.NO_DATA)


@dataclass(frozen=True)
class Stop:
    rule: str
    at_ms: int
    observed: float
    evidence: str = ""


@dataclass(frozen=True)
class Anomaly:
    label: str | None  # None is the whole test
    metric: str  # one of ANOMALY_METRICS, or a series
    start_ms: int
    notified_ms: int
    end_ms: int
    rank: float
    observed: float = 0.0  # typical value while it lasted: ms, %, requests/s or bytes
    expected: float = 0.0
    ongoing: bool = False
    unit: str = field(default="", compare=False)  # of a series


@dataclass(frozen=True)
class Incident:
    """Anomalies that overlap in time, and so probably share a cause."""

    start_ms: int
    end_ms: int
    anomalies: list[int]  # places in `Result.anomalies`, the series that moved first named first


@dataclass(frozen=True)
class ErrorCount:
    label: str
    code: str
    count: int


@dataclass(frozen=True)
class Baseline:
    """The earlier run that this one is compared with."""

    name: str
    total: Figures
    labels: dict[str, Figures]


@dataclass(frozen=True)
class Result:
    """The verdict on one run, with its evidence. Every string may hold users' text, unescaped."""

    status: Status
    stop: Stop | None = None
    rules: list[Verdict] = field(default_factory=list)
    total: Figures = Figures()
    labels: dict[str, Figures] = field(default_factory=dict)
    anomalies: list[Anomaly] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    engines: dict[str, Figures] = field(default_factory=dict)  # empty with a single engine
    top_errors: list[ErrorCount] = field(default_factory=list)
    start_ms: int | None = None
    end_ms: int | None = None
    live: bool = False  # False for saved results, where a stop is one that would have happened
    running: bool = False  # a snapshot of a test that is still going on
    samples_after_stop: int = 0
    problems: list[str] = field(default_factory=list)  # why the run has no full verdict
    notes: list[str] = field(default_factory=list)
    baseline: Baseline | None = None
    measurements: dict[str, dict[str, float]] = field(default_factory=dict)  # for later `change(...)` rules
    charts: Charts | None = field(default=None, repr=False, compare=False)
    pooled_labels: list[str] = field(default_factory=list, compare=False)  # which each stand for many

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode[self.status.name]

    @property
    def failures(self) -> list[Verdict]:
        return [rule for rule in self.rules if rule.fails]

    def time_into_run(self, epoch_ms: int) -> str:
        return clock_time(epoch_ms - (epoch_ms if self.start_ms is None else self.start_ms))

    @property
    def headline(self) -> str:
        """The verdict and its evidence in one line."""
        return ": ".join(self.headline_parts)

    @property
    def headline_parts(self) -> tuple[str, str]:
        if self.stop:
            word = "STOPPED" if self.live else "WOULD HAVE STOPPED"
            return f"{word} at {self.time_into_run(self.stop.at_ms)}", self.stop.evidence
        if self.running:
            return "RUNNING", f"{counted(self.total.count, 'request')} so far"
        if self.status is Status.FAILED:
            first, *others = self.failures
            return "FAILED", first.evidence + (f"; and {len(others)} more" if others else "")
        if self.status is Status.INCOMPLETE:
            return "INCOMPLETE", "; ".join(self.problems)
        held = sum(rule.outcome is Outcome.PASSED for rule in self.rules)
        rules = f"{held} of {counted(len(self.rules), 'rule')} held" if self.rules else "no rule was given"
        if self.rules and not any(rule.outcome in (Outcome.PASSED, Outcome.BREACHED) for rule in self.rules):
            rules = "no rule was breached, but none could be judged"
        return "PASSED", f"{rules} ({counted(self.total.count, 'request')})"

    def assert_passed(self) -> None:
        """Raises an AssertionError that shows the evidence, unless the run passed."""
        __tracebackhide__ = True
        if self.status is not Status.PASSED:
            others = [rule for rule in self.rules if rule.outcome is not Outcome.PASSED]
            details = [f"  {rule.outcome.value}: {rule.text}: {rule.evidence}" for rule in others]
            raise AssertionError("\n".join(map(printable, [self.headline, *details])))
