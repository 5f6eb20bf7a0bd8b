"""Two million rows in unusual shapes, each beside the usual one."""

import gzip
import shutil

import pytest

from benchmarks import workloads
from benchmarks.processes import cost_of, side_by_side
from benchmarks.test_check import CHECK
from tests.support.jmeter import LOADFUSE

ROWS = 2_000_000
MESSAGE = 'Expected "200", but got:\n' + "a long explanation, with commas, " * 8
FILES = {
    "24 h of thin traffic, 200 labels": lambda: workloads.results(ROWS, 86_400, 200),
    "2,000 labels": lambda: workloads.results(ROWS, 3600, 2000),
    "long quoted messages": lambda: workloads.results(ROWS, 3600, message=MESSAGE),
    "shuffled rows": lambda: workloads.results(ROWS, 3600).sample(fraction=1, shuffle=True, seed=0),
}
OPTIONS = {
    "200 each(...) rules": [
        f"--rule=each(.): {figure} > {50_000 + number}{window}"
        for number in range(50)
        for figure, window in (
            ("avg(latency)", ""),
            ("p95(response_time_ms)", ""),
            ("avg(response_time_ms)", " for 5s"),
            ("p90(response_time_ms)", " over 1m"),
        )
    ],
    "hour-long windows": [
        f"--rule={figure} > 99 over 1h" for figure in ("percentage(error)", "each(.): percentage(5xx)")
    ]
    + [f"--rule={scope}p95(response_time_ms) > 9000 over 1h" for scope in ("", "each(.): ")],
    "JSON, JUnit and Markdown": [
        "--json={folder}/r.json",
        "--junit={folder}/r.xml",
        "--markdown={folder}/r.md",
    ],
    "HTML": ["--html={folder}/r.html"],
    "a JSON baseline": [
        "--baseline={folder}/usual.json",
        "--rule=each(.): change(p95(response_time_ms)) > 20%",
    ],
    "a JTL baseline": ["--baseline={usual}", "--rule=each(.): change(p95(response_time_ms)) > 20%"],
}


@pytest.fixture(scope="module")
def usual(scratch):
    workloads.results(ROWS, 3600).write_csv(path := scratch / "usual.jtl")
    cost_of(*CHECK, path, f"--json={scratch}/usual.json")
    return path


@pytest.fixture
def compare(figure, usual):
    def beside_usual(name, command):
        plain, shaped = side_by_side([*CHECK, usual], command, rounds=3)
        beside = f"{shaped.seconds:.1f} s, {shaped.megabytes:.0f} MB"
        figure(f"shape: {name}", shaped.seconds / plain.seconds, "x usual", at_most=3, beside=beside)

    return beside_usual


@pytest.mark.parametrize("name", FILES)
def test_file(name, compare, tmp_path):
    FILES[name]().write_csv(path := tmp_path / "shaped.jtl")
    compare(name, [*CHECK, path])
    path.unlink()


@pytest.mark.parametrize("name", OPTIONS)
def test_options(name, compare, usual):
    compare(
        name, [*CHECK, usual, *(option.format(folder=usual.parent, usual=usual) for option in OPTIONS[name])]
    )


def test_gzip(compare, usual, tmp_path):
    with (
        usual.open("rb") as plain,
        gzip.open(path := tmp_path / "usual.jtl.gz", "wb", compresslevel=6) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    compare("gzip", [*CHECK, path])


def test_suggest(compare, usual):
    compare("suggest", [*LOADFUSE, "suggest", usual])
