"""Times whole processes."""

import statistics
import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts from its parent's, so commands are started through a small go-between.
_GO_BETWEEN = """import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss, os.waitstatus_to_exitcode(status))"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(*command, **options):
    started = [sys.executable, "-S", "-c", _GO_BETWEEN, *map(str, command)]
    done = subprocess.run(started, capture_output=True, text=True, check=True, **options)
    seconds, peak, status = done.stdout.split()
    assert status == "0", done.stderr
    return Cost(float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


def side_by_side(*commands, rounds=5):
    """Each command's median cost, taking turns so that all see the same machine."""
    costs = [[cost_of(*command) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]
