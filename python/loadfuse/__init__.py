"""A fuse for JMeter load tests."""

from importlib import import_module
from typing import TYPE_CHECKING

from loadfuse.version import __version__ as __version__

if TYPE_CHECKING:
    from loadfuse.api import check, run
    from loadfuse.errors import InputError, JMeterError
    from loadfuse.model.result import Outcome, Result, Status
    from loadfuse.series.functions import Seconds

__all__ = ["InputError", "JMeterError", "Outcome", "Result", "Seconds", "Status", "check", "run"]

# Imported on first use, so that `loadfuse --help` need not wait for NumPy.
_HOMES = {
    "api": ("check", "run"),
    "errors": ("InputError", "JMeterError"),
    "series.functions": ("Seconds",),
    "model.result": ("Outcome", "Result", "Status"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"loadfuse.{module}"), name)
    raise AttributeError(f"module 'loadfuse' has no attribute {name!r}")
