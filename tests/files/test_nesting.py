import random

import pytest

from loadfuse.model.dimensions import NESTED, TRANSACTION, UNMEASURED
from tests.files.results import Row
from tests.support.jtl import T0, Sample, as_csv, as_xml, csv_rows, flattened, transaction

URL = "https://shop.example/"


def cut_parent(label, start, elapsed, children=()):
    return transaction(label, start, elapsed, children, message="")


def blank(label, start, elapsed, children=(), **others):
    return Sample(label, start, elapsed, list(children), message="", data_type="", latency=0, **others)


# What JMeter wrote, and the label and flags of each row that must come of it.
CASES = {
    "redirects and resources": (
        [
            Sample(
                "Page",
                0,
                90,
                [Sample("Page-0", 0, 30), Sample("Page-1", 30, 60, [Sample("Page-1-0", 30, 5)])],
            )
        ],
        ["Page"],
    ),
    "a millisecond outside": (
        [
            Sample(
                "Page", 10, 90, [Sample("Page-0", 9, 30), Sample("Page-1", 40, 61), Sample("Page-2", 101, 0)]
            )
        ],
        ["Page"],
    ),
    "sometimes no time at all": (
        [
            Sample("Page", at, ms, [Sample("Page-0", at, 0), Sample("Page-1", at, ms)])
            for at, ms in [(0, 0), (9, 1)]
        ],
        ["Page", "Page"],
    ),
    "samplers with numbers that take no time": (
        [
            Sample("HP", 0, 1),
            Sample("HP-0", 1, 0),
            Sample("HP-1", 1, 1),
            Sample("HP", 2, 0),
            Sample("HP-0", 2, 0),
        ],
        ["HP", "HP-0", "HP-1", "HP", "HP-0"],
    ),
    "a quick sampler named by URL, after a page": (
        [Sample("Page", 0, 9, [Sample(f"{URL}a.png", 2, 5)]), Sample(URL, 9, 0), Sample(URL, 9, 1)],
        ["Page", URL, URL],
    ),
    "a downloading thread": (
        [
            Sample(
                "Page",
                0,
                90,
                [Sample("Page-0", 0, 80, [Sample("Page-0-0", 5, 9, thread="Get-1", threads=0)])],
            )
        ],
        ["Page"],
    ),
    "renaming off": ([Sample("Page", 0, 90, [Sample(URL, 0, 30), Sample(f"{URL}a.png", 90, 0)])], ["Page"]),
    "renaming off, parent named by its URL": (
        [Sample(URL, 0, 90, [Sample(URL, 0, 90, size=9), Sample(f"{URL}a.png", 30, 20)])],
        [URL],
    ),
    "samplers with numbers": (
        [Sample("HP", 0, 100), Sample("HP-0", 100, 1), Sample("HP", 200, 50), Sample("HP-1", 250, 0)],
        ["HP", "HP-0", "HP", "HP-1"],
    ),
    "another thread's sampler": (
        [Sample("HP", 0, 100), Sample("HP-0", 9, 9, thread="B 1-2")],
        ["HP", "HP-0"],
    ),
    "samplers named by URL": (
        [Sample(URL, 0, 0), Sample(URL, 0, 5), Sample(URL, 5, 0), Sample(URL, 5, 1), Sample(URL, 6, 1)],
        [URL] * 5,
    ),
    "samplers named by URL, as the clock steps back": ([Sample(URL, 0, 30), Sample(URL, 29, 1)], [URL] * 2),
    "threads that share a name": (
        [Sample(URL, 0, 100), Sample(URL, 10, 20), Sample(URL, 50, 100)],
        [URL] * 3,
    ),
    "plain transaction": (
        [Sample("Step-0", 1, 10), Sample("Step-1", 11, 10), transaction("Step", 0, 20, latency=14)],
        ["Step-0", "Step-1", ("Step", TRANSACTION)],
    ),
    "parent samples": (
        [
            transaction(
                "Step", 0, 90, [Sample("Step-1", 0, 10), transaction("In", 10, 80, [Sample("A", 90, 0)])]
            ),
            Sample("After", 90, 10),
        ],
        [("Step", TRANSACTION), ("Step-1", NESTED), ("In", TRANSACTION | NESTED), ("A", NESTED), "After"],
    ),
    "a sampler named after its transaction": (
        [transaction("Buy", 0, 90, [Sample("Buy", 0, 90, [Sample("Buy-0", 0, 40)])])],
        [("Buy", TRANSACTION), ("Buy", NESTED)],
    ),
    "cut parent, known by its children": (
        [Sample("Before", 0, 0), cut_parent("Buy", 0, 50, [Sample("Cart", 10, 40)])],
        ["Before", ("Buy", TRANSACTION), ("Cart", NESTED)],
    ),
    "cut parents that only touch their request, known by one that holds it": (
        [
            cut_parent("Buy", 0, 50, [Sample("Cart", 10, 40)]),
            cut_parent("Buy", 60, 0, [Sample("Cart", 60, 0)]),
            transaction("Buy", 70, 1, [Sample("Cart", 71, 0, thread="B")], message="", thread="B"),
            transaction("Buy", 0, 85, [Sample("Cart", 64, 22, thread="C")], message="", thread="C"),
        ],
        [("Buy", TRANSACTION), ("Cart", NESTED)] * 4,
    ),
    "cut parent of samplers named by URL": (
        [cut_parent("Buy", 0, 50, [Sample(URL, 10, 40)])],
        [("Buy", TRANSACTION), (URL, NESTED)],
    ),
    "renaming off, a downloading thread": (
        [
            Sample(
                "Page",
                0,
                9,
                [Sample(URL, 0, 5, [Sample(URL, 1, 2, thread="", threads=0)]), Sample(URL, 9, 0)],
            )
        ],
        ["Page"],
    ),
    "cut parents, known by their label": (
        [
            transaction("Buy", 0, 9),
            cut_parent("Buy", 20, 0),
            cut_parent("Buy", 30, 9, [Sample("Buy-1", 30, 9)]),
        ],
        [("Buy", TRANSACTION)] * 3 + [("Buy-1", NESTED)],
    ),
    "cut parents that begin as the last one ends, by either clock": (
        [
            sample
            for at, early_ms in [(0, 0), (100, 1)]
            for sample in (
                transaction("Buy", at, 9),
                blank("Buy", at + 9 - early_ms, 0, code="", size=0, tag="sample"),
            )
        ],
        [("Buy", TRANSACTION), ("Buy", TRANSACTION | UNMEASURED)] * 2,
    ),
    "a request with no message and no time, last in the transaction of its name": (
        [blank("Buy", 9, 0), transaction("Buy", 0, 9, latency=1)],
        ["Buy", ("Buy", TRANSACTION)],
    ),
    "a transaction whose condition was false": (
        [transaction("Buy", 0, 0, calls=0), transaction("Buy", 5, 9, calls=10)],
        [("Buy", TRANSACTION | UNMEASURED), ("Buy", TRANSACTION)],
    ),
    "a plain transaction inside a parent sample": (
        [
            transaction("In", 0, 0, thread="", size=0, threads=0),
            transaction("Out", 0, 9, [Sample("A", 0, 9)]),
        ],
        [("In", TRANSACTION | UNMEASURED), ("Out", TRANSACTION), ("A", NESTED)],
    ),
    "nested parents, cut before their first request": (
        [
            transaction("Out", 0, 9, [transaction("In", 0, 9, [Sample("A", 0, 9)])]),
            blank("Out", 20, -T0 - 20, [blank("In", 20, 0, code="", tag="sample")], code="", tag="sample"),
        ],
        [
            *[("Out", TRANSACTION), ("In", TRANSACTION | NESTED), ("A", NESTED)],
            *[("Out", TRANSACTION | UNMEASURED), ("In", TRANSACTION | NESTED | UNMEASURED)],
        ],
    ),
    "an empty parent, a millisecond outside the one that holds it": (
        [
            transaction("Out", 0, 9, [transaction("In", 0, 9, [Sample("A", 0, 9)])]),
            cut_parent("Out", 20, 9, [Sample("A", 20, 9), blank("In", 30, 0, code="", tag="sample")]),
        ],
        [
            *[("Out", TRANSACTION), ("A", NESTED)] * 2,
            ("In", TRANSACTION | NESTED),
            ("In", TRANSACTION | NESTED | UNMEASURED),
        ],
    ),
    "requests with no message": (
        [blank("Ping", 0, 50, [Sample("Ping-0", 0, 20)]), Sample("Next", 50, 0), blank("Ping", 50, 5)],
        ["Ping", "Next", "Ping"],
    ),
    "a request with no message, named after its transaction": (
        [blank("Buy", 1, 50), transaction("Buy", 0, 52, latency=1)],
        ["Buy", ("Buy", TRANSACTION)],
    ),
}


@pytest.mark.parametrize("write", [as_csv, as_xml])
@pytest.mark.parametrize("case", CASES)
def test_each_row_is_known_for_what_it_is(read, case, write):
    samples, expected = CASES[case]
    expected = sorted((row, 0) if isinstance(row, str) else row for row in expected)
    result = read(write(samples))
    assert sorted((row.label, row.flags) for row in result.rows) == expected
    assert sorted(result.labels) == sorted({label for label, _ in expected})
    left_out = len(flattened(samples)) - len(expected)
    assert [note.split()[2] for note in result.notes if "Left out" in note] == (
        [str(left_out)] if left_out else []
    )


@pytest.mark.parametrize("write", [as_csv, as_xml])
def test_the_dashboard_counts_rows(read, write):
    samples = [
        transaction("Buy", 0, 50, [Sample("Page", 0, 50, [Sample("Page-0", 0, 20)])], idle=900),
        transaction("Nothing", 1000, 0, calls=0),
        cut_parent("Buy", 2000, 0),
    ]
    result = read(write(samples), dashboard=True)
    assert result.rows == [
        Row("Buy", 0, 50, TRANSACTION),
        Row("Buy", 2000, 2000),
        Row("Page", 0, 50),
        Row("Page-0", 0, 20),
    ]
    assert "1 empty transaction" in result.notes[0]


@pytest.mark.usefixtures("small_blocks")
class TestCutParents:
    @pytest.mark.parametrize("write", [as_csv, as_xml])
    def test_they_take_as_long_as_their_requests(self, read, write):
        def visit(thread, times_ms):
            steps = [Sample("Step", 9000 * at, ms, thread=thread) for at, ms in enumerate(times_ms)]
            steps[0].children.append(Sample("Step-0", 0, 5, thread=thread))
            end = steps[-1].start + steps[-1].elapsed - 1  # by the parent's own clock
            return transaction("Buy", 0, end, steps, message="", thread=thread)

        others = [Sample("Other", 100 * at, 50, thread="B 1-1") for at in range(400)]
        earlier = transaction("Buy", -40, 40, [Sample("Step", -40, 40)])
        result = read(
            write([earlier, *others, visit("Users 1-1", [39, 20, 1]), visit("Users 1-2", [8, 7000])])
        )
        times = [
            ms for ms, flags in zip(result.elapsed_ms, result.flags, strict=True) if flags == TRANSACTION
        ]
        assert sorted(times) == [40, 60, 7008]

    def test_they_keep_their_time_where_requests_were_not_saved(self, read):
        result = read(as_csv([transaction("Buy", 0, 40), cut_parent("Buy", 50, 9000)]))
        assert result.elapsed_ms == [40, 9000]


def test_a_file_without_thread_counts_keeps_its_requests(read):
    columns = "timeStamp,elapsed,label,threadName"
    result = read(
        as_csv([Sample("Page", 0, 5000)]), as_csv([Sample(URL, 10, thread="B 1-1")], columns=columns)
    )
    assert len(result.rows) == 2


def simulated_run(seed):
    """Top-level samples in the order in which JMeter writes them, and the rows that they stand for."""
    chance = random.Random(seed)
    written, expected = [], []

    def request(thread, start, flags):
        label, elapsed = chance.choice(["Page", "Page-7", "Step-1", "Api"]), chance.choice([5, 80, 700, 4000])
        sample = Sample(label, start, elapsed, thread=thread)
        if label in ("Page", "Step-1"):
            for number in range(chance.randrange(4)):
                offset = chance.randrange(elapsed) if number else 0
                name = f"{URL}{number}.png" if seed % 2 else f"{label}-{number}"
                sample.children.append(
                    Sample(name, start + offset, chance.randint(1, elapsed - offset), thread=thread)
                )
        expected.append(Row(label, start, start + elapsed, flags))
        return sample

    for thread in ("Users 1-1", "Users 1-2", "Users 1-3"):
        now = chance.randrange(1000)
        for kind in [*chance.choices(["request", "plain", "parent"], k=12), "parent", "cut"]:
            start, children = now, []
            for _ in range(chance.randint(1, 3)):
                children.append(request(thread, now, NESTED * (kind in ("parent", "cut"))))
                now += children[-1].elapsed
            if kind in ("request", "plain"):
                written += children
                children = []
            if kind != "request":
                others = {"message": ""} if kind == "cut" else {"latency": 9 * (kind == "plain")}
                written.append(transaction("Step", start, now - start, children, thread=thread, **others))
                expected.append(Row("Step", start, now, TRANSACTION))
            now += chance.choice([0, 300])
    return sorted(written, key=lambda sample: sample.start + sample.elapsed), sorted(expected)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(4))
class TestSimulatedRuns:
    @pytest.mark.parametrize("write", [as_csv, as_xml])
    def test_as_written(self, read, seed, write):
        samples, expected = simulated_run(seed)
        assert read(write(samples)).rows == expected

    def test_in_any_order(self, read, seed):
        samples, expected = simulated_run(seed)
        rows = flattened(samples)
        random.Random(seed).shuffle(rows)
        result = read(csv_rows(rows), unneeded=frozenset({"nested"}))
        assert result.rows == sorted(row._replace(flags=row.flags & TRANSACTION) for row in expected)
