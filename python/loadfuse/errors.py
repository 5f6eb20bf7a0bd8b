"""The errors that users are meant to see."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad usage, rule, setting, input or set-up. The message gives the place, the input and the way out."""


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
