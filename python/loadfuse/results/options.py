"""How a user wants saved results to be read. The live path imports this without Polars."""

from collections.abc import Callable
from dataclasses import dataclass, field

from loadfuse.delivery.planned import PlannedLoad
from loadfuse.errors import InputError
from loadfuse.wording import quoted

OnProgress = Callable[[float], None]  # hears the share that is done
LIKELY_LAST = "likely last"  # as a `run`: the last, but not after a silence that may well be a pause


@dataclass(frozen=True)
class ReadOptions:
    timestamps: str = "start"  # or "end"
    count: str = "requests"  # or "dashboard"
    progress: OnProgress = lambda _: None
    run: int | str | None = None  # a number from 1, "last" or "all". None is the last, with doubts weighed
    plan: PlannedLoad = field(default_factory=PlannedLoad)  # that the results come from


def chosen_run(text: object) -> int | str | None:
    if text is None or (word := str(text).strip().lower()) in ("last", "all"):
        return None if text is None else word
    if not (word.isascii() and word.isdigit() and len(word) < 10):
        raise InputError(f'--run is a number, "last" or "all", not {quoted(str(text))}.')
    return int(word)


USUAL_OPTIONS = ReadOptions()
