"""Azure Load Testing's auto stop, as rules."""

from dataclasses import replace

from loadfuse.errors import Place
from loadfuse.rules.model import Rule
from loadfuse.rules.quantities import digits
from loadfuse.rules.syntax import parse_rule

DEFAULT_ERROR_PCT = 90
DEFAULT_WINDOW_S = 60
MOST_CRITERIA = 50


def _built_in(text: str) -> Rule:
    return replace(parse_rule(text, Place("auto stop")), is_built_in=True)


def error_stop(error_pct: float = DEFAULT_ERROR_PCT, window_s: int = DEFAULT_WINDOW_S) -> Rule:
    operator = ">=" if error_pct else ">"  # 0 means any error
    return _built_in(f"percentage(error) {operator} {digits(error_pct)} over {window_s}s, stop")


def user_stop(users: float) -> Rule:
    return _built_in(f"max(threads_per_engine) >= {digits(users)} so far, stop")
