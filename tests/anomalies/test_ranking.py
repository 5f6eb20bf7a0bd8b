"""Ranks and incidents."""

import pytest

from loadfuse.analysis.anomalies import incidents, ranking
from loadfuse.analysis.anomalies.metrics import SERIES
from loadfuse.model.charts import ANOMALY_METRICS
from loadfuse.model.result import Anomaly, Incident
from tests.anomalies.runs import Label, detect, during, of, timeline


def slowdowns(*spells):
    return detect(timeline(700, *(Label(ms=during(700, 100, spell)) for spell in spells)))


@pytest.mark.parametrize(
    "milder", [(300, 400, 200), (300, 330, 500), (500, 600, 500)], ids=["smaller", "shorter", "later"]
)
def test_size_duration_and_earliness_each_raise_the_rank(milder):
    anomalies = slowdowns((300, 400, 500), milder)
    (worse,), (better,) = (of(anomalies, "latency", label) for label in ("label 1", "label 2"))
    assert worse.rank > better.rank + 0.3


def test_only_a_severe_anomaly_gets_the_top_rank():
    assert {each.rank for each in slowdowns((300, 550, 2000))} == {5}
    assert max(each.rank for each in slowdowns((300, 330, 160))) < 3


def test_one_fault_that_moves_forty_series_is_one_incident_led_by_the_first_mover():
    anomalies = slowdowns(*[(310, 400, 400)] * 13, (300, 400, 300))
    (incident,) = incidents(anomalies)
    assert len(incident.anomalies) > 40
    assert anomalies[incident.anomalies[0]].label == "label 14"


def test_incidents_chain_overlapping_anomalies_and_keep_others_apart():
    spans = [("late", 500, 520), (None, 100, 200), ("follower", 190, 300), ("cause", 100, 130)]
    anomalies = [
        Anomaly(label, "error", 1000 * start, 1000 * end, 1000 * end, 1) for label, start, end in spans
    ]
    assert incidents(anomalies) == [Incident(100_000, 300_000, [3, 1, 2]), Incident(500_000, 520_000, [0])]


def test_past_the_limit_the_mildest_anomalies_are_dropped(monkeypatch):
    spells = (300, 330, 160), (300, 500, 2000)
    everything = slowdowns(*spells)
    monkeypatch.setattr(ranking, "MOST_KEPT", 6)
    assert slowdowns(*spells) == [each for each in everything if each.label != "label 1"] != everything


def test_reports_name_the_metrics_in_the_order_in_which_the_detector_numbers_them():
    assert tuple(ANOMALY_METRICS) == SERIES
