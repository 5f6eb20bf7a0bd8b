"""The panel in real JMeter's GUI. One JMeter serves every test, and each test has an element of its own."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest

from tests.gui.window import Window, virtual_display
from tests.support.jmeter import wait_until
from tests.support.plans import AUTOSTOP, autostop, element, get, group, plan, think
from tests.support.service import DOWN, OK, Service

pytestmark = [
    pytest.mark.skipif(not shutil.which("Xvfb") and "CI" not in os.environ, reason="needs Xvfb"),
    pytest.mark.xdist_group("gui"),
]

GOOD, BAD = "No problem found", "Problem found"
MENU_LABEL = "jp@gc - AutoStop Listener (loadfuse)"
MARKUP = "<html><b>cart"
INHERITED = element(
    AUTOSTOP,
    f"{AUTOSTOP}Gui",
    "Inherited",
    {
        "avg_response_time": "${__P(limit,2000)}",
        "avg_response_time_length": "${__jexl3(5 +\n5)}",
        "avg_response_latency": "",
        "time_setting": "whatever",
        "loadfuse.percentile_window": "30s",
    },
    raw='<intProp name="error_rate">10</intProp><longProp name="error_rate_length">5</longProp>'
    '<boolProp name="unheard_of">true</boolProp>'
    '<collectionProp name="list"><stringProp name="0">kept</stringProp></collectionProp>',
    enabled=False,
)
FUNCTIONS = """from pathlib import Path
Path(__file__).with_name("imported").touch()
def apdex(timeline): ...
"""


@pytest.fixture(scope="module")
def service():
    with Service() as running:
        yield running


@pytest.fixture(scope="module")
def window(equipped_home, service, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gui")
    (folder / "checks.py").write_text(FUNCTIONS)
    (folder / "rules.yaml").write_text(
        "functions:\n  apdex: checks.py:apdex\nrules:\n  - max(latency) > 77\n"
    )
    elements = (
        *(autostop(name, enabled=False) for name in ("Typing", "Criteria", "Expressions")),
        autostop("Config", enabled=False, **{"loadfuse.config": "rules.yaml"}),
        INHERITED,
        autostop("Guard"),
    )
    users = group(get(label=MARKUP), think(50), threads=2, seconds=4)
    (folder / "plan.jmx").write_text(plan(users, *elements), "utf-8")
    with virtual_display() as display:
        opened = Window(equipped_home, folder, display, f"-Jport={service.port}")
        try:
            yield opened
        finally:
            opened.kill()


def open_element(window, name):
    window.wait_for("select", name)
    return window.checked()


def elements_in(text):
    return {each.get("testname"): each for each in ElementTree.fromstring(text).iter(AUTOSTOP)}


def properties_of(saved):
    return {each.get("name"): (each.tag, "".join(each.itertext()).strip()) for each in saved}


def save(window):
    window.wait_for("click", "Save")
    window.checked()
    return elements_in(window.plan.read_text("utf-8"))


def test_a_bad_rule_is_flagged_and_a_good_one_accepted(window):
    assert open_element(window, "Typing") == (GOOD, "0 rules in force")

    window.type({"loadfuse.rules": f"max(latency) > 5\n{MARKUP}: p95(respons_time) > 800\ncount(error) > 1"})
    verdict, details = window.checked()
    assert verdict == BAD
    assert details.startswith(f'Extra rules, line 2: "{MARKUP}: p95(respons_time) > 800"')
    assert window.ask("marked") == f"loadfuse.rules={MARKUP}: p95(respons_time) > 800"
    assert MARKUP not in window.ask("rendered")

    window.type({"loadfuse.rules": "Büro: p95(response_time_ms) > 800", "error_rate": "ten"})
    verdict, details = window.checked()
    assert verdict == BAD
    assert details.startswith('Error rate: "ten"')
    assert window.ask("marked") == "error_rate=ten"

    window.type({"error_rate": "0"})
    assert window.checked() == (GOOD, "1 rule in force\n  Büro: p95(response_time_ms) > 800  (Extra rules)")
    assert window.ask("marked") == ""


def test_each_criterion_becomes_its_rule(window):
    open_element(window, "Criteria")
    criteria = {
        "avg(response_time_ms) > 1 for 2s": ("avg_response_time", "avg_response_time_length"),
        "avg(latency) > 3 for 4s": ("avg_response_latency", "avg_response_latency_length"),
        "percentage(error) > 5 for 6s": ("error_rate", "error_rate_length"),
        "count(error) > 7 over 8s": ("error_count", "error_count_length"),
        "p9(response_time_ms) > 10 so far for 11s": (
            "percentile_value",
            "percentile_response_time",
            "percentile_response_time_secs",
        ),
        "growth(p12(response_time_ms)) >= 13% over 14s": (
            "rel_percentile_value",
            "rel_percentile_threshold_pct",
            "rel_percentile_window_secs",
        ),
    }
    names = [name for properties in criteria.values() for name in properties]
    window.type({name: str(number) for number, name in enumerate(names, 1)})

    verdict, details = window.checked()
    assert verdict == GOOD
    assert {line.strip().partition(", stop")[0] for line in details.splitlines()[1:]} == set(criteria)


def test_expressions_are_neither_flagged_nor_evaluated(window):
    open_element(window, "Expressions")
    side_effect = "${__groovy(System.setProperty('evaluated'\\, 'yes')\n500)}"
    rules = f"max(latency) > {side_effect}\ncount(error) > 3"
    window.type({"error_rate": "5", "error_rate_length": "${hold}", "loadfuse.rules": rules})

    verdict, details = window.checked()
    in_force, _, deferred = details.partition("\n\nResolved and checked when the test starts:\n")
    assert verdict == GOOD
    assert in_force == "1 rule in force\n  count(error) > 3  (Extra rules, line 3)"
    assert "the error rate is above 5 % for ${hold} s" in deferred
    assert window.ask("property", "evaluated") == ""

    window.type({"error_rate": "500"})
    assert window.checked()[0] == BAD
    assert window.ask("marked") == "error_rate=500"


def test_a_config_is_read_only_on_demand(window):
    imported = window.plan.with_name("imported")
    assert "The config file was not read" in open_element(window, "Config")[1]
    assert not imported.exists()

    window.wait_for("click", "Check with config")
    verdict, details = window.checked()
    assert verdict == GOOD
    assert "max(latency) > 77" in details
    assert "was not read" not in details
    assert imported.exists()
    assert not window.children()


def test_saving_changes_only_what_was_edited(window):
    open_element(window, "Inherited")
    window.type({"error_count": "${__P(most,100)}", "loadfuse.html": "report.html"})

    saved = save(window)["Inherited"]
    original = elements_in(plan(INHERITED))["Inherited"]
    assert saved.attrib == original.attrib
    assert properties_of(saved) == properties_of(original) | {
        "error_count": ("stringProp", "${__P(most,100)}"),
        "loadfuse.html": ("stringProp", "report.html"),
    }


def test_the_listener_menu_adds_an_element_with_one_criterion(window):
    open_element(window, "Criteria")  # the plan is loaded, and the fields hold another element's text
    window.wait_for("select", "Test Plan")
    window.wait_for("click", MENU_LABEL)
    assert window.checked() == (GOOD, "1 rule in force\n  percentage(error) > 50 for 10s, stop  (criteria)")

    saved = save(window)[MENU_LABEL]
    assert (saved.get("guiclass"), saved.get("testclass")) == (f"{AUTOSTOP}Gui", AUTOSTOP)
    assert properties_of(saved) == {
        "error_rate": ("stringProp", "50"),
        "error_rate_length": ("stringProp", "10"),
    }


def test_a_stop_shows_its_reason_and_the_next_run_starts_clean(window, service):
    def run_against(answer):
        service.behaviour = lambda path, seconds: answer
        ended = window.log.count("Notifying test listeners of end of test")
        window.wait_for("click", "Start")
        wait_until(lambda: window.log.count("Notifying test listeners of end of test") > ended, "the end")

    def status():
        return json.loads(window.plan.with_name("result.json").read_text())["status"]

    open_element(window, "Guard")
    window.type({"loadfuse.rules": f'"{MARKUP}": count(error) > 3, stop', "loadfuse.json": "result.json"})

    run_against(DOWN)
    dialog = window.wait_for("dismiss")
    assert dialog.startswith("loadfuse: The test was stopped, as ")
    assert MARKUP in dialog
    assert window.ask("property", "auto_stopped") == "true"
    wait_until(lambda: status() == "stopped", "the result")

    run_against(OK)
    wait_until(lambda: status() == "passed", "the second result")
    assert window.ask("property", "auto_stopped") == window.ask("property", "loadfuse.reason") == ""
    assert window.ask("dismiss") == ""
    wait_until(lambda: not window.children(), "every Python process to end")
    assert " ERROR " not in window.log
