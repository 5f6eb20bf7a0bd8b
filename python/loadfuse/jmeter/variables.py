"""The part of JMeter's `${...}` syntax that needs no running test: variables, `__P` and `__property`."""

import re
from collections.abc import Mapping

from loadfuse.errors import InputError
from loadfuse.wording import quoted

MAX_CHARACTERS = 10_000_000
MAX_NESTING = 20
# With nothing unresolved inside, and not escaped.
_INNERMOST = re.compile(r"(?<!\\)\$\{([^${}]*)\}")
_CALL = re.compile(r"(__P|__property)\((.*)\)\s*", re.DOTALL)
_COMMA = re.compile(r"(?<!\\),")


def resolve(text: str, variables: Mapping[str, str], properties: Mapping[str, str]) -> str:
    """Anything else stays as it is written."""
    original, size = text, len(text)

    def replacement(reference: re.Match[str]) -> str:
        nonlocal size
        value = _value(reference[1], variables, properties)
        if value is None:
            return reference[0]
        if (size := size + len(value)) > MAX_CHARACTERS:
            fault = f"{quoted(original)} grows past {MAX_CHARACTERS:,} characters."
            raise InputError(f"{fault} Shorten its variables.")
        # A comma in a value does not separate the arguments of a call around it.
        return value.replace(",", "\0")

    for _ in range(MAX_NESTING):
        text, before = _INNERMOST.sub(replacement, text), text
        if text == before:
            break
    return text.replace("\0", ",")


def _value(reference: str, variables: Mapping[str, str], properties: Mapping[str, str]) -> str | None:
    if not (call := _CALL.fullmatch(reference)):
        return variables.get(reference.strip())
    name, *rest = (argument.replace("\\,", ",") for argument in _COMMA.split(call[2]))
    # Each function's own default, and the number of arguments up to the one that replaces it.
    default, arguments = ("1", 1) if call[1] == "__P" else (name, 2)
    if len(rest) > arguments:
        return None
    return properties.get(name, rest[-1] if len(rest) == arguments else default)
