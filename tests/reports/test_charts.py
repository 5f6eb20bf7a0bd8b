import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from loadfuse.analysis import charts as module
from loadfuse.analysis.charts import ChartStore
from tests.reports.results import FIRST_S, points, timeline


def test_a_short_run_keeps_every_second():
    store = ChartStore(["", "a"])
    store.add(timeline([[4, 0, 2], [1, 0, 2]], mean_ms=[10, 20, 30], errors=1))
    trace = store.charts().trace(0)
    assert (trace.step_s, list(trace.start_s - FIRST_S)) == (1, [0, 1, 2])
    assert_array_equal(trace.lines["mean_ms"], [10, np.nan, 30])
    assert_array_equal(trace.lines["peak_p90_ms"], [15, np.nan, 45])
    assert_array_equal(trace.lines["latency_ms"], [5, np.nan, 15])
    assert_array_equal(trace.lines["error_pct"], [25, np.nan, 50])
    assert_array_equal(trace.lines["bytes_per_sec"], [4000, 0, 2000])
    assert_array_equal(store.charts().trace(1).lines["requests_per_sec"], [1, 0, 2])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 1000), cuts=st.sets(st.integers(1, 299), max_size=12))
def test_each_step_holds_the_mean_and_extremes_of_its_seconds_however_they_arrived(seed, cuts):
    random = np.random.default_rng(seed)
    count, mean_ms = random.integers(1, 9, (2, 300)), random.integers(1, 999, (2, 300))
    store, edges = ChartStore(["", "a"]), [0, *sorted(cuts), 300]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "MOST_STEPS", 20)
        for start, end in pairwise(edges):
            store.add(timeline(count[:, start:end], mean_ms[:, start:end], 1, FIRST_S + seed + start))
    for row in (0, 1):
        trace = store.charts().trace(row)
        assert 10 <= len(trace.start_s) <= 21
        assert_array_equal([FIRST_S + seed, *trace.end_s], [*trace.start_s, FIRST_S + seed + 300])
        inner = trace.start_s[1:] - FIRST_S - seed
        counts, means = np.split(count[row], inner), np.split(mean_ms[row], inner)
        expected = {
            "mean_ms": [np.average(mean, weights=weight) for mean, weight in zip(means, counts, strict=True)],
            "peak_mean_ms": [mean.max() for mean in means],
            "peak_ms": [2 * mean.max() for mean in means],
            "error_pct": [100 / part.mean() for part in counts],
            "peak_error_pct": [100 / part.min() for part in counts],
            "requests_per_sec": [part.mean() for part in counts],
            "peak_requests_per_sec": [part.max() for part in counts],
            "lowest_requests_per_sec": [part.min() for part in counts],
        }
        for name, values in expected.items():
            assert_allclose(trace.lines[name], values, rtol=1e-5, err_msg=name)


def test_a_label_reads_zero_before_it_appears(monkeypatch):
    monkeypatch.setattr(module, "MOST_STEPS", 2)
    labels = [""]
    store = ChartStore(labels)
    store.add(timeline([[1, 1, 1]]))
    labels += ["late", "never"]
    store.add(timeline([[1], [6]], first_s=FIRST_S + 3))
    charts = store.charts()
    assert_array_equal(charts.trace(1).lines["requests_per_sec"], [0, 3])
    assert_array_equal(charts.trace(1).lines["lowest_requests_per_sec"], [0, 0])
    assert_array_equal(charts.trace(2).lines["mean_ms"], [np.nan, np.nan])


def test_days_between_runs_cost_no_detail():
    store = ChartStore([""])
    for day in (0, 9):
        store.add(timeline(np.ones((1, 600)), first_s=FIRST_S + 86_400 * day))
    trace = store.charts().trace(0)
    assert (trace.step_s, len(trace.start_s), trace.start_s[600]) == (1, 1200, FIRST_S + 9 * 86_400)


def test_a_snapshot_stays_as_it_was(monkeypatch):
    monkeypatch.setattr(module, "MOST_STEPS", 2)
    labels = [""]
    store = ChartStore(labels)
    store.add(timeline([[1, 1, 1]]))
    store.add_points(points(np.full((1, 1, 1), 100.0)))
    before = store.charts()
    labels.append("late")
    store.add(timeline([[9], [9]], first_s=FIRST_S + 3))
    store.add_points(points(np.full((1, 1, 1), 100.0), first_s=FIRST_S + 3))
    assert (before.labels, len(before.dots(0)), len(store.charts().dots(0))) == (("",), 1, 2)
    assert_array_equal(before.trace(0).lines["requests_per_sec"], [1, 1])


def test_thinning_keeps_dips_and_every_deviating_point_and_a_fair_sample_of_the_rest(monkeypatch):
    monkeypatch.setattr(module, "CALM_DOTS_OF_ALL_LABELS", 200)
    values = np.random.default_rng(1).uniform(98, 102, (3, 2, 3000))
    values[1, 0, 700], values[1, 0, 1900], values[2, 1, 1000:1050] = 79, 5, 500
    store = ChartStore(["", "a", "b"])
    for first in range(0, 3000, 100):
        store.add_points(points(values[:, :, first : first + 100], FIRST_S + 3 * first))
    whole, a, b = map(store.charts().dots, range(3))
    assert len(whole) == 6000
    assert 0.3 < np.mean(abs(a["value"] - 100) < 1) < 0.7
    assert 100 <= len(a) + len(b) - 50 <= 200
    assert {(0, 3 * 701, 79), (0, 3 * 1901, 5)} <= {
        (d["series"], d["end_s"] - FIRST_S, d["value"]) for d in a
    }
    assert_array_equal(b["end_s"][b["deviating"]], FIRST_S + 3 * np.arange(1001, 1051))
    assert_array_equal(b, np.sort(b, order=["series", "end_s"]))


def test_a_spike_survives_while_the_range_is_still_being_learnt(monkeypatch):
    monkeypatch.setattr(module, "CALM_DOTS_OF_WHOLE_TEST", 1)
    store, learning = ChartStore([""]), points(np.array([[[90.0, 110.0, 100.0]]]))
    learning.low[:] = learning.high[:] = np.nan
    store.add_points(learning)
    assert list(store.charts().dots(0)["value"]) == [110]


def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(module, "CALM_DOTS_OF_ALL_LABELS", 10_000)
    store, held = ChartStore([""] * 1000), []
    tracemalloc.start()
    for first_s in range(FIRST_S, FIRST_S + 3000, 100):
        store.add(timeline(np.ones((1000, 100)), first_s=first_s))
        store.add_points(points(np.full((1000, 1, 10), 100.0), first_s, every_s=10))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[10:]) < 1.2 * max(held[:10])
