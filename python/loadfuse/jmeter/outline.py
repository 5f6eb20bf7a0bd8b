"""A plan's enabled elements as plain data, from the listener or from a file."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outline:
    """Variables and properties are filled in. A Module or Include Controller holds what it refers to."""

    kind: str  # the class, without its package
    name: str = ""
    properties: dict[str, str] = field(default_factory=dict)  # of a thread group, its loop's too
    children: "list[Outline]" = field(default_factory=list)
    is_missing: bool = False  # what it refers to could not be read

    def walk(self) -> Iterator["Outline"]:
        waiting = [self]
        while waiting:
            yield (element := waiting.pop())
            waiting += reversed(element.children)

    def number(self, name: str) -> float | None:
        """None where only the running test can tell."""
        try:
            value = float(self.properties.get(name, "").strip() or 0)
        except ValueError:
            return None
        return value if abs(value) < 2**63 else None

    def is_on(self, name: str) -> bool:
        return self.properties.get(name, "").strip().lower() == "true"
