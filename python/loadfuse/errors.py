"""The errors that users are meant to see."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """Where a user wrote something."""

    text: str
    field: str | None = None  # in an element of the plan: its property, or "" for the element as a whole
    line: int = 0  # of a property that has several

    def __str__(self) -> str:
        return f"{self.text}, line {self.line}" if self.line else self.text


class InputError(Exception):
    """Bad usage, rule, setting, input or set-up. The message gives the place, the input and the way out."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {message}" if place else message)
        self.place = place


class JMeterError(Exception):
    """JMeter itself failed, so there is no verdict."""


@contextmanager
def needs_full_install(feature: str) -> Iterator[None]:
    """Wraps an import that a jar copied by hand, with only NumPy and JPype, cannot satisfy."""
    try:
        yield
    except ImportError as problem:
        raise InputError(
            f"{feature} needs {problem.name}, which {sys.executable} lacks. Mend it with: "
            f'"{sys.executable}" -m pip install jinja2 polars pyyaml'
        ) from None
