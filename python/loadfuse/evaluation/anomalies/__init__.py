"""Finds the series of a run that left their normal range for long enough to matter."""

from loadfuse.evaluation.anomalies.band import DetectorSettings
from loadfuse.evaluation.anomalies.detector import Detector, Points
from loadfuse.evaluation.anomalies.ranking import incidents
from loadfuse.evaluation.anomalies.series import SERIES

__all__ = ["SERIES", "Detector", "DetectorSettings", "Points", "incidents"]
