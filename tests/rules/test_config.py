import pytest

from loadfuse.config.resolver import Resolver, UserInput
from loadfuse.config.settings import Given
from loadfuse.errors import InputError
from loadfuse.rules.autostop import Element

DEFAULT_STOP = "percentage(error) >= 90 over 60s, stop"


@pytest.fixture
def read(tmp_path):
    def read_config(content, options=(), **request):
        path = tmp_path / "load.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        given = {name: Given(text, "option") for name, text in {"config": str(path), **dict(options)}.items()}
        return Resolver().resolve(UserInput(options=given, **request))

    return read_config


def texts(gathered):
    return [rule.text for rule in gathered[1].rules]


AZURE = """\
version: v0.1
testName: shop
description:
subnetId: {{SUBNET}}
env:
  - {name: url, value: "${URL}"}
failureCriteria:
  - avg(response_time_ms) > 300
  - avg(response_time_ms) > 200
  - POST /api/pay: p9999(latency) >800
  - 404: count(requests) < 1
"""
AZURE_RULES = [
    "avg(response_time_ms) > 300",
    "avg(response_time_ms) > 200",
    "POST /api/pay: p9999(latency) >800",
    "404: count(requests) < 1",
]


@pytest.mark.parametrize(
    "saved",
    [
        AZURE.encode(),
        AZURE.replace("\n", "\r\n").encode("utf-8-sig"),
        AZURE.encode("utf-16"),
        AZURE.replace("failureC", "FailureC").encode(),
    ],
    ids=["plain", "windows", "utf-16", "capital"],
)
def test_an_azure_config_loads_unchanged_with_its_default_auto_stop(read, saved):
    assert texts(read(saved)) == [*AZURE_RULES, DEFAULT_STOP]


def test_server_metrics_are_kept_as_rules_that_cannot_be_judged(read):
    _, criteria = read(
        "autoStop: disable\nfailureCriteria:\n  clientMetrics:\n    - percentage(error) > 1\n  "
        "serverMetrics:\n"
        "    - {metricName: Percentage CPU, aggregation: Average, condition: GreaterThan, value: 80}\n"
    )
    assert [rule.text for rule in criteria.rules] == [
        "percentage(error) > 1",
        "Average Percentage CPU GreaterThan 80",
    ]
    assert "Azure Monitor" in criteria.rules[1].reason


@pytest.mark.parametrize(
    ("auto_stop", "expected"),
    [
        ("Disable", []),
        ("", [DEFAULT_STOP]),
        ("{errorPercentage: 80.5, timeWindow: 30}", ["percentage(error) >= 80.5 over 30s, stop"]),
        ("{errorPercentage: 0, timeWindow: 5}", ["percentage(error) > 0 over 5s, stop"]),
        ("{timeWindow: 5}", ["percentage(error) >= 90 over 5s, stop"]),
        (
            "{maximumVirtualUsersPerEngine: 250}",
            [DEFAULT_STOP, "max(threads_per_engine) >= 250 so far, stop"],
        ),
    ],
)
def test_auto_stop_in_every_form(read, auto_stop, expected):
    assert texts(read(f"autoStop: {auto_stop}")) == expected


def test_auto_stop_combines_with_elements_unless_it_is_turned_off(read):
    elements, own = [Element("Guard", {"error_rate": "10"})], "percentage(error) > 10 for 1s, stop"
    assert texts(read("testName: x", elements=elements)) == [own, DEFAULT_STOP]
    assert texts(read("testName: x", {"auto_stop": "false"}, elements=elements)) == [own]
    assert texts(Resolver().resolve(UserInput(elements=elements))) == [own]


def test_more_criteria_than_azure_takes_work_with_a_note(read):
    _, criteria = read("failureCriteria:\n" + "".join(f"- avg(latency) > {limit}\n" for limit in range(51)))
    assert len(criteria.rules) == 52
    assert "Azure would refuse more than 50" in criteria.notes[0]


def test_options_beat_properties_which_beat_the_plan_and_then_the_config(read, tmp_path):
    settings, _ = read(
        "settings: {json: config.json, junit: config.xml, html: config.html, markdown: config.md}",
        {"json": "option.json"},
        properties={"loadfuse.json": "property.json", "loadfuse.junit": "property.xml"},
        elements=[Element("Guard", {"loadfuse.junit": "plan.xml", "loadfuse.html": "plan.html"})],
        plan_folder=tmp_path / "plans",
    )
    expected = ["option.json", "property.xml", tmp_path / "config.md", tmp_path / "plans" / "plan.html"]
    assert list(map(str, settings.reports.values())) == list(map(str, expected))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 50)}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "x: 1\nfailureCritera: []",
            r'load.yaml:2: unknown key "failureCritera". The nearest is "failureCriteria"',
        ),
        ("auto_stop: disable", 'The nearest is "autoStop"'),
        ("thresholds:\n  - avg(latency) > 5", 'under "thresholds" would be ignored'),
        ("testName: x\nenv:\n  failureCriteria:\n    - avg(latency) > 5", 'under "env" would be ignored'),
        ("failureCriteria:\n  clientMetric: []", "load.yaml:2: failureCriteria takes only clientMetrics"),
        (
            "configurationFiles:\n  - users.csv\n  - percentage(error) > 1",
            'under "configurationFiles" would be',
        ),
        ("settings: {config: other.yaml}", "cannot name another"),
        ("autoStop: {errorPercent: 5}", "takes only errorPercentage"),
        ("autoStop: {errorPercentage: 101}", "from 0 to 100"),
        ("autoStop: {timeWindow: 0}", "at least 1 second"),
        ("autoStop: sometimes", 'autoStop is "disable" or'),
        ("rules: []\nrules: []", "load.yaml:2: .* appears twice"),
        ("rules:\n  - avg(latency) > 1\n  - error() > 5.0", r'load.yaml:3: "error\(\) > 5.0"'),
        ("rules:\n  - a: b: avg(latency) > 1", "load.yaml:2: not valid YAML"),
        ("rules:\n  - Step #2: avg(latency) > 1", 'load.yaml:2: "Step": expected'),
        ("settings: {anomalys: off}", 'The nearest is "anomalies"'),
        ("settings: {anomaly_sensitivity: 0}", "from 0.1 to 10"),
        ("functions: {mine: 'missing.py:f'}", "cannot load"),
        ("", "the config is empty"),
        ("- avg(latency) > 1", 'must consist of "key: value" lines'),
        ("caf\xe9: 1".encode("latin-1"), "Save the config as UTF-8"),
        pytest.param(BOMB, "1,000 aliases", id="aliases"),
        pytest.param("rules: " + "[" * 50_000, "30 levels", id="nesting"),
        pytest.param("#" * 300_000, "at most 256 kB", id="size"),
        pytest.param("rules:\n" + "- avg(latency) > 1\n" * 1001, "at most 1,000", id="rules"),
    ],
)
def test_a_bad_config_is_refused_with_its_line_and_the_way_out(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_harmless_unknown_key_is_only_noted(read):
    assert 'the unknown key "owner" is ignored' in read("owner: payments")[1].notes[0]


def test_a_misspelt_property_is_refused():
    with pytest.raises(InputError, match=r'property loadfuse\.confg: .* The nearest is "config"'):
        Resolver().resolve(UserInput(properties={"loadfuse.confg": "load.yaml"}))


def test_a_block_holds_one_rule_a_line_and_a_null_setting_is_unset(read):
    gathered = read("rules: |\n  count(error) > 1\n  Pay: avg(latency) > 5\nsettings: {junit: null}")
    assert texts(gathered) == ["count(error) > 1", "Pay: avg(latency) > 5", DEFAULT_STOP]
    assert not gathered[0].reports
