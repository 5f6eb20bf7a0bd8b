import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loadfuse.model.result import Baseline, ErrorCount, Outcome, Result, Status
from loadfuse.reports import markdown
from loadfuse.wording import printable
from tests.reports.results import FIGURES, HOSTILE, hostile_run, stopped_run, verdict

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub and GitLab turn into links, mentions, emoji or formulas anywhere outside code.
FORGE_MARKUP = re.compile(r"[@#$!&~<\[]|\w-\d|(?<!\w):[\w+]+:|://|www\.|[a-z]\.[a-z]|[0-9a-f]{7}")
PIECES = [*'"/+`|\\ *_<>[]()#@:.-!$~&\n\tx1', "www.", "http://", "&lt;", "deadbeef"]


def pieces(result):
    """The types of the blocks, and the pieces within their lines."""
    blocks = PARSER.parse(markdown.render(result))
    return [block.type for block in blocks], [piece for block in blocks for piece in block.children or ()]


def assert_stays_text(text):
    blocks, inline = pieces(hostile_run(text))
    assert blocks == pieces(hostile_run("plain"))[0]
    assert [piece.type for piece in inline if piece.type not in ("text", "code_inline")] == [
        "strong_open",  # of "Problem:"
        "strong_close",
    ]
    assert not [
        piece.content for piece in inline if piece.type == "text" and FORGE_MARKUP.search(piece.content)
    ]
    assert printable(text) in [piece.content for piece in inline if piece.type == "code_inline"]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_text(text):
    assert_stays_text(text)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip))
def test_any_mix_of_markup_stays_text(text):
    assert_stays_text(text)


def test_the_verdict_and_the_broken_rule_come_first():
    lines = markdown.render(stopped_run()).splitlines()
    assert lines[0] == "### 🛑 STOPPED at 03:05: Checkout took 400 ms, above 300 ms"
    assert lines[6].startswith(
        "| ❌ breached | `Checkout: avg(response_time_ms) > 300 for 5s, stop` | 400 ms | 300 ms |"
    )


def test_a_run_with_no_samples_says_why():
    text = markdown.render(Result(Status.INCOMPLETE, problems=["the test made no request"]))
    assert text.startswith("### ⚠️ INCOMPLETE: the test made no request\n")
    assert text.count("the test made no request") == 1


@pytest.mark.parametrize("filler", ["x", "`|😀" * 300])
def test_thousands_of_everything_fit_in_a_comment_and_keep_the_culprit(filler):
    names = [f"{number} {filler}" for number in range(2000)]
    run = stopped_run()
    result = replace(
        run,
        rules=[verdict(Outcome.PASSED, text=name, evidence=name) for name in names] + run.rules,
        labels=dict.fromkeys(names, FIGURES) | run.labels,
        incidents=run.incidents * 1000,
        engines=dict.fromkeys(names, FIGURES),
        top_errors=[ErrorCount(name, name, 1) for name in names],
        problems=names,
        notes=names,
        baseline=Baseline(filler, FIGURES, {f"old {name}": FIGURES for name in names}),
    )
    text = markdown.render(result)
    assert len(text.encode()) < 45_000
    assert "| ❌ breached | `Checkout:" in text
    assert "| `Checkout` | 6,000 |" in text
    assert "Only the baseline has 2,000 labels" in text
    assert text.count("more not shown") == 7
