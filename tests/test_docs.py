"""Runs the manual's examples. Blocks marked `shell` need other machines, or start these tests."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
import zlib
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

import loadfuse
from loadfuse.config.settings import Settings, rule_lines
from loadfuse.errors import Place
from loadfuse.jmeter.home import own_jar
from loadfuse.reports.result_json import render
from tests.support.jmeter import LOADFUSE, QUICK_JVM, stock_command
from tests.support.plans import autostop, get, group, plan
from tests.support.samples import steady, write_jtl
from tests.support.service import DOWN, turns

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(language, *pages):
    return [
        pytest.param(block, id=f"{name}-{number}")
        for name in pages or PAGES
        for number, block in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", PAGES[name], re.MULTILINE | re.DOTALL)
        )
    ]


def block(language, page, number=0):
    return blocks(language, page)[number].values[0]


def pipeline_commands():
    github, gitlab = (yaml.safe_load(block("yaml", "ci.md", number)) for number in (0, 1))
    jenkins = re.search("sh '(.*)'", block("groovy", "ci.md"))[1]
    commands = {
        "github": github["steps"][0]["run"],
        "gitlab": gitlab["load-test"]["script"][0],
        "jenkins": jenkins,
    }
    return [pytest.param(command, id=name) for name, command in commands.items()]


@pytest.fixture(autouse=True)
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    healthy = steady(0, 200, 5, label="Checkout") + steady(0, 200, 5, label="Login")
    for name in ("results.jtl", "healthy.jtl", "engine-1.jtl"):
        write_jtl(tmp_path / name, healthy)
    Path("engine-2.jtl.gz").write_bytes(gzip.compress(Path("results.jtl").read_bytes()))
    Path("load.yaml").write_text(block("yaml", "azure.md"))
    Path("checks.py").write_text(block("python", "python.md", 1))


@pytest.fixture
def with_jmeter(serve, equipped_home, tmp_path, monkeypatch):
    """Puts `loadfuse` and `jmeter` on the PATH, and writes a plan against a service that behaves as told."""
    for name, command in (("loadfuse", LOADFUSE), ("jmeter", stock_command(equipped_home))):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JMETER_HOME", str(equipped_home))
    monkeypatch.setenv("JVM_ARGS", " ".join(QUICK_JVM))

    def write_plan(*behaviour):
        guard = autostop(error_rate="${__P(error_limit,10)}", error_rate_length=5)
        test = plan(group(get(label="Login"), get(label="Checkout"), loops=50), guard)
        Path("plan.jmx").write_text(test.replace("${__P(port)}", str(serve(*behaviour).port)))

    write_plan()
    return write_plan


@pytest.mark.parametrize("example", blocks("sh"))
def test_commands_work(example, with_jmeter):
    done = subprocess.run(["bash", "-c", example], capture_output=True, text=True, check=False)
    # Limits suggested from one run need not suit the plan here.
    allowed = (0, 3) if "suggest" in example and "loadfuse run" in example else (0,)
    assert done.returncode in allowed, done.stdout + done.stderr
    assert len(re.findall("^(PASSED|FAILED): ", done.stdout, re.MULTILINE)) == len(
        re.findall("loadfuse (run|check)|jmeter -n", example)
    )


@pytest.mark.parametrize("command", pipeline_commands())
def test_pipelines_fail_on_a_bad_run_and_leave_their_reports(command, with_jmeter, monkeypatch):
    with_jmeter(turns(DOWN, 0))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    assert subprocess.run(["bash", "-c", command], check=False).returncode == 3
    assert "FAILED" in Path("report.html").read_text()
    assert "percentage(error)" in Path("junit.xml" if "junit" in command else "summary.md").read_text()


def test_the_maven_plugin_fails_the_build_on_a_bad_run(with_jmeter, tmp_path):
    with_jmeter(turns(DOWN, 0))
    Path("src/test/jmeter").mkdir(parents=True)
    Path("plan.jmx").rename("src/test/jmeter/plan.jmx")
    # A version of its own, as Maven never fetches one twice
    version = f"0.0.0-test-{zlib.crc32(own_jar().read_bytes())}"
    identity = "<modelVersion>4.0.0</modelVersion><groupId>org.loadfuse</groupId>"
    identity += "<artifactId>{}</artifactId><version>{}</version>"
    (folder := tmp_path / "repository/org/loadfuse/jmeter-loadfuse" / version).mkdir(parents=True)
    shutil.copy(own_jar(), folder / f"jmeter-loadfuse-{version}.jar")
    (folder / f"jmeter-loadfuse-{version}.pom").write_text(
        f"<project>{identity.format('jmeter-loadfuse', version)}</project>"
    )
    plugin = block("xml", "ci.md").replace(f":{loadfuse.__version__}<", f":{version}<")
    plugin = plugin.replace(
        "</propertiesUser>", f"<loadfuse.python>{sys.executable}</loadfuse.python></propertiesUser>"
    )
    repository = f"<repository><id>test</id><url>{(tmp_path / 'repository').as_uri()}</url></repository>"
    Path("pom.xml").write_text(
        f"<project>{identity.format('example', 1)}<packaging>pom</packaging>"
        f"<repositories>{repository}</repositories><build><plugins>{plugin}</plugins></build></project>"
    )
    done = subprocess.run(["mvn", "--batch-mode", "verify"], capture_output=True, text=True, check=False)
    assert "Test failed with exit code:3" in done.stdout, done.stdout[-3000:]
    assert "<failure" in Path("target/loadfuse.xml").read_text()


@pytest.mark.parametrize("example", blocks("rules"))
def test_rules_are_valid_and_hold_on_a_healthy_run(example):
    result = loadfuse.check("results.jtl", rules=[line.text for line in rule_lines(example, Place(""))])
    assert {rule.outcome for rule in result.rules} == {"passed"}


@pytest.mark.parametrize("example", blocks("yaml", *(name for name in PAGES if name != "ci.md")))
def test_configs_are_valid_and_hold_on_a_healthy_run(example):
    Path("example.yaml").write_text(example)
    assert {rule.outcome for rule in loadfuse.check("results.jtl", config="example.yaml").rules} == {"passed"}


def test_the_python_examples_pass(with_jmeter):
    defined = {}
    exec(block("python", "python.md"), defined)
    defined["test_checkout_is_fast"]()
    defined["test_saved_results"]()
    assert Path("report.html").exists()


def test_every_setting_and_json_key_is_documented():
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in PAGES["settings.md"]] == []
    keys = set(re.findall(r'"(\w+)":', render(loadfuse.check("results.jtl", rules="count(error) > 0"))))
    assert {key for key in keys if f"`{key}`" not in PAGES["reports.md"]} == {"Checkout", "Login"}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    folder = ROOT if name == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name]):
        assert (folder / (target or name)).exists()
        if anchor:
            headings = re.findall("^#+ (.*)", PAGES[Path(target or name).name], re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_architecture_page_names_every_folder_and_only_real_files():
    roots = [ROOT / "python" / "loadfuse", ROOT / "java" / "org" / "loadfuse"]
    named = set(re.findall(r"`([\w/]+(?:/|\.py|\.java))`", PAGES["architecture.md"]))
    folders = {
        f"{file.parent.name}/" for root in roots for file in root.glob("*/*.*") if file.suffix != ".pyc"
    }
    assert folders - named == set()
    assert [name for name in named if not any((root / name).exists() for root in (*roots, ROOT))] == []
