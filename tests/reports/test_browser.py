"""The HTML report in headless Chromium. Any console message, dialog or request fails a test."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import loadfuse
from loadfuse.analysis.charts import ChartStore
from loadfuse.model.result import Result, Status
from loadfuse.reports import html
from loadfuse.wording import printable
from tests.reports.results import FIRST_S, HOSTILE, at, hostile_run, stopped_run, timeline

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)

pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="no Chromium on the PATH")


@pytest.fixture(scope="module")
def tab():
    assert CHROMIUM, "no Chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())
        page, seen = browser.new_page(viewport={"width": 1280, "height": 1800}), []
        page.on("console", lambda message: seen.append(message.text))
        page.on("pageerror", lambda error: seen.append(error.stack))
        page.on("dialog", lambda dialog: (seen.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda request: seen.append(request.url))
        page.clock.install()
        yield page, seen
        browser.close()


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def show(tab, report):
    page, seen = tab

    def open_report(result):
        report.write_text(html.render(result), encoding="utf-8")
        page.goto(report.as_uri())
        return page

    seen.clear()
    yield open_report
    assert set(seen) == {report.as_uri()}


def span_of(page, figure, mark, seconds=600):
    """From when to when a mark lies, on an axis that is `seconds` long."""
    area, box = (page.locator(f"{figure} {part}").bounding_box() for part in (".u-over", mark))
    edges = np.array([box["x"], box["x"] + box["width"]])
    return pytest.approx(list((edges - area["x"]) * seconds / area["width"]), abs=seconds / 150)


def position(page, figure, second):
    area = page.locator(f"{figure} .u-over").bounding_box()
    return area["x"] + area["width"] * second / 600, area["y"] + area["height"] / 2


def drag(page, figure, start, end):
    page.mouse.move(*position(page, figure, start))
    page.mouse.down()
    page.mouse.move(*position(page, figure, end), steps=3)
    page.mouse.up()


def test_a_click_on_an_anomaly_shades_it_by_rank_and_explains_the_point(show):
    page = show(stopped_run())
    shading, tooltip = page.locator(".shading"), page.get_by_role("tooltip")
    expect(page.locator("#tree [aria-current]")).to_have_text("6.0 (2)response time")
    expect(shading).to_have_count(0)

    page.mouse.click(*position(page, "#anomaly-chart", 210))
    expect(tooltip).to_be_visible()
    assert tooltip.locator("div").all_inner_texts() == [
        "03:30 (08:03:30 UTC)",
        "400 ms, outside the range",
        "Normal range: 80 to 120 ms",
        "Anomaly. Rank 4.5, 03:00 to 04:00 (notified at 03:21): 400 ms, normally 100 ms",
    ]
    assert span_of(page, "#anomaly-chart", ".shading") == [180, 240]
    strong = shading.evaluate("mark => +getComputedStyle(mark).opacity")

    page.mouse.click(*position(page, "#anomaly-chart", 435))
    assert span_of(page, "#anomaly-chart", ".shading") == [420, 450]
    assert 0 < shading.evaluate("mark => +getComputedStyle(mark).opacity") < strong

    page.mouse.click(*position(page, "#anomaly-chart", 60))
    expect(shading).to_have_count(0)
    expect(tooltip).to_have_text("01:00 (08:01:00 UTC)100 msNormal range: 80 to 120 ms")


def test_it_opens_on_the_label_that_broke_a_rule_with_limit_breach_and_stop(show):
    page = show(stopped_run())
    expect(page.locator("h1")).to_have_text("STOPPED at 03:05 Checkout took 400 ms, above 300 ms")
    expect(page.locator("#view option:checked")).to_have_text("Checkout")
    expect(page.locator("#charts .limit")).to_have_text(["limit 300 ms"])
    area, limit = (page.locator(f"#chart-times {part}").bounding_box() for part in (".u-over", ".limit"))
    assert (area["y"] + area["height"] - limit["y"]) / area["height"] == pytest.approx(300 / 660, abs=0.01)
    assert span_of(page, "#chart-times", ".breach") == [180, 240]
    assert span_of(page, "#chart-errors", ".stop") == [185, 185]

    page.mouse.move(*position(page, "#chart-times", 200.5))
    expect(page.get_by_role("tooltip")).to_contain_text("average: 400 msp90: 600 msmax: 800 ms")

    page.get_by_role("button", name="percentage(error) > 2").click()
    expect(page.locator("#chart-errors .limit")).to_have_text("limit 2 %")
    expect(page.locator(".breach")).to_have_count(0)


def test_the_reports_of_a_result_file_show_its_slowdown_and_nothing_private(show, tmp_path):
    rows = [
        f"{at(second) + 100 * place},{500 if 300 <= second < 400 else 50},Pay,200,SECRET,true,5,/?SECRET"
        for second in range(600)
        for place in range(5)
    ]
    header = "timeStamp,elapsed,label,responseCode,responseMessage,success,allThreads,URL"
    (tmp_path / "run.jtl").write_text("\n".join([header, *rows, ""]))
    files = {kind: tmp_path / f"out.{kind}" for kind in ("html", "junit", "markdown")}
    page = show(
        loadfuse.check(tmp_path / "run.jtl", rules="Pay: avg(response_time_ms) > 300 for 5s", **files)
    )
    page.locator("#incidents button").click()
    assert span_of(page, "#anomaly-chart", ".shading") == [300, 400]
    assert span_of(page, "#chart-times", ".breach") == [300, 400]
    for file in files.values():
        text = file.read_text(encoding="utf-8")
        assert "at 05:05: Pay" in text
        assert "SECRET" not in text


def test_one_drag_zooms_every_chart_and_leaves_the_shading(show):
    page = show(stopped_run())
    page.get_by_role("button", name="03:00 to 04:00", exact=True).click()
    drag(page, "#anomaly-chart", 150.9, 269.9)
    assert span_of(page, "#chart-times", ".breach", seconds=120) == [30, 90]
    assert span_of(page, "#anomaly-chart", ".shading", seconds=120) == [30, 90]
    page.mouse.dblclick(*position(page, "#chart-threads", 100))
    assert span_of(page, "#chart-times", ".breach") == [180, 240]


def test_labels_sort_by_value_under_the_total_and_can_be_filtered(show):
    page = show(stopped_run(labels=("Search", "Basket", "Checkout")))
    names = page.locator("#labels tbody th:visible")
    page.get_by_role("button", name="Avg ms").click()
    expect(names).to_have_text(["Whole test", "Checkout", "Basket", "Search"])
    page.get_by_role("button", name="Avg ms").click()
    expect(names).to_have_text(["Whole test", "Search", "Basket", "Checkout"])
    page.get_by_label("Filter labels").fill("bask")
    expect(names).to_have_text(["Whole test", "Basket"])


def test_rows_past_the_first_few_are_reached_by_sorting(show, monkeypatch):
    monkeypatch.setattr(html, "ROWS_SHOWN", 1)
    page = show(stopped_run())
    names = page.locator("#labels tbody th:visible")
    expect(names).to_have_text(["Whole test", "Checkout"])
    page.get_by_role("button", name="Label", exact=True).dblclick()
    expect(names).to_have_text(["Whole test", "Search"])


def test_a_live_page_reloads_with_its_selection_until_the_run_ends(show, report):
    page = show(replace(stopped_run(), stop=None, running=True))
    expect(page.locator("h1")).to_contain_text("RUNNING")
    page.get_by_role("button", name="07:00 to 07:30", exact=True).click()
    page.get_by_label("Label to chart").select_option(label="Search")
    drag(page, "#chart-times", 360.9, 479.9)
    report.write_text(html.render(stopped_run()), encoding="utf-8")
    with page.expect_event("load"):
        page.clock.fast_forward(5000)
    expect(page.locator("h1")).to_contain_text("STOPPED")
    expect(page.locator("#refresh")).to_have_count(0)
    expect(page.locator("#view option:checked")).to_have_text("Search")
    assert span_of(page, "#anomaly-chart", ".shading", seconds=120) == [60, 90]


def test_runs_that_lie_days_apart_each_get_a_zoom(show):
    store = ChartStore([""])
    for day in (0, 3):
        store.add(timeline(np.full((1, 600), 1 + day), first_s=FIRST_S + 86_400 * day))
    page = show(Result(Status.PASSED, start_ms=at(0), charts=store.charts()))
    page.get_by_role("button", name="Run 2").click()
    page.mouse.move(*position(page, "#chart-throughput", 300))
    expect(page.get_by_role("tooltip")).to_contain_text("requests: 4 /s")


@pytest.mark.parametrize("charts", [None, ChartStore([""]).charts()])
def test_a_run_with_no_samples_says_why(show, charts):
    page = show(Result(Status.INCOMPLETE, problems=["the test made no request"], charts=charts))
    expect(page.locator("h1")).to_have_text("INCOMPLETE the test made no request")


@pytest.mark.parametrize("text", [" ".join(HOSTILE[first::4]) for first in range(4)], ids=range(4))
def test_hostile_text_stays_text(show, text):
    page = show(hostile_run(text))
    for place in (
        "h1",
        "#rules",
        "#view",
        "#chart-times",
        "#tree",
        "#anomaly-chart",
        "#labels",
        "#errors",
        "#engines",
        "#notes",
    ):
        assert printable(text) in page.locator(place).text_content(), place
    expect(page.locator("img, svg")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)
