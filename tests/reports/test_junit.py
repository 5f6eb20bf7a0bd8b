from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadfuse.model.result import Action, Outcome, Result, Status
from loadfuse.reports import junit
from loadfuse.wording import printable
from tests.reports.results import HOSTILE, hostile_run, stopped_run, verdict


def suite_of(result):
    return ElementTree.fromstring(junit.render(result).encode()).find("testsuite")


@pytest.mark.parametrize(
    ("action", "outcome", "status", "child"),
    [
        (Action.FAIL, Outcome.PASSED, Status.PASSED, "system-out"),
        (Action.FAIL, Outcome.BREACHED, Status.FAILED, "failure"),
        (Action.FAIL, Outcome.NO_DATA, Status.FAILED, "failure"),
        (Action.FAIL, Outcome.NOT_JUDGED, Status.PASSED, "skipped"),
        (Action.STOP, Outcome.BREACHED, Status.STOPPED, "failure"),
        (Action.STOP, Outcome.NO_DATA, Status.PASSED, "skipped"),
        (Action.WARN, Outcome.BREACHED, Status.PASSED, "skipped"),
    ],
)
def test_a_rule_is_a_case(action, outcome, status, child):
    rule = verdict(outcome, action)
    [case] = suite_of(Result(status, rules=[rule])).iter("testcase")
    assert (case.get("name"), [element.tag for element in case]) == (rule.text, [child])
    assert rule.evidence in case[0].get("message", case[0].text)


@settings(derandomize=True, deadline=None)
@given(
    status=st.sampled_from([Status.PASSED, Status.STOPPED, Status.INCOMPLETE]),
    rules=st.lists(st.builds(verdict, st.sampled_from(Outcome), st.sampled_from(Action)), max_size=4),
    problems=st.lists(st.just("an engine was lost"), max_size=1),
)
def test_it_is_red_exactly_when_the_run_did_not_pass(status, rules, problems):
    suite = suite_of(Result(status, rules=rules, problems=problems))
    names = [case.get("name") for case in suite.iter("testcase")]
    found = {tag: len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "error", "skipped")}
    assert bool(found["failure"] + found["error"]) == (status is not Status.PASSED)
    assert [int(suite.get(name)) for name in ("failures", "errors", "skipped")] == list(found.values())
    assert int(suite.get("tests")) == len(set(names)) >= max(1, len(rules))


def test_problems_become_an_error_beside_a_failure():
    suite = suite_of(Result(Status.FAILED, rules=[verdict()], problems=["an engine was lost"]))
    assert suite.find("testcase/error").get("message") == "an engine was lost"


def test_the_suite_has_the_time_and_figures_of_the_run():
    suite = suite_of(stopped_run())
    assert (suite.get("timestamp"), suite.get("time")) == ("2027-01-15T08:00:00", "600.000")
    assert "Checkout\t6,000\t30\t0.5\t1,000" in suite.findtext("system-out")


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_text(text):
    suite = suite_of(hostile_run(text))
    assert {element.tag for element in suite.iter()} == {
        "testsuite",
        "testcase",
        "failure",
        "error",
        "system-out",
    }
    assert suite.findall("testcase")[1].get("name").startswith(printable(text))
    assert suite.find("testcase/error").text == printable(text)
    assert "[[ATTACHMENT" not in suite.findtext("system-out")
