"""The page as a file. What its script does is in test_browser.py."""

import json
import re
import subprocess
import sys
import zipfile
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import loadfuse
from loadfuse.analysis.charts import ChartStore
from loadfuse.model.result import ErrorCount, Figures, Result, Status
from loadfuse.reports import html
from loadfuse.rules.syntax import parse_rule
from loadfuse.series.threads import THREAD_SERIES
from tests.reports.results import FIGURES, FIRST_S, at, points, stopped_run, timeline, verdict


def data_of(page):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', page)[1])


def floats(packed):
    return np.frombuffer(b64decode(packed), "<f4")


@pytest.mark.parametrize(
    ("text", "chart", "limit", "line"),
    [
        ("avg(response_time_ms) > 2s", "times", 2000, None),
        ("p99.9(response_time_ms) > 300", "times", 300, "peak_ms"),
        ("max(in_flight_ms) > 300, stop", "times", 300, "peak_ms"),
        ("p90(latency) > 300", "times", 300, "latency_ms"),
        ("stdev(response_time_ms) > 300", "times", None, None),
        ("avg(connect_time_ms) > 300", "times", None, None),
        ("change(p90(response_time_ms)) > 20%", "times", None, None),
        ("percentage(error except 429) > 5", "errors", 5, None),
        ("percentage(5xx) > 5", "errors", 5, None),
        ("count(error) > 5", "errors", None, None),
        ("avg(requests_per_sec) < 50", "throughput", 50, None),
        ("count(requests) < 50", "throughput", None, None),
        ("avg(bytes_per_sec) < 50", "bytes", 50, "bytes_per_sec"),
        ("max(active_threads) > 50", "threads", 50, None),
        ("count(anomalies) > 0", "times", None, None),
    ],
)
def test_a_limit_is_drawn_only_on_a_scale_that_it_belongs_to(text, chart, limit, line):
    rule = parse_rule(text)
    judged = verdict(measure=rule.measure, unit=rule.unit, limit=rule.limit)
    data = data_of(html.render(replace(stopped_run(), rules=[judged])))
    [drawn] = data["rules"]
    assert (drawn["row"], drawn["chart"], drawn["limit"], drawn["line"]) == (0, chart, limit, line)
    assert line is None or line in data["views"][0]["lines"]


def test_what_the_source_lacks_is_not_drawn_as_zero():
    store = ChartStore([""], THREAD_SERIES)
    store.add(timeline([[1, 1]], threads=0.0))
    result = Result(Status.PASSED, total=Figures(2, errors=None), start_ms=at(0), charts=store.charts())
    [view] = data_of(html.render(result))["views"]
    assert set(view["lines"]) == {"mean_ms", "peak_p90_ms", "peak_ms", "requests_per_sec"}


def test_twelve_hours_of_200_labels_fit_and_keep_a_spike_and_a_dip_of_one_second():
    names = ["", *(f"GET /api/resource/{number}" for number in range(200))]
    store = ChartStore(names)
    for hour in range(12):
        count, mean_ms = np.full((201, 3600), 10), np.full((201, 3600), 100)
        if hour == 7:
            mean_ms[200, 1234], count[200, 3000] = 9000, 0
        store.add(timeline(count, mean_ms, first_s=FIRST_S + 3600 * hour))
        store.add_points(points(np.full((201, 6, 36), 100.0), FIRST_S + 3600 * hour, every_s=100))
    labels = dict.fromkeys(names[1:], FIGURES)
    page = html.render(Result(Status.PASSED, labels=labels, start_ms=at(0), charts=store.charts()))
    data = data_of(page)
    views, steps = data["views"], data["steps"][1]
    assert len(page.encode()) < 15_000_000
    assert len(views) == 201
    lines, starts = views[200]["lines"], floats(steps["start"])
    spike, dip = floats(lines["peak_mean_ms"]), floats(lines["lowest_requests_per_sec"])
    assert (spike.max(), dip.min()) == (9000, 0)
    assert 0 <= 7 * 3600 + 1234 - starts[spike.argmax()] < steps["seconds"]
    assert 0 <= 7 * 3600 + 3000 - starts[dip.argmin()] < steps["seconds"]


@pytest.mark.parametrize(("running", "most_bytes"), [(False, 15_000_000), (True, 4_000_000)])
def test_with_5000_labels_the_page_charts_those_of_concern_and_says_so(running, most_bytes):
    names = ["", *(f"GET /a?b={number}" + "&c" * 60 for number in range(5000))]
    store = ChartStore(names)
    store.add(timeline(np.ones((5001, 200))))
    labels = dict.fromkeys(names[1:], Figures(200))
    result = Result(Status.FAILED, rules=[verdict(label=names[-1])], labels=labels, start_ms=at(0))
    page = html.render(replace(result, running=running, charts=store.charts()))
    rows = [view["row"] for view in data_of(page)["views"]]
    assert len(page.encode()) < most_bytes
    assert rows[:2] == [0, 5000]
    assert f"{5001 - len(rows):,} of 5,000 labels" in page


def test_it_renders_from_a_zip(tmp_path):
    package = Path(loadfuse.__file__).parent
    with zipfile.ZipFile(tmp_path / "loadfuse.zip", "w") as archive:
        for path in package.rglob("*"):
            if path.is_file() and path.suffix not in (".pyc", ".jar"):
                archive.write(path, path.relative_to(package.parent))
    script = (
        "import sys; sys.path.insert(0, 'loadfuse.zip');"
        "from loadfuse.reports import html; from loadfuse.model.result import Result, Status;"
        "print('loadfuse.zip' in html.__file__, 'Leon Sorokin' in html.render(Result(Status.PASSED)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["True", "True"]


@pytest.mark.parametrize(("figure", "is_named"), [("percentage(error)", True), ("avg(latency)", False)])
def test_the_banner_names_the_commonest_error_where_errors_broke_a_rule(figure, is_named):
    errors = [ErrorCount("<Pay>", "503", 1200), ErrorCount("Search", "404", 2)]
    page = html.render(Result(Status.FAILED, rules=[verdict(figure=figure)], top_errors=errors))
    banner = re.search(r"<header.*</header>", page, re.DOTALL)[0]
    assert ("<code>503</code> on <code>&lt;Pay&gt;</code> (1,200)" in banner) is is_named
    assert "404" not in banner
