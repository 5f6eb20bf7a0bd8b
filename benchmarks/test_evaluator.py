"""The evaluator alone, fed arrays."""

import statistics
import sys
import time

import pytest

from benchmarks import workloads
from benchmarks.processes import cost_of
from loadfuse.analysis.anomalies import Detector, DetectorSettings
from loadfuse.analysis.choice import Analyses
from loadfuse.evaluation.criteria import Criteria
from loadfuse.reports import html
from loadfuse.rules.syntax import parse_rule

START_S = workloads.START_MS // 1000


def evaluator_for(labels, *, charts=False, **options):
    rules = [parse_rule(rule) for rule in workloads.FIFTY_RULES]
    return workloads.evaluator(Criteria(rules, Analyses(charts=charts)), labels, **options)


def fed(evaluator, batches):
    for batch in batches:
        evaluator.add(batch)
        evaluator.advance(int(batch.end_ms[-1]) // 1000 + 1)
    evaluator.end()
    return evaluator.snapshot()


def test_large_batches(benchmark, figure):
    batches = [workloads.batch(250_000, 50, 100, first_s) for first_s in range(0, 2000, 50)]
    result = benchmark.pedantic(lambda: fed(evaluator_for(100), batches), rounds=5)
    assert (result.status, result.total.count) == ("passed", 10_000_000)
    rate = 10 / benchmark.stats["median"]
    figure("evaluator: 100 labels, 50 rules, anomalies on", rate, "M samples/s", at_least=10)


def test_anomaly_detection(benchmark, figure):
    evaluator, timelines = workloads.evaluator(Criteria(analyses=Analyses(None)), 500, live=True), []
    for second in range(1200):
        evaluator.add(workloads.batch(5000, 1, 500, second))
        evaluator.advance(START_S + second + 1)
        timelines.append(evaluator.progress().latest)

    def detect():
        detector = Detector(DetectorSettings(), [str(row) for row in range(501)])
        return [found for timeline in timelines for found in detector.add(timeline)]

    found = benchmark.pedantic(detect, rounds=3)
    cost_ms = 1000 * benchmark.stats["median"] / len(timelines)
    figure(
        "anomaly detection, 500 labels, live",
        cost_ms,
        "ms per second",
        at_most=2,
        beside=f"{len(found)} found",
    )


def test_the_report_of_twelve_hours(benchmark, figure):
    result = fed(
        evaluator_for(200, charts=True),
        (workloads.batch(120_000, 600, 200, s) for s in range(0, 43_200, 600)),
    )
    page = benchmark.pedantic(html.render, [result], rounds=3)
    figure("HTML report, 12 h, 200 labels: time", benchmark.stats["median"], "s", at_most=3)
    figure("HTML report, 12 h, 200 labels: size", len(page.encode()) / 1e6, "MB", at_most=15)


def live_day(times_file):
    evaluator, costs = evaluator_for(200, live=True, charts=True), []
    for second in range(86_400):
        batch = workloads.batch(1000, 1, 200, second)
        began = time.process_time()
        evaluator.add(batch)
        evaluator.advance(START_S + second + 1)
        costs.append(time.process_time() - began)
    assert evaluator.snapshot().total.count == 86_400_000
    with open(times_file, "w") as file:  # noqa: PTH123
        print(statistics.mean(costs[3600:10_800]), statistics.mean(costs[-7200:]), file=file)


@pytest.mark.slow
def test_a_live_day(figure, tmp_path):
    script = f"from benchmarks.test_evaluator import live_day; live_day({str(tmp_path / 'times')!r})"
    cost = cost_of(sys.executable, "-c", script)
    early, late = map(float, (tmp_path / "times").read_text().split())
    figure("24 h second by second, 200 labels, 1,000/s: memory", cost.megabytes, "MB", at_most=500)
    figure(
        "  cost of a second, at the end over early on",
        late / early,
        "x",
        at_most=1.1,
        beside=f"{1000 * late:.1f} ms",
    )
