"""Rows as a file states them, under JMeter's CSV column names, and the step from text to values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from loadfuse.errors import InputError
from loadfuse.wording import quoted

# The columns that are read, by their XML attribute
_NUMBERS = {"ts": "timeStamp", "t": "elapsed", "it": "IdleTime", "lt": "Latency", "ct": "Connect"}
_NUMBERS |= {"by": "bytes", "sc": "SampleCount", "ec": "ErrorCount", "na": "allThreads"}
TEXTS = {"lb": "label", "rc": "responseCode", "rm": "responseMessage"}
TEXTS |= {"tn": "threadName", "dt": "dataType", "hn": "Hostname"}
BY_ATTRIBUTE = _NUMBERS | {"s": "success"} | TEXTS
TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(_NUMBERS.values(), pl.Int64()),
    **dict.fromkeys(TEXTS.values(), pl.String()),
    "success": pl.Boolean(),
}
TRANSACTION_MESSAGE = "Number of samples in transaction"
SAVED_AGAIN = "If a spreadsheet saved this file, use the one that JMeter wrote."

# A spreadsheet writes truth values in its user's language.
_TRUTH = {
    **dict.fromkeys(("true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True),
    **dict.fromkeys(("false", "0", "falsch", "faux", "falso", "onwaar"), False),
}


@dataclass(frozen=True)
class Rows:
    """Some of the columns in `TYPES`, and `row`, from which `place` finds a row's file and line.

    XML states how rows nest, so its rows also have `flags`.
    """

    frame: pl.DataFrame
    locate: Callable[[int], str]

    def place(self, index: int) -> str:
        return self.locate(self.frame["row"][index])

    def refuse(self, bad: pl.Series, column: str, cause: str) -> None:
        """Raises for the first bad row, if there is one."""
        if bad.any():
            index = bad.arg_true()[0]
            value = self.frame[column][index]
            shown = quoted(str(value)) if value not in (None, "") else "missing"
            raise InputError(f"{self.place(index)}: {column} is {shown}, {cause}")

    def typed(self) -> "Rows":
        """Turns the columns that are still text, but should not be, into values."""
        values = [
            self._truth(name) if name == "success" else self._numbers(name)
            for name, kind in self.frame.schema.items()
            if TYPES.get(name, kind) != kind
        ]
        return replace(self, frame=self.frame.with_columns(values)) if values else self

    def _numbers(self, name: str) -> pl.Series:
        numbers = self.frame[name].cast(pl.Int64, strict=False)
        if numbers.has_nulls():
            # Three zeros are left alone: "1.000" is a thousand in much of the world.
            plain = self.frame[name].str.strip_chars().str.replace(r"[.,]00?$", "")
            numbers = plain.cast(pl.Int64, strict=False)
            rounded = plain.str.contains(r"^\d([.,]\d+)?[eE]\+?\d+$")
            self.refuse(rounded, name, f"which was rounded and has lost its last digits. {SAVED_AGAIN}")
            self.refuse(numbers.is_null(), name, f"where a plain whole number belongs. {SAVED_AGAIN}")
        return numbers

    def _truth(self, name: str) -> pl.Series:
        words = self.frame[name].str.strip_chars().str.to_lowercase()
        truth = words.replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
        self.refuse(truth.is_null(), name, "where true or false belongs. Mend or remove the row.")
        return truth
