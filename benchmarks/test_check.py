"""`loadfuse check` as a whole process, beside its peers."""

import sys

import pytest

from benchmarks import peers, workloads
from benchmarks.processes import cost_of, side_by_side
from loadfuse.jmeter.home import LAUNCHER
from tests.support.jmeter import LOADFUSE

ROWS = 5_000_000
CHECK = [*LOADFUSE, "check", *(f"--rule={rule}" for rule in workloads.GENERAL_RULES), "--allow-unjudged"]
BARE_POLARS = """import sys, polars as pl
elapsed = pl.col("elapsed")
print(pl.scan_csv(sys.argv[1]).group_by("label").agg(pl.len(), pl.col("success").sum(), mean=elapsed.mean(),
    p95=elapsed.quantile(0.95)).collect())"""
LIGHTNING_TESTS = """<testSet>
<avgRespTimeTest><testName>a</testName><maxAvgRespTime>5000</maxAvgRespTime></avgRespTimeTest>
<nthPercRespTimeTest><testName>b</testName><percentile>95</percentile><maxRespTime>9000</maxRespTime>
</nthPercRespTimeTest><passedTransactionsTest><testName>c</testName>
<allowedPercentOfFailedTransactions>5</allowedPercentOfFailedTransactions></passedTransactionsTest></testSet>"""
TAURUS_READER = """import logging, sys
from bzt.modules.jmeter import XMLJTLReader
reader, total = XMLJTLReader(sys.argv[1], logging.getLogger()), 0
while count := sum(point["current"][""]["throughput"] for point in reader.datapoints(True)): total += count
assert total > 499_000, total"""
TAURUS_ROWS = TAURUS_READER.replace(
    'point["current"][""]["throughput"] for point in reader.datapoints', "1 for _ in reader._read"
)


@pytest.fixture(scope="module")
def large(scratch):
    workloads.results(ROWS, 3600).write_csv(path := scratch / "large.jtl")
    return path


def test_small(benchmark, figure, tmp_path):
    workloads.results(1000, 100).write_csv(path := tmp_path / "small.jtl")
    api = [sys.executable, "-c", f"import loadfuse; loadfuse.check({str(path)!r}, rules='count(error) > 99')"]
    check, from_python, usage = benchmark.pedantic(
        side_by_side, [[*CHECK, path], api, [*LOADFUSE, "--help"]], {"rounds": 11}
    )
    figure(
        "check, 1,000 rows", check.seconds, "s", at_most=0.5, beside=f"Python API {from_python.seconds:.2f} s"
    )
    figure("--help", usage.seconds, "s", at_most=0.15)


def test_beside_bare_polars(benchmark, figure, large):
    ours, bare = benchmark.pedantic(
        side_by_side, [[*CHECK, large], [sys.executable, "-c", BARE_POLARS, large]]
    )
    figure(
        "check, 5 M CSV rows",
        ROWS / 1e6 / ours.seconds,
        "M rows/s",
        at_least=2,
        beside=f"{ours.seconds:.2f} s",
    )
    figure(
        "  time over a bare Polars summary's",
        ours.seconds / bare.seconds,
        "x",
        at_most=2,
        beside=f"{bare.seconds:.2f} s",
    )
    figure("  memory", ours.megabytes, "MB", at_most=500, beside=f"{bare.megabytes:.0f} MB")


def test_beside_lightning(figure, large, scratch, bare_home):
    (config := scratch / "lightning.xml").write_text(LIGHTNING_TESTS)
    lightning = [
        "java",
        "-cp",
        peers.java_parts(scratch, bare_home)[1],
        "org.loadfuse.LightningGate",
        config,
        large,
    ]
    ours, theirs = side_by_side([*CHECK, large], lightning, rounds=3)
    beside = f"{theirs.seconds:.1f} s, {theirs.megabytes:.0f} MB"
    figure("  speed over Lightning's", theirs.seconds / ours.seconds, "x", at_least=2, beside=beside)


@pytest.mark.slow
def test_beside_the_dashboard(figure, large, tmp_path, bare_home):
    theirs = cost_of("java", "-jar", bare_home / LAUNCHER, "-g", large, "-o", "dashboard", cwd=tmp_path)
    assert (tmp_path / "dashboard" / "statistics.json").exists()
    (ours,) = side_by_side([*CHECK, large], rounds=3)
    figure(
        "  speed over that of jmeter -g",
        theirs.seconds / ours.seconds,
        "x",
        at_least=40,
        beside=f"{theirs.seconds:.0f} s",
    )


@pytest.mark.slow
def test_fifty_million_rows(figure, large, tmp_path):
    with (path := tmp_path / "huge.jtl").open("wb") as file:
        for hour in range(10):
            workloads.results(ROWS, 3600, first_s=3600 * hour).write_csv(file, include_header=not hour)
    huge, tenth = side_by_side([*CHECK, path], [*CHECK, large], rounds=2)
    path.unlink()
    figure("check, 50 M rows: memory", huge.megabytes, "MB", at_most=1000)
    figure(
        "  time over that of 5 M",
        huge.seconds / tenth.seconds,
        "x",
        at_most=10,
        beside=f"{huge.seconds:.1f} s",
    )


def test_xml_beside_taurus(figure, scratch):
    workloads.write_xml(workloads.results(500_000, 3600), path := scratch / "results.xml")
    python = peers.taurus_python(scratch)
    taurus = [[python, "-c", script, path] for script in (TAURUS_READER, TAURUS_ROWS)]
    ours, summing, bare = side_by_side([*CHECK, path], *taurus, rounds=3)
    figure("check, 500,000 XML samples", 0.5 / ours.seconds, "M rows/s", beside=f"{ours.seconds:.1f} s")
    figure(
        "  speed over Taurus' reader, with its figures",
        summing.seconds / ours.seconds,
        "x",
        at_least=2,
        beside=f"{summing.seconds:.1f} s",
    )
    figure(
        "  speed over Taurus' reader, rows only",
        bare.seconds / ours.seconds,
        "x",
        at_least=2,
        beside=f"{bare.seconds:.1f} s",
    )
