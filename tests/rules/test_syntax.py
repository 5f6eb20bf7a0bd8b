import random
from dataclasses import replace

import pytest

from loadfuse.errors import InputError
from loadfuse.model.result import Action
from loadfuse.rules.model import Comparison, Scope, ScopeKind
from loadfuse.rules.syntax import parse_rule


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "avg(response_time_ms) > 300",
            {"limit": 300, "over_time": False, "action": Action.FAIL, "min_samples": 1},
        ),
        ("percentage(error) > 0.5", {"limit": 0.5}),
        ("percentage(error) > 0,5 %, continue", {"limit": 0.5, "action": Action.FAIL}),
        ("avg(latency) >1.5s", {"limit": 1500}),
        ("avg(latency) > 1.1 s so far", {"limit": 1100, "so_far": True, "min_samples": 20}),
        ("avg(latency) > 5 so far", {"limit": 5}),
        ("p999(latency) > 1", {"percentile": 99.9}),
        ("p9999(latency) > 1", {"percentile": 99.99}),
        ("p100(latency) > 1", {"percentile": 100}),
        ("median(latency) > 1", {"percentile": 50}),
        ("count(error) > 100, stop", {"so_far": True, "min_samples": 1}),
        ("percentage(error) >= 90 over 1m30s, stop", {"window_s": 90, "so_far": False, "min_samples": 2}),
        ("avg(requests_per_sec) < 50/s for 30s after 2m, stop", {"hold_s": 30, "warm_up_s": 120}),
        (
            "p95(latency) > 1 over 10 seconds with at least 50 samples, warn",
            {"window_s": 10, "min_samples": 50},
        ),
        ("avg(bytes_per_sec) > 2 MB/s", {"limit": 2 * 1024**2}),
        ("change(avg(requests_per_sec)) < -10%", {"limit": -10, "comparison": Comparison.CHANGE}),
        ("growth(p90(latency)) >= 50% over 30s", {"comparison": Comparison.GROWTH, "window_s": 30}),
        ("percentage(error except 429, 5xx) > 1", {"figure": "percentage(error except 429, 5xx)"}),
        ("GET http://a:1/b (x): max(latency) > 1", {"scope": Scope(ScopeKind.LABEL, "GET http://a:1/b (x)")}),
        ('"each(x)": max(latency) > 1', {"scope": Scope(ScopeKind.LABEL, "each(x)")}),
        ("each(^(?:a|b)$): max(latency) > 1", {"scope": Scope(ScopeKind.EACH, "^(?:a|b)$")}),
    ],
)
def test_rule_means_what_it_says(text, expected):
    rule = parse_rule(text)
    assert {name: getattr(rule, name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    ["AVG( responseTimeMs )>300MS", "average(response_time) > 300.0", "avg(response_time_ms)\u00a0>\t300"],
)
def test_other_spellings_are_the_same_rule(text):
    assert replace(parse_rule(text), text="") == replace(parse_rule("avg(response_time_ms) > 300"), text="")


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ("avg(error) > 5", 'supports only percentage, count. Try "percentage(error)"'),
        ("error() > 5.0", "is not one of response_time_ms"),
        ("avg(latncy) > 5", 'The nearest is "latency"'),
        ("avg(latency) = 5", "then >, >=, < or <="),
        ("avg(latency) > 2,000", "Write 2000 or 2"),
        ("avg(latency) > 5%", "takes the unit ms"),
        ("avg(latency) > -5", "never negative"),
        ("avg(latency) > 5 stop", "An action needs a comma"),
        ("avg(latency) > 5, halt", "not one of stop, fail or warn"),
        ("avg(latency) > 5 for 3s during lunch", '"during lunch" is not one of'),
        ("avg(latency) > 5 for 500ms", "whole seconds"),
        ("avg(latency) > 5 for 0s", "needs at least 1"),
        ("avg(latency) > 5 over 25h", "at most 24h"),
        ("avg(latency) > 5 over 5s so far", "choose either"),
        ("avg(latency) > 5 for 5s for 6s", "only once"),
        ("p101(latency) > 5", "up to 100"),
        ("p0.95(latency) > 5", "Try p95"),
        ("count(error) > 1; Pay: avg(latency) > 5, stop", "looks like two rules"),
        ("percentage(error) > 150", "at most 100"),
        ("count(requests) < 5, stop", 'Add "for 30s"'),
        ("growth(avg(latency)) > 5%", "needs a window"),
        ("change(avg(latency)) > 5%, stop", "compares whole runs"),
        ("matching((): avg(latency) > 5", "no regular expression"),
        ("a: max(active_threads) > 5", "takes no label"),
        ("x" * 20_000 + ": avg(latency) > 5", "at most 12,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_error_gives_the_place_the_text_and_the_way_out(text, way_out):
    with pytest.raises(InputError) as raised:
        parse_rule(text, "rules.yaml:7")
    assert str(raised.value).startswith(f'rules.yaml:7: "{text[:100]}')
    assert way_out in str(raised.value)


def test_mangled_text_is_a_rule_or_a_clear_error():
    rng = random.Random(0)
    originals = [
        "each(a+): growth(p99.5(latency)) >= 20% over 1m after 5s, stop",
        "A: percentage(error except 429) > 1,5 for 3s with 9 samples",
    ]
    pieces = [
        *"():,.%<>=-+ \n\0\x1b'\"\\{}9\u0663\u00b2",
        "9" * 400,
        "1." * 200,
        "(" * 500,
        "so far",
        "1 " * 300,
        "e9",
        "nan",
    ]
    accepted = 0
    for _ in range(5000):
        text = rng.choice(originals)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.choice([0, 0, 1, 6]) :]
        try:
            assert abs(parse_rule(text).limit) < 1e21
            accepted += 1
        except InputError as error:
            message = str(error)
        else:
            continue
        assert message.isprintable()
        assert len(message) < 1000
    assert 100 < accepted < 4000
