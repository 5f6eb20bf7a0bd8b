"""The result JSON, written and read back. Its keys are the field names of `Result`."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from loadfuse.errors import InputError
from loadfuse.model.decoding import decoder
from loadfuse.model.result import Result

FORMAT = 1


def render(result: Result) -> str:
    document = {"format": FORMAT, **_fields(result)}
    return json.dumps(document, default=_fields, indent=1, allow_nan=False) + "\n"


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.compare}


def read_result(path: Path) -> Result | None:
    """None if the file is no JSON at all."""
    try:
        with path.open("rb") as file:
            if not (head := file.read(64)).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
                return None
            data = json.loads(head + file.read())
        if data["format"] != FORMAT:
            raise InputError(f"{path}: this result is not in format {FORMAT}. Upgrade loadfuse to read it.")
        result: Result = decoder(Result)(data)
    except OSError as problem:
        raise InputError(f"{path}: cannot read it: {problem.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as problem:
        fault = f"this is no result JSON of loadfuse ({problem!r})"
        raise InputError(f"{path}: {fault}. Write one with --json.") from None
    return result
