"""`run` looks at what it was given before JMeter starts, and again with the plan. No file is read twice."""

import json
import os
from threading import Thread

import pytest

from tests.support.plans import autostop, get, group, plan

ONE_REQUEST = group(get(), threads=1, loops=1)
MODULE = "open('imports', 'a').write('once ')\ndef one(seconds): return seconds.count\ntwo = one\n"
CONFIG = "functions: {one: 'mine.py:one', two: 'mine.py:two'}\nrules: ['max(two) > 5']\nautoStop: disable\n"


@pytest.fixture(autouse=True)
def users_files(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "load.yaml").write_text(CONFIG)


def with_config(path):
    return plan(ONE_REQUEST, autostop(**{"loadfuse.config": path}))


def pipe(path, text):
    """Like the shell's <(...), it can be read only once. A second reader would wait for ever."""
    os.mkfifo(path)
    Thread(target=path.write_text, args=(text,), daemon=True).start()
    return path


def test_a_users_module_runs_once(way, start, serve, tmp_path):
    run = start(way, plan(ONE_REQUEST, autostop()), serve(), "-Jloadfuse.config=load.yaml").wait()
    assert (run.code, run.outcomes(), (tmp_path / "imports").read_text()) == (0, ["passed"], "once ")


def test_a_config_and_a_baseline_may_come_from_pipes(start, serve, tmp_path):
    config = pipe(tmp_path / "config", "rules: ['change(count(requests)) < -10%']\nautoStop: disable")
    earlier = {"format": 1, "status": "passed", "total": {"count": 4}, "labels": {"/": {"count": 4}}}
    baseline = pipe(tmp_path / "baseline", json.dumps(earlier))
    run = start("run", plan(ONE_REQUEST), serve(), "--config", config, "--baseline", baseline).wait()
    assert (run.code, [rule["observed"] for rule in run.result["rules"]]) == (3, [-75])


@pytest.mark.parametrize(
    "path", ["load.yaml", "${__P(absent,load.yaml)}", "${__changeCase(LOAD.YAML,LOWER)}"]
)
def test_a_rule_may_use_a_function_from_the_elements_config(path, start, serve, tmp_path):
    run = start("run", with_config(path), serve(), "--rule", "max(one) > 0").wait()
    assert (run.code, run.outcomes(), (tmp_path / "imports").read_text()) == (
        3,
        ["breached", "passed"],
        "once ",
    )


@pytest.mark.parametrize(
    ("path", "rule", "cause"),
    [
        ("load.yaml", "max(onee) > 0", 'The nearest is "one"'),
        ("${__changeCase(LOAD.YAML,LOWER)}", "avg(error) > 0", "supports only"),
    ],
)
def test_a_bad_rule_is_still_refused_before_jmeter_deletes_the_results(path, rule, cause, start, tmp_path):
    (tmp_path / "results.jtl").write_text("yesterday's results")
    run = start("run", with_config(path), None, "--rule", rule, "-f").wait()
    assert (run.code, cause in run.output) == (2, True)
    assert (tmp_path / "results.jtl").read_text() == "yesterday's results"
