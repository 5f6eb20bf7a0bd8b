"""The seam for a new source of values: rules, the detector and charts all read a `Series`."""

from abc import ABC, abstractmethod
from math import nan

from loadfuse.model.batch import Floats
from loadfuse.model.timeline import Timeline
from loadfuse.rules.model import Metric


class Series(ABC):
    metric: Metric  # its name and unit, and what rules can ask of it
    title = ""  # with one, the HTML report charts it
    is_watched = False  # for anomalies
    idle = nan  # a value that rules pass over

    @abstractmethod
    def values(self, timeline: Timeline) -> Floats:
        """One for each second, NaN for none. The first row is the whole test, or a rule's label."""

    def fresh(self) -> "Series":
        """For another run or label. A series that remembers earlier seconds returns a new one."""
        return self
