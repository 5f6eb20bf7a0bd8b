"""The seam for a new analysis: it takes timelines, and returns a section of the result."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from loadfuse.model.events import Finding
from loadfuse.model.result import Anomaly
from loadfuse.model.timeline import Timeline


class Analysis(ABC):
    @abstractmethod
    def add(self, timeline: Timeline) -> Sequence[Finding]:
        """Takes the next seconds that are final, and returns what they bring to light."""

    @abstractmethod
    def section(self) -> dict[str, Any]:
        """Fields of `Result`, as they stand now."""

    def restart(self) -> None:  # noqa: B027
        """Another run begins, as in a file that holds several."""

    def ongoing(self) -> Sequence[Anomaly]:
        """What a view of the running test should point at."""
        return ()
