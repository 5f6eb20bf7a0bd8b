import errno
import gzip
import io
import random
import sys
import tempfile
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadfuse.errors import InputError
from tests.files.results import Row, read_files
from tests.support.jtl import HEADER, T0, Sample, as_csv, as_xml, transaction

MINUTE = 60_000


@pytest.mark.parametrize("write", [as_csv, as_xml])
def test_idle_time_lengthens_a_sample_but_not_its_elapsed_time(read, write):
    text = write([transaction("Buy", 5000, 100, idle=900), transaction("Parallel", 9000, 100, idle=-40)])
    assert [row[1:3] for row in read(text).rows] == [(5000, 6000), (9000, 9060)]
    assert [row[1:3] for row in read(text, timestamps="end").rows] == [(4000, 5000), (8940, 9000)]
    assert read(text).elapsed_ms == [100, 100]


@pytest.mark.parametrize(
    ("spans", "runs"),
    [
        ([(0, 100), (30 * MINUTE + 100, 5)], [(0, 2)]),
        ([(0, 100), (30 * MINUTE + 101, 5)], [(0, 1), (30 * MINUTE + 101, 1)]),
        ([(0, 100), (50 * MINUTE, 5), (MINUTE, 90 * MINUTE)], [(0, 3)]),
        (
            [(9000 * MINUTE, 5), (7, 5), (0, 2000), (99 * MINUTE, 5)],
            [(0, 2), (99 * MINUTE, 1), (9000 * MINUTE, 1)],
        ),
    ],
)
def test_half_an_hour_with_nothing_in_progress_ends_a_run(read, spans, runs):
    samples = [Sample("Home", *span) for span in spans for _ in range(20)]
    result = read(as_csv(samples))
    assert [(start - T0, sum(map(len, batches)) // 20) for start, batches in result.runs] == runs
    assert any(f"results hold {len(runs)} runs" in note for note in result.notes) == (len(runs) > 1)


def test_engines(read):
    remote = [
        Sample(start=1000, thread="a.example:1099-Users 1-1"),
        Sample(start=2000, thread="10.0.0.2-Users 1-1"),
    ]
    named = as_csv([Sample(start=3000)], columns=f"{HEADER},Hostname").replace(",\n", ",worker\n")
    result = read(as_csv(remote), named, as_csv([Sample(start=4000, thread="At 10:30-Users 1-1")]))
    assert result.engines[:3] == ["a.example:1099", "10.0.0.2", "worker"]
    assert result.engines[3].endswith("3.jtl")
    assert result.engine == [0, 1, 2, 3]
    assert result.engine_end_ms == [T0 + 1100, T0 + 2100, T0 + 3100, T0 + 4100]


def test_a_column_that_one_file_lacks_is_missing(read):
    assert read(as_csv([Sample()]), as_csv([Sample()], columns=HEADER.replace(",Latency", ""))).missing == {
        "latency_ms"
    }


def test_an_unneeded_column_is_not_read(read):
    assert read(as_csv([Sample()]), unneeded=frozenset({"connect_ms"})).connect_ms == [0]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(as_csv([Sample()]).encode()))))
    result = read_files(["-"])
    assert (result.rows, result.engines) == ([Row("Home", 0, 100)], ["standard input"])


def test_paths_that_cannot_be_read(tmp_path):
    for path in (tmp_path / "absent.jtl", tmp_path):
        with pytest.raises(InputError, match="cannot read this result file"):
            read_files([path])
    with pytest.raises(InputError, match="given twice"):
        read_files([tmp_path / "a.jtl", tmp_path / "." / "a.jtl"])


def test_one_empty_file_among_several_is_refused(read):
    with pytest.raises(InputError, match=r"2\.jtl: the file holds no whole sample"):
        read(as_csv([Sample()]), as_csv([]))


def test_a_full_disk_is_explained(read, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: io.BufferedRandom(Full()))
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        read(as_csv([Sample(), Sample(start=1)]))


def test_many_labels_keep_their_order_of_appearance(read):
    labels = [f"GET /orders/{number * 7919 % 120_011}" for number in range(120_000)]
    result = read("timeStamp,elapsed,label\n" + "".join(f"{T0},1,{label}\n" for label in labels))
    assert result.labels == labels
    assert result.label == list(range(len(labels)))


@pytest.mark.usefixtures("small_blocks")
class TestAcrossBlocks:
    @settings(derandomize=True, deadline=None, max_examples=25)
    @given(
        labels=st.lists(st.text('ab ,;"\n\té1', max_size=8), min_size=1, max_size=5),
        seed=st.integers(0, 1000),
        files=st.lists(st.sampled_from([as_csv, as_xml]), min_size=1, max_size=3),
    )
    def test_any_order_and_split_gives_every_row_once_in_whole_seconds(self, read, labels, seed, files):
        chance = random.Random(seed)
        samples = [
            Sample(
                chance.choice(labels),
                chance.randrange(40_000),
                chance.randrange(3000),
                size=chance.randrange(2**33),
            )
            for _ in range(90)
        ]
        result = read(*(write(samples[index :: len(files)]) for index, write in enumerate(files)))
        assert sorted(zip(result.start_ms, result.elapsed_ms, result.received_bytes, strict=True)) == sorted(
            (T0 + s.start, s.elapsed, s.size) for s in samples
        )
        assert result.rows == sorted(Row(s.label, s.start, s.start + s.elapsed) for s in samples)
        [(_, batches)] = result.runs
        assert len(batches) > 2
        assert all(a.end_ms.max() // 1000 < b.end_ms.min() // 1000 for a, b in pairwise(batches))

    def test_progress_rises_to_one(self, read):
        seen = []
        read(as_csv([Sample()] * 50), as_xml([Sample()] * 50), progress=seen.append)
        assert seen == sorted(seen)
        assert len(seen) > 5
        assert 0 < seen[0] < 0.2
        assert seen[-1] == 1


@pytest.mark.parametrize(
    ("starts_s", "elapsed_s", "note"),
    [
        ([0, 5, 130, 135, 440], 5, "may hold 3 runs"),
        ([440, 0, 135, 5, 130], 5, "may hold 3 runs"),
        ([0, 65, 130], 5, None),
        ([0, 300], 299, None),
        (range(0, 3600, 300), 5, None),
        ([0, 86_400], 5, "hold 2 runs"),
    ],
    ids=["appended", "shuffled", "a minute", "a hang", "paced", "told apart"],
)
def test_a_silence_that_may_hide_an_appended_run_draws_a_note(read, starts_s, elapsed_s, note):
    result = read(as_csv([Sample(start=1000 * start, elapsed=1000 * elapsed_s) for start in starts_s]))
    assert [each.partition(" (")[0] for each in result.notes] == ([f"The results {note}"] if note else [])


@pytest.mark.parametrize("write", [as_csv, as_xml])
def test_a_sampler_that_could_not_run_takes_the_time_of_its_neighbour(read, write):
    unrun = Sample("ERROR: com.example.Missing", -T0, 0, success=False)
    result = read(write([unrun, Sample(start=500), Sample(start=3000), unrun]))
    assert [row.start for row in result.rows if row.label == unrun.label] == [500, 3000]
    assert (sum(result.errors), result.notes[0][:32]) == (2, "2 samples with the timeStamp 0, ")
