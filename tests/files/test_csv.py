import csv
import gzip
import re

import pytest

from loadfuse.errors import InputError
from loadfuse.results.csv import reader as csv_results
from tests.files.results import Row
from tests.support.jtl import HEADER, T0, Sample, as_csv

SAMPLES = [
    Sample("Home", 0, 100),
    Sample(
        'say "a;b|c",\n\tthen é',
        1000,
        2500,
        success=False,
        code="Non HTTP response code: x",
        message="a\r\nb",
    ),
    Sample("007", 5000, 30, code="", size=5_000_000_000),
]
ROWS = sorted(Row(sample.label, sample.start, sample.start + sample.elapsed) for sample in SAMPLES)
TEXT = as_csv(SAMPLES)
BODY = as_csv(SAMPLES, header=False)
LINE = as_csv([Sample()], header=False)
OLD = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success"


def test_every_column_reaches_the_batch(read):
    result = read(TEXT)
    assert result.rows == ROWS
    assert result.elapsed_ms == [100, 2500, 30]
    assert result.errors == [0, 1, 0]
    assert result.received_bytes == [512, 512, 5_000_000_000]
    assert [result.codes[code] for code in result.code] == ["200", "Non HTTP response code: x", ""]
    constant = ("latency_ms", "connect_ms", "threads", "count", "element", "engine")
    assert [set(getattr(result, name)) for name in constant] == [{7}, {2}, {3}, {1}, {0}, {0}]
    assert (result.missing, result.notes) == (frozenset(), [])


FORMS = {
    "semicolons": as_csv(SAMPLES, delimiter=";"),
    "tabs": as_csv(SAMPLES, delimiter="\t"),
    "pipes": as_csv(SAMPLES, delimiter="|"),
    "crlf": as_csv(SAMPLES, lineterminator="\r\n"),
    "all quoted": as_csv(SAMPLES, quoting=csv.QUOTE_ALL),
    "reversed columns": as_csv(SAMPLES, columns=",".join(reversed(HEADER.split(",")))),
    "variables": as_csv(SAMPLES, columns=HEADER + ",user,x").replace("user,x", '"user","label"'),
    "upper-case header": HEADER.upper() + "\n" + BODY,
    "spreadsheet truth": TEXT.replace("true", "TRUE").replace("false", "False"),
    "german truth": TEXT.replace("true", "WAHR").replace("false", "FALSCH"),
    "decimal zeros": TEXT.replace(",2500,", ", 2500.00 ,"),
    "bom and sep": "\ufeffsep=;\n" + as_csv(SAMPLES, delimiter=";"),
    "title": "Nightly run, build 7\n,,,\n\n" + TEXT,
    "empty rows": f"{HEADER}\n\n,,,,,,,,,,,,,,,,\n{BODY}\r\n\n",
    "trailing delimiters": as_csv(SAMPLES, lineterminator=",,\n"),
    "trailing delimiters, no last line break": as_csv(SAMPLES, lineterminator=",\n").rstrip(),
    "repeated header": as_csv(SAMPLES[:1]) + "\ufeff" + as_csv(SAMPLES[1:]),
    "no last line break": TEXT.rstrip(),
    "gzip": gzip.compress(TEXT.encode()),
    "two gzip members": gzip.compress(TEXT[:200].encode()) + gzip.compress(TEXT[200:].encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file_read_alike(read, form):
    result = read(FORMS[form])
    assert (result.rows, result.errors, result.latency_ms) == (ROWS, [0, 1, 0], [7, 7, 7])


@pytest.mark.parametrize(
    "columns",
    [
        f"{OLD},bytes,Latency",
        f"{OLD},bytes,grpThreads,allThreads,Latency",
        f"{OLD},failureMessage,bytes,grpThreads,allThreads,Latency,IdleTime",
        HEADER.replace(",URL", ""),
        HEADER,
    ],
)
def test_without_a_header_the_default_layouts_are_known(read, columns):
    result = read(as_csv(SAMPLES, columns=columns, header=False))
    assert (result.rows, result.latency_ms, result.received_bytes[0]) == (ROWS, [7, 7, 7], 512)
    assert "there is no header" in result.notes[0]


def test_a_first_sample_that_mentions_column_names_is_no_header(read):
    assert read(as_csv([Sample("Connect", message="Success")], header=False)).rows == [Row("Connect", 0, 100)]


def test_a_space_after_each_delimiter_is_no_part_of_a_name(read):
    result = read(as_csv([Sample()]).replace(",", ", "))
    assert (result.labels, result.codes) == (["Home"], ["200"])
    assert read(as_csv([Sample(" Home")])).labels == [" Home"]


def test_missing_columns_read_zero_and_are_named(read):
    result = read(as_csv(SAMPLES, columns="elapsed,timeStamp"))
    assert result.missing == {
        "label",
        "code",
        "errors",
        "latency_ms",
        "connect_ms",
        "received_bytes",
        "threads",
    }
    assert (result.labels, result.errors, result.latency_ms) == ([""], [0, 0, 0], [0, 0, 0])


def test_sample_and_error_counts(read):
    text = "timeStamp,elapsed,label,responseCode,success,SampleCount,ErrorCount\n"
    text += f"{T0},50,queue,200,false,10,1\n{T0 + 1000},50,empty,404,false,0,0\n"
    text += f"{T0 + 9000},4000,sum,,false,100,30\n"
    result = read(text)
    assert (result.count, result.errors, result.elapsed_ms) == ([10, 1, 100], [1, 1, 30], [50, 50, 4000])
    assert Row("sum", 8960, 9000) in result.rows  # mode=Statistical stamps the end, and adds up the times
    dashboard = read(text, dashboard=True)
    assert (dashboard.count, dashboard.errors) == ([1, 1, 1], [1, 1, 1])


@pytest.mark.parametrize(
    ("stamp", "ms"),
    [
        ("2023-11-14 22:15:23.256", 256),
        ("2023/11/14 22:15:23", 0),
        ('"2023-11-14 22:15:23,5"', 500),
        ("2023-11-14T23:45:23.001+01:30", 1),
        ("2023-11-14T17:15:23-0500", 0),
        ("2023-11-14T22:15:23Z", 0),
        ("11/14/23 22:15:23", 0),
        ("14/11/2023 22:15:23", 0),
        ("11/14/2023 10:15:23 PM", 0),
        ("14.11.2023 22:15:23.007", 7),
    ],
)
def test_dates(read, stamp, ms):
    assert read(TEXT[: len(HEADER) + 1] + LINE.replace(str(T0), stamp)).start_ms == [T0 + ms]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (LINE.replace(str(T0), "1.7E+12"), "rounded"),
        (LINE.replace(str(T0), '"1,7E+12"'), "rounded"),
        (LINE.replace(str(T0), "0"), "more than 5 years"),
        (LINE.replace(str(T0), str(T0 + 10**12)), "more than 5 years"),
        (LINE.replace(str(T0), str(T0 * 1000)), "no count of milliseconds"),
        (LINE.replace(",100,", ",-100,"), 'elapsed is "-100", which is negative'),
        (LINE.replace(",100,", ",1.000,"), 'elapsed is "1.000"'),
        (LINE.replace(",100,", ",,"), "elapsed is missing"),
        (LINE.replace(",100,", f",{2**63 - 1},"), "more than 5 years"),
        (LINE.replace(",7,0,", f",7,{2**63 - 1},"), "more than 5 years"),
        (LINE.replace("true", "maybe"), 'success is "maybe"'),
        (LINE.replace("Home", "x" * 10_001), "longer than 10,000 characters"),
        (LINE[:30] + "\n", "has 6 fields"),
        (LINE[:-2] + LINE, "has 33 fields"),
        (LINE.replace("Home", '"Home'), "quote"),
        (LINE.replace("Home", 'Ho"me') * 2, "quote"),
        (LINE.replace("Home", "é").encode("latin-1"), "not UTF-8"),
        ("timeStamp,elapsed,label\n", "a file of their own"),
    ],
    ids=lambda value: value[:30],
)
def test_a_corrupt_row_is_refused_with_its_line(read, row, cause):
    row = row.encode() if isinstance(row, str) else row
    with pytest.raises(InputError, match=rf"1\.jtl:7: .*{re.escape(cause)}"):
        read(TEXT.encode() + row + LINE.encode() * 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER + "\n", "no whole sample"),
        ("label,success\nHome,true\n", "no timeStamp column"),
        ("timeStamp,label\n1,Home\n", "no elapsed column"),
        ("Home,200,OK\n" + LINE, "found no header"),
        (LINE.replace("\n", ",extra\n"), "saves 18 columns by default"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (TEXT.replace("\n", "\r"), "lone CR"),
        (LINE.replace(str(T0), str(T0 // 1000)), "no count of milliseconds"),
        (LINE.replace(str(T0), "1700000000000") * 30, "rounded"),
        (LINE.replace(str(T0), "2023/02/30 10:00:00"), "impossible date"),
        (LINE.replace(str(T0), "2023/02/03 25:00:00"), "impossible date"),
        (LINE.replace(str(T0), "01/02/2024 10:00:00"), "day or the month first"),
        (LINE.replace(str(T0), "2024-01-02 10:00"), "to the second"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-8] + bytes(8), "gzip data is damaged"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_file_that_cannot_be_read_right_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("columns", [HEADER, OLD])
def test_a_last_row_cut_anywhere_is_left_out_with_a_note(read, columns):
    whole, last = as_csv(SAMPLES[:1], columns=columns), as_csv(SAMPLES[1:2], columns=columns, header=False)
    for length in range(1, len(last.encode()) - 1):
        result = read(whole.encode() + last.encode()[:length])
        assert result.rows == [Row("Home", 0, 100)]
        assert "on line 3, is cut off" in result.notes[0]


def test_cut_gzip_gives_what_is_whole(read):
    result = read(gzip.compress(as_csv(Sample(start=i * 7919) for i in range(200)).encode())[:-100])
    assert 100 < len(result.rows) < 200
    assert "gzip data is cut off" in result.notes[0]


@pytest.mark.usefixtures("small_blocks")
class TestAcrossBlocks:
    @pytest.mark.parametrize("message", ["OK", 'many\n"lines"\n' * 200])
    def test_lines_are_counted(self, read, message):
        text = as_csv([Sample(message=message), *[Sample()] * 40]) + "\n" + LINE * 40
        with pytest.raises(InputError, match=f":{text.count(chr(10)) + 1}: elapsed"):
            read(text + LINE.replace(",100,", ",-1,") + LINE)

    def test_the_first_dates_settle_the_order_of_day_and_month(self, read):
        text = (
            LINE.replace(str(T0), "31/01/2024 23:59:59") * 40
            + LINE.replace(str(T0), "01/02/2024 00:00:00") * 40
        )
        starts = read(text).start_ms
        assert (len(starts), max(starts) - min(starts)) == (80, 1000)

    def test_an_endless_row_is_refused(self, read, monkeypatch):
        monkeypatch.setattr(csv_results, "MAX_RECORD_BYTES", 5000)
        with pytest.raises(InputError, match=":7: this row has a quote that is never closed"):
            read(TEXT + '1,2,"' + "text\n" * 2000)
