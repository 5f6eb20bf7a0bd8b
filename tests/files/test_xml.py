import gzip

import pytest

from loadfuse.errors import InputError
from loadfuse.results.xml import reader as xml_results
from tests.files.results import Row
from tests.support.jtl import T0, Sample, as_xml

SAMPLES = [Sample("Home", 0, 100), Sample("a <é>\n", 1000, 50, [Sample("a-0", 1000, 20)], success=False)]
ROWS = [Row("Home", 0, 100), Row("a <é>\n", 1000, 1050)]
TEXT = as_xml(SAMPLES)


def holding(body):
    return as_xml(SAMPLES[:1]).replace("</testResults>", f"{body}\n{Sample().xml()}</testResults>")


def test_every_attribute_reaches_the_batch(read):
    result = read(TEXT.replace('na="3"', 'na="3" sc="4" ec="1" hn="worker"'))
    assert result.rows == ROWS
    names = ("latency_ms", "connect_ms", "received_bytes", "threads", "count", "errors")
    assert [getattr(result, name)[0] for name in names] == [7, 2, 512, 3, 4, 1]
    assert (result.codes, result.engines, result.missing) == (["200"], ["worker"], frozenset())


FORMS = {
    "bom and blank lines": "\ufeff\n\n" + TEXT,
    "no declaration": TEXT.partition("\n")[2],
    "one line": TEXT.replace("\n", ""),
    "version 1.1": TEXT.replace('"1.0"', '"1.1"').replace('rm="OK"', 'rm="&#x0;&#x1b;&#1;&#xd83d;&#xffff;"'),
    "latin-1": TEXT.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "bodies": TEXT.replace(
        "</httpSample>", "<responseData>&lt;sample t='1'/&gt;</responseData></httpSample>"
    ),
    "a user's variables": TEXT.replace(' lb="Home"', "").replace(" t=", ' lb="Home" unit="ts" none="" t=', 1),
    "appended": as_xml(SAMPLES[:1]) + as_xml(SAMPLES[1:]),
    "appended to an unclosed file": as_xml(SAMPLES[:1]).replace("</testResults>", "") + as_xml(SAMPLES[1:]),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file_read_alike(read, form):
    result = read(FORMS[form])
    assert (result.rows, result.errors) == (ROWS, [0, 1])
    assert not any("cut off" in note for note in result.notes)


def test_an_attribute_that_some_samples_lack_is_missing(read):
    result = read(TEXT.replace(' it="0" lt="7"', "", 1))
    assert (result.rows, result.missing) == (ROWS, {"latency_ms"})


def test_a_file_cut_anywhere_gives_its_whole_samples_and_a_note(read):
    data = TEXT.encode()
    second_ends = data.rindex(b"</httpSample>") + len(b"</httpSample>")
    for length in range(data.index(b"/>") + 2, len(data) - 1, 3):
        result = read(data[:length])
        assert result.rows == ROWS[: 1 + (length >= second_ends)]
        assert "cut off" in result.notes[0]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (Sample().xml()[:40] + Sample().xml(), "malformed"),
        (Sample().xml()[1:], "not part of any sample"),
        ("<!-- " + Sample().xml(), "malformed"),
        (Sample(elapsed=-1).xml(), "negative"),
        (Sample().xml().replace(f' ts="{T0}"', ""), "timeStamp is missing"),
        ("<sample/>", "timeStamp is missing"),
        (Sample().xml().replace(' s="true"', ""), "success is missing"),
        (Sample().xml().replace("Home", "&secret;"), "malformed"),
        ("<com.example.Result><label>x</label></com.example.Result>", "not part of a standard sample"),
        (Sample().xml().replace("/>", ">"), "never closes"),
        ("<sample>" * 300, "nest more than 200"),
        ("<sample><testResults>", "inside a sample"),
    ],
    ids=lambda value: value[:20],
)
def test_a_corrupt_sample_is_refused_with_its_line(read, body, cause):
    with pytest.raises(InputError, match=rf"1\.jtl:4: .*{cause}"):
        read(holding(body))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("<testResults", '<!DOCTYPE a [<!ENTITY b "c">]><testResults'), "DOCTYPE"),
        ("<jmeterTestPlan/>", "where results have testResults"),
        (TEXT.replace("UTF-8", "unheard-of"), "encoding"),
        (as_xml([]), "no whole sample"),
        ("<testResults><sample/></testResults>", "timeStamp is missing"),
    ],
    ids=["doctype", "plan", "encoding", "empty", "no attributes"],
)
def test_other_documents_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_an_endless_tag_is_refused(read, monkeypatch, small_blocks):
    monkeypatch.setattr(xml_results, "MAX_RECORD_BYTES", 5000)
    with pytest.raises(InputError, match="runs on"):
        read(holding('<sample lb="' + "x" * 20_000))
