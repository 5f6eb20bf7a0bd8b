"""Which analyses a run gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loadfuse.analysis.analysis import Analysis
from loadfuse.analysis.anomalies import Detector, DetectorSettings
from loadfuse.analysis.charts import ChartStore
from loadfuse.series.series import Series


@dataclass(frozen=True)
class Analyses:
    detector: DetectorSettings | None = DetectorSettings()  # noqa: RUF009 - frozen
    charts: bool = False

    def start(
        self, labels: Sequence[str], series: Sequence[Series], missing: frozenset[str]
    ) -> Iterator[Analysis]:
        """`labels[row]` names a timeline's row, and may grow. `missing` is what the source cannot tell."""
        on_points = None
        if self.charts:
            yield (charts := ChartStore(labels, series))
            on_points = charts.add_points
        if self.detector:
            yield Detector(self.detector, labels, series, missing=missing, on_points=on_points)
