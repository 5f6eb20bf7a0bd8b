"""Finds the series of a run that left their normal range for long enough to matter."""

from loadfuse.analysis.anomalies.band import DetectorSettings
from loadfuse.analysis.anomalies.detector import Detector, Points
from loadfuse.analysis.anomalies.metrics import SERIES
from loadfuse.analysis.anomalies.ranking import incidents

__all__ = ["SERIES", "Detector", "DetectorSettings", "Points", "incidents"]
