"""Azure Load Testing's auto stop, as rules."""

from loadfuse.errors import Place
from loadfuse.rules.model import Rule
from loadfuse.rules.quantities import digits
from loadfuse.rules.syntax import parse_rule

DEFAULT_ERROR_PCT = 90
DEFAULT_WINDOW_S = 60
MOST_CRITERIA = 50

_PLACE = Place("auto stop")


def error_stop(error_pct: float = DEFAULT_ERROR_PCT, window_s: int = DEFAULT_WINDOW_S) -> Rule:
    operator = ">=" if error_pct else ">"  # 0 means any error
    return parse_rule(f"percentage(error) {operator} {digits(error_pct)} over {window_s}s, stop", _PLACE)


def user_stop(users: float) -> Rule:
    return parse_rule(f"max(threads_per_engine) >= {digits(users)} so far, stop", _PLACE)
