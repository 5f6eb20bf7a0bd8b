"""Numbers and durations as people type them. Each raises ValueError with the way out."""

import re

from loadfuse.wording import quoted

NUMBER = r"(?:\d+(?:[.,]\d+)*\.?|\.\d+)"
DURATION = rf"(?:{NUMBER}\s*(?:hours?|h|minutes?|mins?|ms|m|seconds?|secs?|s)?(?![a-z])\s*){{1,3}}"
LONGEST_DURATION_S = 24 * 3600

_SECONDS_PER = {"h": 3600, "m": 60, "s": 1, "": 1}


def number(text: str) -> float:
    """Reads `2000`, `2000.0` and `1,5`, and refuses `2,000`, which reads two ways."""
    text = text.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        whole, decimal = text.replace(",", ""), float(text.replace(",", "."))
        raise ValueError(f"{quoted(text)} is ambiguous. Write {whole} or {decimal:g}")
    if not re.fullmatch(r"\+?(\d{1,15}([.,]\d*)?|\.\d+)", text):
        raise ValueError(f"{quoted(text)} is not a number of 0 or more. Write it like 10 or 2.5")
    return float(text.replace(",", "."))


def digits(value: float) -> str:
    """Writes a number so that `number` reads it back."""
    return f"{value:.9f}".rstrip("0").rstrip(".")


def duration_s(text: str) -> int:
    """Reads `90`, `90s`, `1.5m` and `1m30s`."""
    lowered = text.strip().lower()
    if not re.fullmatch(DURATION, lowered):
        raise ValueError(f"{quoted(text)} is not a duration. Write it like 30s, 2m or 1h")
    seconds = sum(
        number(figure) * (0.001 if unit == "ms" else _SECONDS_PER[unit[:1]])
        for figure, unit in re.findall(rf"({NUMBER})\s*([a-z]*)", lowered)
    )
    if abs(seconds - round(seconds)) > 1e-6 or seconds > LONGEST_DURATION_S:
        raise ValueError(f"{quoted(text.strip())} must be whole seconds, and at most 24h")
    return round(seconds)
