"""Timestamps that JMeter wrote as dates, under `jmeter.save.saveservice.timestamp_format`."""

from dataclasses import replace

import polars as pl

from loadfuse.errors import InputError
from loadfuse.results.rows import Rows
from loadfuse.wording import quoted

_ADVICE = (
    "Save results with jmeter.save.saveservice.timestamp_format=ms, or with the year first and the seconds "
    "kept, as in 2024-02-24 07:42:21.256."
)
_PARTS = (
    r"^\s*(?<a>\d{1,4})(?<mark>[-/.])(?<b>\d\d?)[-/.](?<c>\d{1,4}),?[ T_]"
    r"(?<hour>\d\d?):(?<minute>\d\d):(?<second>\d\d)(?:[.,:](?<fraction>\d{1,9}))?"
    r" ?(?<half>[AP]M)? ?(?<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?\s*$"
)
# Which of a date's three numbers are the year, the month and the day.
_YEAR_FIRST, _DAY_FIRST, _MONTH_FIRST = "abc", "cba", "cab"


class Dates:
    """Reads one file's dates, all in the order of day and month that its first rows settle."""

    def __init__(self) -> None:
        self._order = ""

    def as_epoch_ms(self, rows: Rows) -> Rows:
        parts = rows.frame["timeStamp"].cast(pl.String).str.extract_groups(_PARTS).struct.unnest()
        unread = parts["a"].is_null()
        rows.refuse(unread, "timeStamp", f"which is no date with a time to the second. {_ADVICE}")
        if parts.is_empty():
            return rows
        self._order = self._order or _settle_order(rows, parts)
        stamps = _epoch_ms(parts, self._order)
        rows.refuse(stamps.is_null(), "timeStamp", f"which is an impossible date. {_ADVICE}")
        return replace(rows, frame=rows.frame.with_columns(timeStamp=stamps))


def _settle_order(rows: Rows, parts: pl.DataFrame) -> str:
    if len(parts["a"][0]) == 4:
        return _YEAR_FIRST
    day_first, month_first = _epoch_ms(parts, _DAY_FIRST), _epoch_ms(parts, _MONTH_FIRST)
    if parts["mark"][0] == "." or day_first.null_count() < month_first.null_count():
        return _DAY_FIRST
    if day_first.null_count() == month_first.null_count() == 0:
        raise InputError(
            f"{rows.place(0)}: timeStamp is {quoted(rows.frame['timeStamp'][0])}, which could have the day "
            f"or the month first. {_ADVICE}"
        )
    return _MONTH_FIRST


def _epoch_ms(parts: pl.DataFrame, order: str) -> pl.Series:
    """Null where there is no such date or time. A time without a zone is taken as UTC."""
    year, month, day = (pl.col(name) for name in order)
    hour, minute, second = (pl.col(one).cast(pl.Int64, strict=False) for one in ("hour", "minute", "second"))
    year = pl.when(year.str.len_bytes() == 2).then("20" + year).otherwise(year)
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    zone = pl.col("zone").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    minutes = (date.cast(pl.Int64) * 24 + hour) * 60 + minute
    minutes -= zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)
    ms = pl.col("fraction").fill_null("").str.pad_end(3, "0").str.head(3).cast(pl.Int64, strict=False)
    possible = (hour < 24) & (minute < 60) & (second < 60)
    return parts.select(pl.when(possible).then((minutes * 60 + second) * 1000 + ms)).to_series()
