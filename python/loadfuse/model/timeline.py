"""A run as figures per label and second: what anomaly detection, charts and users' functions read."""

from __future__ import annotations

from dataclasses import dataclass

from loadfuse.model.batch import Floats

WHOLE_TEST = 0  # the row of the whole test; every other row is the label with that id


@dataclass(frozen=True)
class Timeline:
    """Consecutive seconds from epoch second `first_s`, as (rows, seconds) arrays.

    Samples count in the second in which they ended. A second with none reads 0 throughout. A later
    timeline of the same run begins where this one ends, and may have more rows.
    """

    first_s: int
    count: Floats
    errors: Floats
    elapsed_sum_ms: Floats
    latency_sum_ms: Floats
    received_bytes: Floats
    p90_ms: Floats
    max_ms: Floats
    threads: Floats  # (seconds,) over all engines; the last known count where no sample tells

    @property
    def seconds(self) -> int:
        return len(self.threads)
