"""A fuse for JMeter load tests."""

from importlib import import_module
from typing import TYPE_CHECKING

from loadfuse.version import __version__ as __version__

if TYPE_CHECKING:
    from loadfuse.api import InputError, JMeterError, Outcome, Result, Seconds, Status, check, run

__all__ = ["InputError", "JMeterError", "Outcome", "Result", "Seconds", "Status", "check", "run"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `loadfuse --help` need not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'loadfuse' has no attribute {name!r}")
    return getattr(import_module("loadfuse.api"), name)
