"""Samples for tests of saved results."""

from dataclasses import replace

from tests.support.jtl import Sample

FAILS = {"success": False, "code": "500"}


def run_of(start_s, seconds, failing_one_in=0, winds_down=False, **fields):
    """Ten requests a second, from three threads."""
    samples = [
        Sample(start=start_s * 1000 + 100 * at, elapsed=50, thread=f"Users 1-{at % 3 + 1}", **fields)
        for at in range(10 * seconds)
    ]
    if winds_down:
        samples[-1].threads = 1
    return [
        replace(it, **FAILS) if failing_one_in and at % failing_one_in == 0 else it
        for at, it in enumerate(samples)
    ]
