"""The HTML report: one file that opens offline."""

from base64 import b64encode
from datetime import datetime, timezone
from hashlib import sha256
from html import escape
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from loadfuse.model.result import Result
from loadfuse.model.timeline import WHOLE_TEST
from loadfuse.reports import tables
from loadfuse.reports.html.chart_data import chart_data
from loadfuse.version import __version__
from loadfuse.wording import amount, clock_time, printable

_OWN_SCRIPTS = ("state.js", "plot.js", "timeline.js", "anomalies.js", "table.js", "page.js")
SCRIPTS = ("uplot/uPlot.iife.min.js", *_OWN_SCRIPTS)
STYLES = ("uplot/uPlot.min.css", "page.css")
TILES = ("Requests", "Errors", "Error %", "Avg ms", "p95 ms", "Max ms", "Req/s")
PAGE_BYTES = 13_000_000
LIVE_PAGE_BYTES = 3_000_000  # written every few seconds, on the machine that makes the load
ROWS_SHOWN = 500  # a browser takes seconds to lay out thousands
BYTES_PER_ROW = 200  # its tags


def render(result: Result) -> str:
    labels = tables.label_rows(result)
    table_bytes = sum(len(escape("".join(row)).encode()) + BYTES_PER_ROW for row in labels.rows)
    data = chart_data(result, room=(LIVE_PAGE_BYTES if result.running else PAGE_BYTES) - table_bytes)
    charted = _charted_rows(result, {view["row"] for view in data["views"]})
    script = "\n".join(map(_asset, SCRIPTS))
    word, evidence = map(printable, result.headline_parts)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    environment.globals.update(zip=zip, amount=amount)
    return environment.from_string(_asset("page.html")).render(
        result=result,
        tables=tables,
        tone="running" if result.running and not result.stop else result.status.value,
        word=word,
        evidence=evidence,
        errors_decided=any(
            rule.measure.metric == "error" and tables.tone(rule) == "bad" for rule in result.rules
        ),
        when=_when(result),
        labels=labels,
        tiles=TILES,
        charted=charted,
        label_views=[charted.get(label) for label in (None, *tables.labels_by_concern(result))],
        uncharted=len(result.labels.keys() - charted.keys()),
        data=data | {"rowsShown": ROWS_SHOWN},
        styles="\n".join(map(_asset, STYLES)),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        uplot_licence=_asset("uplot/LICENSE"),
        version=__version__,
    )


def _asset(path: str) -> str:
    return files(__name__).joinpath(path).read_text(encoding="utf-8")


def _charted_rows(result: Result, rows: set[int]) -> dict[str | None, int]:
    labels = result.charts.labels if result.charts else ()
    return {None if row == WHOLE_TEST else labels[row]: row for row in rows}


def _when(result: Result) -> str:
    if result.start_ms is None or result.end_ms is None:
        return ""
    start = datetime.fromtimestamp(result.start_ms / 1000, timezone.utc)
    return f"started {start:%Y-%m-%d %H:%M:%S} UTC, ran for {clock_time(result.end_ms - result.start_ms)}"
