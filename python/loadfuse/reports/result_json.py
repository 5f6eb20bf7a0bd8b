"""The result JSON, written and read back. Its keys are the field names of `Result`."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from loadfuse.errors import InputError
from loadfuse.model.result import (
    Anomaly,
    Baseline,
    ErrorCount,
    Figures,
    Incident,
    Outcome,
    Result,
    Status,
    Stop,
    Verdict,
)
from loadfuse.rules.model import Action

FORMAT = 1

Record = TypeVar("Record")


def render(result: Result) -> str:
    return (
        json.dumps({"format": FORMAT, **_fields(result)}, default=_fields, indent=1, allow_nan=False) + "\n"
    )


def _fields(record: Any) -> dict[str, Any]:
    assert is_dataclass(record)
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name != "charts"}


def is_result_json(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
    except OSError as problem:
        raise InputError(f"{path}: cannot read it: {problem.strerror}.") from None


def read_result(path: Path) -> Result:
    try:
        data = json.loads(path.read_bytes())
        if data.pop("format") != FORMAT:
            raise InputError(f"{path}: this result is not in format {FORMAT}. Upgrade loadfuse to read it.")
        return _result(data)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as problem:
        raise InputError(
            f"{path}: this is no result JSON of loadfuse ({problem!r}). Write one with --json."
        ) from None


def _result(data: dict[str, Any]) -> Result:
    baseline = data.get("baseline")
    return _record(
        Result,
        data,
        status=Status(data["status"]),
        stop=data["stop"] and _record(Stop, data["stop"]),
        rules=[_verdict(rule) for rule in data["rules"]],
        total=_figures(data["total"]),
        labels=_figures_by_name(data["labels"]),
        anomalies=[_record(Anomaly, anomaly) for anomaly in data["anomalies"]],
        incidents=[_record(Incident, incident) for incident in data.get("incidents", ())],
        engines=_figures_by_name(data.get("engines", {})),
        top_errors=[_record(ErrorCount, error) for error in data.get("top_errors", ())],
        baseline=baseline
        and Baseline(baseline["name"], _figures(baseline["total"]), _figures_by_name(baseline["labels"])),
        measurements={
            name: {label: float(value) for label, value in values.items()}
            for name, values in data.get("measurements", {}).items()
        },
    )


def _record(kind: type[Record], data: dict[str, Any], **converted: Any) -> Record:
    """Skips unknown keys, as later releases may add some within one format."""
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in (data | converted).items() if name in known})


def _verdict(data: dict[str, Any]) -> Verdict:
    breaches = [(start, end) for start, end in data.get("breaches", ())]
    return _record(
        Verdict,
        data,
        outcome=Outcome(data["outcome"]),
        action=Action(data.get("action", "fail")),
        breaches=breaches,
    )


def _figures(data: dict[str, Any]) -> Figures:
    figures = _record(Figures, data, count=int(data["count"]))
    if not all(isinstance(value, int | float | None) for value in _fields(figures).values()):
        raise ValueError("a figure is not a number")
    return figures


def _figures_by_name(data: dict[str, Any]) -> dict[str, Figures]:
    return {name: _figures(figures) for name, figures in data.items()}
