"""What the evaluator tells while a run goes on."""

from dataclasses import dataclass

from loadfuse.model.result import Anomaly, Stop
from loadfuse.model.timeline import Timeline


@dataclass(frozen=True)
class Finding:
    """Something that an analysis has just found. Rules count these under the name `metric`."""

    metric: str
    row: int  # of the timeline
    at_ms: int
    detail: object = None


@dataclass(frozen=True)
class StopFired:
    stop: Stop
    announcement: str


Event = Finding | StopFired


@dataclass(frozen=True)
class Gauge:
    """How close a rule is to firing."""

    rule: str
    state: str
    alarm: float = 0  # 1 has fired


@dataclass(frozen=True)
class Progress:
    """A running test at a glance."""

    elapsed_ms: int
    latest: Timeline
    gauges: list[Gauge]  # the most alarming first
    anomalies: list[Anomaly]  # that are still open
