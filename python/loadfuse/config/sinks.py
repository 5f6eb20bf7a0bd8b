"""Which sinks a run gets, whichever way it was started."""

from collections.abc import Iterable
from pathlib import Path

from loadfuse.config.settings import Settings
from loadfuse.reports.console import Console
from loadfuse.reports.files import ReportFiles
from loadfuse.reports.sink import Sink


def sinks_for(settings: Settings, inputs: Iterable[str | Path | None]) -> list[Sink]:
    """`inputs` are files that no sink may overwrite."""
    return [ReportFiles(settings.reports, [*inputs, settings.config, settings.baseline]), Console()]
