"""The result depends on the samples alone, not on how they are handed over."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from loadfuse.analysis.anomalies import Detector, DetectorSettings
from tests.anomalies.runs import Label, detect, during, names, part, timeline

SECONDS = 720
quick = settings(derandomize=True, deadline=None, max_examples=25)


def figure(normal, *others):
    spell = st.tuples(st.integers(0, SECONDS), st.integers(1, 400), st.sampled_from(others))
    return st.lists(spell, max_size=3).map(
        lambda spells: during(SECONDS, normal, *((start, start + length, to) for start, length, to in spells))
    )


@st.composite
def runs(draw):
    """Labels that begin one after another, the first with a slowdown that must be found."""
    labels = [Label(ms=during(SECONDS, 100, (70, 110, 500)))]
    for begin in sorted(draw(st.lists(st.integers(0, 400), max_size=4))):
        rate = draw(st.sampled_from([0.1, 1, 4, 30])) * draw(figure(1, 0, 0.3, 4))
        rate[:begin] = 0
        labels.append(
            Label(rate, draw(figure(50, 0, 200, 9000)), draw(figure(0, 0.1, 1)), draw(figure(900, 0)))
        )
    return timeline(SECONDS, *labels, threads=draw(figure(20, 0, 10, 60)), seed=draw(st.integers(0, 99)))


def fed_in_parts(run, cuts, chosen, *, rows_from_the_start):
    calls, notified = [], []
    detector = Detector(chosen, names(run), on_points=calls.append)
    for start, end in pairwise(sorted({0, *cuts, SECONDS})):
        seen = np.flatnonzero(run.count[:, :end].any(axis=1)).max(initial=0) + 1
        piece = part(run, start, end, slice(None if rows_from_the_start else seen))
        for row, anomaly in ((finding.row, finding.detail) for finding in detector.add(piece)):
            assert piece.first_s < anomaly.notified_ms / 1000 <= piece.first_s + piece.seconds
            assert anomaly.label == (names(run)[row] or None)
            notified.append((row, anomaly.metric, anomaly.start_ms, anomaly.notified_ms))
        detector.anomalies()
    points = np.concatenate([np.column_stack(list(vars(each).values())) for each in calls])
    return detector.anomalies(), sorted(notified), points[np.lexsort(points.T[:3])]


@quick
@given(
    runs(),
    st.sets(st.integers(0, SECONDS), max_size=30) | st.just(range(SECONDS)),
    st.builds(DetectorSettings, st.sampled_from([1, 3]), st.sampled_from([1, 4, 18]), st.booleans()),
)
def test_splitting_the_seconds_changes_nothing(run, cuts, chosen):
    anomalies, notified, points = fed_in_parts(run, [], chosen, rows_from_the_start=True)
    in_parts = fed_in_parts(run, cuts, chosen, rows_from_the_start=False)
    assert len(anomalies) == len(notified) > 0
    assert in_parts[:2] == (anomalies, notified)
    assert np.array_equal(in_parts[2], points, equal_nan=True)


@quick
@given(runs(), st.data())
def test_the_order_of_rows_changes_nothing(run, data):
    order = [0, *data.draw(st.permutations(range(1, len(run.count))))]
    detector = Detector(DetectorSettings(), [names(run)[row] for row in order])
    detector.add(part(run, 0, SECONDS, order))
    assert detector.anomalies() == detect(run) != []


@quick
@given(runs())
def test_anomalies_are_ordered_ranked_and_notified_within_their_span(run):
    anomalies = detect(run)
    assert [each.start_ms for each in anomalies] == sorted(each.start_ms for each in anomalies)
    assert all(each.start_ms < each.notified_ms <= each.end_ms and 0 <= each.rank <= 5 for each in anomalies)
    assert all(np.isfinite([each.observed, each.expected]).all() for each in anomalies)
