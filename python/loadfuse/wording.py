"""Numbers, times and users' text, worded alike wherever they are shown."""

import re

TO_ALLOW = "(--allow-unjudged lets such a run pass)"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal, reorder a line or break an XML file."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> str:
    """Users' text inside a message, cut to a readable length."""
    return f'"{printable(text if len(text) <= 200 else text[:197] + "...")}"'


def amount(value: float | None, unit: str = "") -> str:
    """`1,240 ms`, `0.25 %`, or `-` for no value."""
    if value is None:
        return "-"
    digits = f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{digits} {unit}".rstrip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock_time(elapsed_ms: float) -> str:
    """`04:12`, or `1:04:12` from the first hour on."""
    minutes, seconds = divmod(max(0, round(elapsed_ms / 1000)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"
