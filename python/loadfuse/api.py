"""The Python API. Both calls return the `Result` whatever the verdict, and never end the process."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from loadfuse.config.resolver import UserInput
from loadfuse.config.settings import PROPERTY_PREFIX, Given
from loadfuse.errors import InputError, JMeterError
from loadfuse.model.result import ExitCode, Result
from loadfuse.reports.result_json import read_result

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
    **settings: Setting,
) -> Result:
    """Judges saved results as `loadfuse check` does. `settings` are such as `config`, `baseline` and `html`.

    Raises InputError for a bad rule, setting or file, and OSError if a report cannot be written.
    """
    from loadfuse.commands.check import check_files

    if timestamps not in ("start", "end") or count not in ("requests", "dashboard"):
        raise InputError('timestamps is "start" or "end", and count is "requests" or "dashboard".')
    request = UserInput(
        rules=[Given(rule, "rules") for rule in _listed(rules)],
        options={name: Given(text, "argument") for name, text in _texts(settings).items()},
        properties=_texts(properties or {}),
    )
    paths = [Path(path) for path in ([results] if isinstance(results, str | PathLike) else results)]
    result, reports = check_files(
        paths, request, plan=Path(plan) if plan else None, timestamps=timestamps, count=count
    )
    if failures := reports.write(result):
        raise OSError(" ".join(failures))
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
    """Runs a plan as `loadfuse run` does, in a process of its own, since a JVM starts only once in each.

    Raises InputError if the run is refused, and JMeterError if JMeter itself fails.
    """
    defined = _texts(properties or {}) | {
        PROPERTY_PREFIX + name: text for name, text in _texts(settings).items()
    }
    with tempfile.TemporaryDirectory() as folder:
        handover = Path(folder, "handover")
        command = [sys.executable, "-m", "loadfuse", "run", f"--handover={handover}", "-t", str(plan)]
        command += [f"--rule={rule}" for rule in _listed(rules)]
        command += [f"--jmeter-home={jmeter_home}"] if jmeter_home else []
        command += ["-l", str(jtl)] if jtl else []
        command += [f"-J{name}={text}" for name, text in defined.items()]
        code = subprocess.run([*command, *jmeter_options], stdin=subprocess.DEVNULL, check=False).returncode
        if code == ExitCode.BAD_INPUT and handover.exists():
            raise InputError(handover.read_text("utf-8"))
        if not handover.exists() or (result := read_result(handover)).exit_code != code:
            raise JMeterError(
                f"JMeter ended with status {code} and no verdict. Its output and jmeter.log say why."
            )
        return result


def _listed(rules: str | Sequence[str]) -> Sequence[str]:
    return [rules] if isinstance(rules, str) else rules


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in values.items()
        if value is not None
    }
