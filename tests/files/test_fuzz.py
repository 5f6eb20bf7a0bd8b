"""Damaged files are read or refused: they never crash a reader, or lose a sample without a word."""

import random

import pytest

from loadfuse.errors import InputError
from loadfuse.jmeter.plan import read_elements, with_plan_level_element
from tests.support.jtl import T0, Sample, as_csv, as_xml, transaction
from tests.support.plans import bare_autostop, plan, user_variables

ROUNDS = 60
SAMPLES = [
    *(Sample(f"Request {i}", i * 200, message='a,"b"\nc' if i % 4 == 0 else "OK") for i in range(20)),
    transaction("Buy", 5000, 90, [Sample("Page", 5000, 90, [Sample("Page-0", 5000, 20)])]),
]
PIECES = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b"<",
    b">",
    b"&",
    b"/",
    b"9" * 19,
    b" ",
    b"<!--",
    b"${",
]


def damaged(data, chance):
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(data))
        data = data[:at] + chance.choice([b"", *PIECES]) + data[at + chance.choice([0, 1, 1, 5]) :]
    return data


@pytest.mark.parametrize(
    "text",
    [
        as_csv(SAMPLES),
        as_csv(SAMPLES, header=False),
        as_csv(SAMPLES).replace(str(T0)[:9], "2023-11-14 22:15:23."),
        as_xml(SAMPLES),
    ],
    ids=["csv", "no header", "dates", "xml"],
)
def test_results(read, text):
    chance = random.Random(1)
    rows, outcomes = len(read(text).rows), set()
    for _ in range(ROUNDS):
        data = damaged(text.encode(), chance)
        try:
            result = read(data)
        except InputError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        assert len(result.rows) >= rows or any("cut off" in note for note in result.notes), data
        assert min(result.elapsed_ms + result.latency_ms + result.received_bytes + result.threads) >= 0
    assert outcomes == {"read", "refused"}


def test_plans(tmp_path):
    chance = random.Random(1)
    text = plan(user_variables(limit="${__P(limit,5)}") + bare_autostop(error_rate="${limit}"))
    path, added = tmp_path / "plan.jmx", 0
    for _ in range(ROUNDS * 10):
        path.write_bytes(data := damaged(text.encode(), chance))
        try:
            before = read_elements(path, {})
        except InputError:
            continue
        path.write_bytes(with_plan_level_element(data, bare_autostop().removesuffix("<hashTree/>").encode()))
        after = read_elements(path, {})
        assert after[: len(before)] == before
        added += len(after) - len(before)
    assert added > 20
