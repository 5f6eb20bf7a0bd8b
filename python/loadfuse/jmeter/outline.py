"""A plan's enabled elements as plain data, from the listener or from a file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from pathlib import Path

_ARITHMETIC = re.compile(r"\$\{__(?:jexl[23]?|groovy|javaScript|BeanShell)\(([\d\s*+]+),?\)}")
_SUM = re.compile(r"\$\{__(?:int|long)Sum\(([\d\s,]+?),?\)}")


@dataclass(frozen=True, eq=False)
class Outline:
    """Variables and properties are filled in. A Module or Include Controller holds what it refers to."""

    kind: str  # the class, without its package
    name: str = ""
    # Of a thread group, its loop's too. A table has a line for each row, and tabs between its cells.
    properties: dict[str, str] = field(default_factory=dict)
    children: "list[Outline]" = field(default_factory=list)
    is_missing: bool = False  # what it refers to could not be read
    has_fixed_name: bool = True  # with no variable, which the running test may change

    def walk(self) -> Iterator["Outline"]:
        waiting = [self]
        while waiting:
            yield (element := waiting.pop())
            waiting += reversed(element.children)

    def number(self, name: str) -> float | None:
        """None where only the running test can tell."""
        return _number(self.properties.get(name, ""))

    def table(self, name: str) -> list[list[float]] | None:
        rows = [list(map(_number, row.split("\t"))) for row in self.properties.get(name, "").splitlines()]
        return None if any(None in row for row in rows) else [[cell or 0 for cell in row] for row in rows]

    def is_on(self, name: str) -> bool:
        return self.properties.get(name, "").strip().lower() == "true"

    @cached_property
    def code(self) -> str:
        """Its script, and the expressions that hold one."""
        if "JSR223" not in self.kind and "BeanShell" not in self.kind:
            return "\n".join(text for text in self.properties.values() if "${__" in text)
        texts = list(self.properties.values())
        for name in ("filename", "BeanShellSampler.filename"):
            with suppress(OSError, ValueError):  # JMeter itself reports a script that it cannot read
                texts.append(Path(self.properties.get(name, "")).read_text("latin-1"))
        return "\n".join(texts)


def _number(text: str) -> float | None:
    """Sums and products of whole numbers are worked out, as in `${__jexl3(5 * 60)}`."""
    text = text.strip()
    try:
        if call := _ARITHMETIC.fullmatch(text) or _SUM.fullmatch(text):
            value = sum(prod(map(float, term.split("*"))) for term in re.split("[+,]", call[1]))
        else:
            value = float(text or 0)
    except ValueError:
        return None
    return value if abs(value) < 2**63 else None
