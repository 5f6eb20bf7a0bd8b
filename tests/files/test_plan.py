import subprocess
import sys

import pytest

from loadfuse.errors import InputError
from loadfuse.jmeter.plan import PlanElement, has_plan_level_element, read_elements, with_plan_level_element
from tests.support.plans import bare_autostop, element, get, group, plan, user_variables

ADDED = bare_autostop("Added").removesuffix("<hashTree/>")


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        path = tmp_path / "plan.jmx"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


def test_enabled_elements_come_in_tree_order(saved):
    children = group(bare_autostop("Inner", error_rate="5"), bare_autostop(enabled=False))
    children += element("ThreadGroup", "", "Off", children=[bare_autostop()], enabled=False)
    children += bare_autostop("Outer").replace(' enabled="true">', '><intProp name="error_count">3</intProp>')
    assert read_elements(saved(plan(children)), {}) == [
        PlanElement("Inner", {"error_rate": "5"}, sees_whole_test=True),
        PlanElement("Outer", {"error_count": "3"}, sees_whole_test=True),
    ]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${__P(given,1)}", "7"),
        ("${__P(absent,20)}%", "20%"),
        ("${__P(absent)}", "1"),
        ("${__P(absent,)}", ""),
        (r"${__P(absent,1\,5)}", "1,5"),
        ("${__property(given)}", "7"),
        ("${__property(absent)}", "absent"),
        ("${__property(absent,,30)}", "30"),
        ("${__P(absent,${__P(given)})}", "7"),
        ("${__P(absent,${comma})}", "1,5"),
        ("${top} ${derived} ${later} ${replaced}", "7 70 9 new"),
        ("${disabled}", "${disabled}"),
        ("${__groovy(1+1)}", "${__groovy(1+1)}"),
        ("${__P(absent,${unknown})}", "${__P(absent,${unknown})}"),
        (r"\${top}", r"\${top}"),
    ],
)
def test_references(saved, text, value):
    children = user_variables(derived="${top}0", replaced="new", comma="1,5") + bare_autostop(error_rate=text)
    children += user_variables(later="9") + user_variables(enabled=False, disabled="1")
    path = saved(plan(children, variables={"top": "${__P(given,1)}", "replaced": "old"}))
    assert read_elements(path, {"given": "7"})[0].properties == {"error_rate": value}


def test_variables_cannot_grow_without_end(saved):
    doubling = {"v0": "x"} | {f"v{n}": f"${{v{n - 1}}}" * 2 for n in range(1, 60)}
    path = saved(plan(bare_autostop(), variables=doubling))
    with pytest.raises(InputError, match="grows past"):
        read_elements(path, {})
    assert has_plan_level_element(path)


def test_only_an_enabled_element_under_the_plan_is_at_plan_level(saved):
    others = bare_autostop(enabled=False) + group(bare_autostop())
    assert not has_plan_level_element(saved(plan(others)))
    assert has_plan_level_element(saved(plan(others + bare_autostop())))


PLANS = {
    "no children": plan(),
    "no children, spelled out": plan().replace("<hashTree/>", "<hashTree></hashTree>"),
    "children": plan(group(get())),
    "control characters": plan(get("\x1b", label="odd"))
    .replace("odd", "a&#x0;&#27;")
    .replace('"1.0"', '"1.1"'),
    "comments and crlf": plan("<!-- </hashTree> -->\r\n"),
    "bom and doctype": "\ufeff" + plan().replace("<jmeterTestPlan", "<!DOCTYPE x><jmeterTestPlan"),
    "blank lines first": "\n  " + plan(),
    "text after the root": plan() + "left over",
}


@pytest.mark.parametrize("name", PLANS)
def test_adding_an_element_changes_nothing_else(saved, name):
    before = PLANS[name]
    after = with_plan_level_element(before.encode(), ADDED.encode()).decode()
    assert read_elements(saved(after), {}) == [PlanElement("Added", {}, sees_whole_test=True)]
    rest = after.replace(f"{ADDED}<hashTree/>", "")
    assert before in (rest, rest.replace("<hashTree></hashTree>", "<hashTree/>"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "malformed"),
        (plan()[:-40], r"plan\.jmx:4: the XML is malformed"),
        ("<testResults/>", "no Test Plan"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entity"),
        ("<a>" * 3000, "nest more than"),
    ],
    ids=["empty", "cut", "results", "entity", "deep"],
)
def test_other_files_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_elements(saved(text), {})


def test_bytes_that_are_not_utf_8_are_kept(saved):
    before = plan(bare_autostop(), name="Plan é").encode("latin-1")
    after = with_plan_level_element(before, ADDED.encode())
    assert [element.name for element in read_elements(saved(after), {})] == ["Guard", "Added"]
    assert after.replace(f"{ADDED}<hashTree/>".encode(), b"") == before


def test_a_missing_plan_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read this plan"):
        has_plan_level_element(tmp_path / "absent.jmx")


def test_plans_need_only_the_standard_library():
    script = f"import sys; sys.path = {sys.path!r}; import loadfuse.jmeter.plan; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "loadfuse.jmeter.plan" in modules
    assert not {"numpy", "polars"} & set(modules.split())
