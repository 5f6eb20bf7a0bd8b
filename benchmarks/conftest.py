"""Collects each benchmark's figure beside its target, and prints them as one table."""

import compileall

import pytest

import loadfuse
from tests.conftest import bare_home, cleanup, equipped_home, serve, start, way  # noqa: F401

ROWS = []


@pytest.fixture
def figure():
    def record(what, value, unit, *, at_most=None, at_least=None, beside=""):
        target, verdict = "", ""
        if at_most is not None or at_least is not None:
            target = f"<= {at_most:g}" if at_least is None else f">= {at_least:g}"
            verdict = "met" if (value <= at_most if at_least is None else value >= at_least) else "MISSED"
        ROWS.append((what, f"{value:,.{0 if value >= 100 else 2}f} {unit}", target, verdict, beside))

    return record


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """As after an install, even where the environment keeps Python from caching bytecode."""
    assert compileall.compile_dir(loadfuse.__path__[0], quiet=1)


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmarks")


def pytest_terminal_summary(terminalreporter):
    rows = [("What", "Measured", "Target", "", "Beside it"), *ROWS]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    terminalreporter.section("figures")
    for row in rows:
        terminalreporter.line("  ".join(map(str.ljust, row, widths)).rstrip())
