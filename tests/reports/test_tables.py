from dataclasses import replace

import pytest

from loadfuse.analysis.anomalies import SERIES
from loadfuse.model.result import Action, Anomaly, Baseline, Figures, Incident, Outcome, Result, Status
from loadfuse.reports import tables
from tests.reports.results import FIGURES, at, verdict


def by_name(table):
    return {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}


def test_every_series_has_a_name():
    assert set(tables.ANOMALY_METRICS) == set(SERIES)


def test_a_rule_shows_its_value_against_its_limit():
    rules = [verdict(observed=1240.5), verdict(action=Action.WARN), verdict(Outcome.NO_DATA, observed=None)]
    rows = tables.rule_rows(Result(Status.FAILED, rules=rules)).rows
    assert [(row[0], row[2], row[3]) for row in rows] == [
        ("breached", "1,240.5 ms", "300 ms"),
        ("warning", "400 ms", "300 ms"),
        ("no data", "-", "300 ms"),
    ]


def test_a_breach_over_time_says_when():
    result = Result(Status.FAILED, rules=[verdict(at_ms=at(75))], start_ms=at(0))
    assert tables.rule_rows(result).rows[0][-1] == "at 01:15: the average was 400 ms, above 300 ms"


@pytest.mark.parametrize(
    ("value", "text"), [(None, "-"), (0, "0"), (0.001234, "0.00123"), (64.55, "64.5"), (1240.57, "1,241")]
)
def test_figures_are_rounded_to_what_matters(value, text):
    assert tables.rounded(value) == text


def test_a_few_successes_do_not_round_to_all_errors():
    result = Result(Status.FAILED, total=Figures(count=100_000, errors=99_999))
    assert by_name(tables.label_rows(result))["Whole test"]["Error %"] == "99.9"


def test_deltas_are_relative_except_for_the_error_rate():
    before = replace(FIGURES, mean_ms=100.0, p90_ms=300, p95_ms=0, p99_ms=None, errors=90)
    result = Result(Status.PASSED, total=FIGURES, baseline=Baseline("old.json", before, {}))
    row = by_name(tables.label_rows(result))["Whole test"]
    assert [row[name] for name in ("Avg ms", "p90 ms", "p95 ms", "p99 ms", "Error %", "Req/s")] == [
        "120 (+20 %)",
        "150 (-50 %)",
        "180 (was 0)",
        "400",
        "0.5 (-1 pt)",
        "10 (+0 %)",
    ]
    assert "Only in" not in row


def test_labels_missing_on_either_side_are_reported():
    baseline = Baseline("old.json", FIGURES, {"both": FIGURES, "": FIGURES})
    result = Result(Status.PASSED, labels={"both": FIGURES, "new": FIGURES}, baseline=baseline)
    sides = {name: row["Only in"] for name, row in by_name(tables.label_rows(result)).items()}
    assert sides == {"Whole test": "", "both": "", "new": "this run", "": "baseline"}
    assert tables.baseline_lines(result)[1:] == [
        'Only this run has 1 label: "new".',
        'Only the baseline has 1 label: "".',
    ]


def test_labels_in_trouble_come_before_busy_ones():
    result = Result(
        Status.FAILED,
        rules=[verdict(label="warned", action=Action.WARN), verdict(label="breached")],
        labels={"busy": Figures(900), "erring": Figures(9, 1)}
        | dict.fromkeys(("odd", "warned", "breached"), Figures(1)),
        anomalies=[Anomaly("odd", "latency", 0, 0, 0, 2.0)],
    )
    assert list(by_name(tables.label_rows(result))) == [
        "Whole test",
        "breached",
        "warned",
        "odd",
        "erring",
        "busy",
    ]


def test_a_long_label_keeps_its_end():
    name = tables.short_name("GET /" + "x" * 5000 + "/orders")
    assert (len(name), name[:5], name[-7:]) == (200, "GET /", "/orders")


def test_an_incident_names_its_first_mover_and_sums_up_the_rest():
    first = Anomaly("Pay", "latency", at(60), at(80), at(130), 4.25, 412.3, 100)
    anomalies = [
        replace(first, label=None, metric="error"),
        first,
        replace(first, metric="response_time_ms"),
        replace(first, metric="requests_per_sec"),
        replace(first, metric="requests_per_sec", label="Search", ongoing=True),
    ]
    incidents = [Incident(at(60), at(130), [1, 0, 2, 3, 4])]
    result = Result(Status.PASSED, anomalies=anomalies, incidents=incidents, start_ms=at(0), running=True)
    assert tables.incident_lines(result) == [
        '01:00 to now: latency of "Pay" moved first, to 412 ms, normally 100 ms (rank 4.2). With it: '
        'error rate of the whole test; response time of "Pay"; throughput of 2 labels.'
    ]
