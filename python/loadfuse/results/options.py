"""How a user wants saved results to be read. The live path imports this without Polars."""

from collections.abc import Callable
from dataclasses import dataclass

OnProgress = Callable[[float], None]  # hears the share that is done


@dataclass(frozen=True)
class ReadOptions:
    timestamps: str = "start"  # or "end"
    count: str = "requests"  # or "dashboard"
    progress: OnProgress = lambda _: None


USUAL_OPTIONS = ReadOptions()
