"""A series, an analysis and a sink that the product does not know, each one class."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pytest

from loadfuse.analysis.analysis import Analysis
from loadfuse.analysis.choice import Analyses
from loadfuse.evaluation.criteria import Criteria
from loadfuse.live.session import Session
from loadfuse.model.events import Finding
from loadfuse.reports import console, html
from loadfuse.reports.sink import Sink
from loadfuse.rules.model import Feed, Metric, own_metric
from loadfuse.rules.syntax import parse_rule
from loadfuse.series.series import Series
from tests.support.recordings import stored
from tests.support.samples import T0_MS, T0_S, FedEvaluator, batch_of, fired_s, steady


class PoolUse(Series):
    """40 %, with a gap every tenth second, until the pool fills."""

    metric = own_metric("db_pool", "%")
    title = "Pool in use"
    is_watched = True

    def __init__(self, full_from_s):
        self._full_from_s = full_from_s

    def values(self, timeline):
        seconds = timeline.first_s - T0_S + np.arange(timeline.seconds)
        return np.where(seconds % 10 == 9, np.nan, np.where(seconds >= self._full_from_s, 100, 40))


def judged_by(criteria):
    evaluator = FedEvaluator(criteria)
    evaluator.begin(T0_MS)
    evaluator.add(batch_of(evaluator, steady(0, 200)))
    return evaluator.end(), evaluator.snapshot()


def with_pool(full_from_s):
    rules = [
        parse_rule(text, own=[PoolUse.metric]) for text in ("avg(db_pool) > 90% for 5s", "min(db_pool) < 40")
    ]
    return judged_by(Criteria(rules, Analyses(charts=True), [PoolUse(full_from_s)]))[1]


def test_a_series_reaches_rules_the_detector_and_the_charts():
    result = with_pool(full_from_s=120)
    assert ([rule.outcome for rule in result.rules], fired_s(result)) == (["breached", "passed"], 125)
    assert result.headline == "FAILED: avg(db_pool) was 100 %, above 90 % for 5 s"
    (anomaly,) = result.anomalies
    assert 120 <= anomaly.start_ms / 1000 - T0_S <= 126
    assert anomaly.expected == pytest.approx(40, rel=0.01)
    assert "db_pool of the whole test was 100 %, normally 40" in console.render(result)

    data = json.loads(re.search(r'id="data">(.*?)</script>', html.render(result))[1])
    ((chart, heading),) = data["series"].items()
    assert (heading, data["rules"][0]["chart"], data["rules"][0]["limit"]) == (
        ["Pool in use", "%"],
        chart,
        90,
    )
    place = data["anomalies"][0]["series"]
    assert data["metrics"][place] == ["db_pool", "%"]
    assert data["views"][0]["dots"][place]
    assert set(np.nan_to_num(result.charts.trace(0).lines[chart], nan=-1)) == {40, 100, -1}


def test_a_healthy_series_breaks_no_rule_and_is_no_anomaly():
    result = with_pool(full_from_s=999)
    assert (result.status, result.anomalies) == ("passed", [])


class Milestones(Analysis):
    """Finds each thousandth request."""

    def __init__(self):
        self._requests = 0

    def add(self, timeline):
        totals = self._requests + np.append(0, timeline.count[0].cumsum())
        self._requests = totals[-1]
        seconds = timeline.first_s + np.flatnonzero(np.diff(totals // 1000))
        return [Finding("milestones", 0, 1000 * (second + 1)) for second in seconds.tolist()]

    def section(self):
        return {"incidents": [self._requests]}


@dataclass(frozen=True)
class OnlyMilestones(Analyses):
    def start(self, labels, series, missing):
        yield Milestones()


@pytest.mark.parametrize(("limit", "second"), [(0, 100), (1, 200), (2, None)])
def test_an_analysis_fills_its_section_and_rules_count_its_findings(limit, second):
    metric = Metric("milestones", "milestones", "", ("count",), Feed.FINDINGS)
    rule = parse_rule(f"count(milestones) > {limit} so far", own=[metric])
    events, result = judged_by(Criteria([rule], OnlyMilestones()))
    assert [event.at_ms - T0_MS for event in events] == [100_000, 200_000]
    assert (result.incidents, fired_s(result)) == ([2000], second)


class Diary(Sink):
    def __init__(self):
        self.heard = []

    def on_start(self, test, output):
        self.heard.append(("start", test.snapshot().status))

    def on_stop(self, test, output):
        self.heard.append(("stop", test.snapshot().status))

    def on_end(self, result, output):
        self.heard.append(("end", result.status))
        output.tell("noted")


@pytest.mark.parametrize(
    ("recording", "heard"),
    [
        ("errors", [("start", "incomplete"), ("stop", "stopped"), ("end", "stopped")]),
        ("healthy", [("start", "incomplete"), ("end", "passed")]),
    ],
)
def test_a_sink_hears_of_the_start_the_stop_and_the_end(recording, heard):
    session = Session(sinks=[diary := Diary()])
    replies = [session.exchange(json.dumps(message), records) for message, records in stored(recording)[1]]
    assert (diary.heard, json.loads(replies[-1])["print"][-1]) == (heard, "noted")
