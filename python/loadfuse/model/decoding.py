"""From parsed JSON to the dataclasses that its keys are the fields of."""

from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


@cache
def decoder(kind: Any) -> Callable[[Any], Any]:
    """Skips unknown keys, as later releases may add some. Raises a TypeError or the like on other data."""
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return lambda data: kind(  # type: ignore[operator]
            **{name: decoder(hints[name])(value) for name, value in data.items() if name in hints}
        )
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        return lambda data: None if data is None else decoder(parts[0])(data)
    if container is dict:
        return lambda data: {name: decoder(parts[1])(value) for name, value in data.items()}
    if container:
        return lambda data: container(data if parts[0] is Any else map(decoder(parts[0]), data))

    def checked(value: Any) -> Any:
        if not isinstance(value, int | float if kind is float else kind):
            raise TypeError(f"{value!r} is no {kind.__name__}")
        return value

    return kind if issubclass(kind, Enum) else checked
