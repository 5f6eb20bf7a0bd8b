"""Ranks anomalies against the others of their metric, and groups them into incidents."""

import math
from collections.abc import Sequence

from loadfuse.analysis.anomalies.excursions import LEVEL_SHIFT_S, Excursion
from loadfuse.analysis.anomalies.metrics import SERIES, Watched
from loadfuse.model.result import Anomaly, Incident
from loadfuse.model.timeline import WHOLE_TEST

TOP_RANK = 5
SEVERE = 0.7  # a run's worst anomaly gets the top rank only from this severity on
INCIDENT_GAP_MS = 10_000
MOST_KEPT = 20_000


class Ranking:
    """The notified excursions of a run. Past `MOST_KEPT`, the least severe that are over are dropped."""

    def __init__(self, labels: Sequence[str], metrics: Sequence[Watched]) -> None:
        self.stale = False  # set by whoever changes an excursion
        self._labels = labels
        self._metrics = metrics
        self._kept: list[Excursion] = []
        self._first_s: dict[int, int] = {}
        self._anomalies: list[Anomaly] = []

    def add(self, excursion: Excursion) -> None:
        self._kept.append(excursion)
        series, start_s = excursion.series, excursion.start_s
        self._first_s[series] = min(start_s, self._first_s.get(series, start_s))

    def trim(self) -> None:
        if len(self._kept) > MOST_KEPT:
            self._kept.sort(key=lambda each: (each.start_s, self._labels[each.row], each.series))  # for ties
            self._kept.sort(key=lambda each: (each.ongoing, self._severity(each)))
            del self._kept[: min(len(self._kept) - MOST_KEPT, sum(not each.ongoing for each in self._kept))]
            self.stale = True

    def anomalies(self) -> list[Anomaly]:
        if self.stale:
            self._anomalies, self.stale = sorted(self.ranked(self._kept), key=by_start), False
        return list(self._anomalies)

    def ranked(self, excursions: Sequence[Excursion]) -> list[Anomaly]:
        worst = [SEVERE] * len(self._metrics)
        for each in {*self._kept, *excursions}:
            worst[each.series] = max(worst[each.series], self._severity(each))
        return [
            Anomaly(
                label=None if each.row == WHOLE_TEST else self._labels[each.row],
                metric=self._metrics[each.series].name,
                start_ms=1000 * each.start_s,
                notified_ms=1000 * (each.notified_s or 0),
                end_ms=1000 * each.end_s,
                rank=round(TOP_RANK * self._severity(each) / worst[each.series], 1),
                observed=round(each.observed / each.points, 3),
                expected=round(each.expected / each.points, 3),
                ongoing=each.ongoing,
                unit=self._metrics[each.series].unit,
            )
            for each in excursions
        ]

    def _severity(self, excursion: Excursion) -> float:
        size = min(1, math.log10(excursion.size / excursion.points))
        duration = min(1, (excursion.end_s - excursion.start_s) / LEVEL_SHIFT_S)
        earliness = 1 / (1 + (excursion.start_s - self._first_s[excursion.series]) / 60)
        return 0.5 * size + 0.3 * duration + 0.2 * earliness


def by_start(anomaly: Anomaly) -> tuple[int, bool, float, str, int]:
    """Among those that began together, a label says more about the cause than the whole test does."""
    label = anomaly.label
    metric = [*SERIES, anomaly.metric].index(anomaly.metric)
    return anomaly.start_ms, label is None, -anomaly.rank, label or "", metric


def incidents(anomalies: Sequence[Anomaly]) -> list[Incident]:
    """Groups anomalies that overlap in time, or nearly so."""
    found: list[Incident] = []
    for place in sorted(range(len(anomalies)), key=lambda place: by_start(anomalies[place])):
        anomaly = anomalies[place]
        if found and anomaly.start_ms <= found[-1].end_ms + INCIDENT_GAP_MS:
            last = found[-1]
            last.anomalies.append(place)
            found[-1] = Incident(last.start_ms, max(last.end_ms, anomaly.end_ms), last.anomalies)
        else:
            found.append(Incident(anomaly.start_ms, anomaly.end_ms, [place]))
    return found
