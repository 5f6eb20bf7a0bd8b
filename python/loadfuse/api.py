"""The Python API. Both calls return the `Result` whatever the verdict, and never end the process."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from loadfuse.commands.handover import run_apart
from loadfuse.config.resolver import UserInput
from loadfuse.config.settings import PROPERTY_PREFIX, Given
from loadfuse.errors import InputError, JMeterError, Place
from loadfuse.model.result import Outcome, Result, Status
from loadfuse.results.options import ReadOptions, chosen_run
from loadfuse.series.functions import Seconds

__all__ = ["InputError", "JMeterError", "Outcome", "Result", "Seconds", "Status", "check", "run"]

File = str | PathLike[str]
Setting = File | float | bool | None


def check(
    results: File | Sequence[File],
    *,
    rules: str | Sequence[str] = (),
    plan: File | None = None,
    properties: Mapping[str, object] | None = None,
    timestamps: Literal["start", "end"] = "start",
    count: Literal["requests", "dashboard"] = "requests",
    run: int | Literal["last", "all"] | None = None,
    **settings: Setting,
) -> Result:
    """Judges saved results as `loadfuse check` does. `settings` are such as `config`, `baseline` and `html`.

    Raises InputError for a bad rule, setting or file, and OSError if a report cannot be written.
    """
    from loadfuse.commands.check import check_files

    if timestamps not in ("start", "end") or count not in ("requests", "dashboard"):
        raise InputError('timestamps is "start" or "end", and count is "requests" or "dashboard".')
    options = {name: Given(text, Place("argument")) for name, text in _texts(settings).items()}
    written = [Given(rule, Place("rules")) for rule in _listed(rules)]
    given = UserInput(written, options, _texts(properties or {}))
    paths = [Path(path) for path in ([results] if isinstance(results, str | PathLike) else results)]
    reading = ReadOptions(timestamps, count, run=chosen_run(run))
    result, _, output = check_files(paths, given, Path(plan) if plan else None, reading)
    if output.errors:
        raise OSError(" ".join(output.errors))
    return result


def run(
    plan: File,
    *,
    rules: str | Sequence[str] = (),
    properties: Mapping[str, object] | None = None,
    jtl: File | None = None,
    jmeter_options: Sequence[str] = (),
    jmeter_home: File | None = None,
    **settings: Setting,
) -> Result:
    """Runs a plan as `loadfuse run` does, in a process of its own.

    Raises InputError if the run is refused, and JMeterError if JMeter itself fails.
    """
    prefixed = {PROPERTY_PREFIX + name: text for name, text in _texts(settings).items()}
    defined = _texts(properties or {}) | prefixed
    arguments = ["-t", str(plan), *(f"--rule={rule}" for rule in _listed(rules))]
    arguments += [f"--jmeter-home={jmeter_home}"] if jmeter_home else []
    arguments += ["-l", str(jtl)] if jtl else []
    return run_apart([*arguments, *(f"-J{name}={text}" for name, text in defined.items()), *jmeter_options])


def _listed(rules: str | Sequence[str]) -> Sequence[str]:
    return [rules] if isinstance(rules, str) else rules


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    given = {name: value for name, value in values.items() if value is not None}
    return {name: str(it).lower() if isinstance(it, bool) else str(it) for name, it in given.items()}
