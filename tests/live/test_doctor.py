"""`doctor` on real JMeter homes, sound and broken. Where it names a remedy, the remedy is applied."""

import shlex
import sys
import venv
import zipfile

import pytest
from click.testing import CliRunner

from loadfuse.cli import main
from loadfuse.jmeter.doctor import examine
from loadfuse.jmeter.home import LAUNCHER
from loadfuse.jmeter.install import install, installed_jar, interpreter_record
from tests.support.jmeter import copy_home

LISTENER = "kg/apc/jmeter/reporters/AutoStop.class"


@pytest.fixture
def home(bare_home, tmp_path):
    return copy_home(bare_home, tmp_path / "a home").resolve()


def marked(mark, home):
    return [finding.text for finding in examine(home) if finding.mark == mark]


def write_jar(path, name, content):
    path.unlink(missing_ok=True)  # it may be a link into the shared home
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(name, content)


def assert_mended_by_its_command(problem, home):
    command, *arguments = shlex.split(problem.partition("Mend it with: ")[2])
    assert command == "loadfuse"
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert marked("PROBLEM", home) == []


def test_a_home_without_the_jar_is_only_noted(home):
    done = CliRunner().invoke(main, ["doctor", "--jmeter-home", str(home)])

    assert done.exit_code == 0
    for expected in (
        "NumPy 2",
        "JPype 1",
        "Java ",
        f"JMeter 5.6.3 in {home}",
        "started its JVM and answered",
    ):
        assert expected in done.output
    assert "note     The jar is not installed." in done.output


def test_an_installed_jar_is_sound_despite_options_for_jmeters_jvm(home, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")  # clashes with the child's collector
    install(home)
    findings = examine(home)

    assert {finding.mark for finding in findings} == {"ok"}
    assert findings[-1].text == f"{sys.executable} (recorded for the jar) started its JVM and answered"


@pytest.mark.parametrize("fault", ["differs", "is damaged"])
def test_a_stale_or_damaged_jar(home, fault):
    install(home)
    if fault == "differs":
        with zipfile.ZipFile(installed_jar(home), "a") as jar:
            jar.writestr("from another version", "")
    else:
        installed_jar(home).write_bytes(b"half a download")
    [problem] = marked("PROBLEM", home)

    assert f"{installed_jar(home)} {fault}" in problem
    assert_mended_by_its_command(problem, home)


@pytest.mark.parametrize(
    ("original", "wins"),
    [
        ("lib/ext/jmeter-plugins-autostop-0.3.jar", False),
        ("lib/ext/JMeterPlugins-Extras.jar", True),
        ("lib/jmeter-plugins-autostop-0.3.jar", True),
    ],
)
def test_which_autostop_loads_first(home, original, wins):
    install(home)
    write_jar(home / original, LISTENER, "")
    [finding] = [finding for finding in examine(home) if "original AutoStop" in finding.text]

    assert finding.mark == ("PROBLEM" if wins else "ok")
    assert (f'"{home / original}"' in finding.text) == wins


def test_a_python_without_the_libraries(home, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    install(home)
    interpreter_record(home).write_text(f"{tmp_path / 'bare' / 'bin' / 'python'}\n")
    [problem] = marked("PROBLEM", home)

    assert "No module named 'jpype'" in problem
    assert_mended_by_its_command(problem, home)


def test_the_python_property_comes_before_the_recorded_one(home):
    install(home)
    properties = home / "bin" / "user.properties"
    properties.unlink()
    properties.write_text("#loadfuse.python=not this\nloadfuse.python = no\\ such\\ python\n")
    [problem] = marked("PROBLEM", home)

    assert problem.startswith(f"no such python (named by loadfuse.python in {properties}) gave no answer")
    properties.write_text(problem.partition("Change that line to: ")[2])
    assert marked("PROBLEM", home) == []


@pytest.mark.parametrize(("version", "too_old"), [("5.4.3", True), ("5.5", False), ("5.10-SNAPSHOT", False)])
def test_jmeters_version(home, version, too_old):
    write_jar(home / LAUNCHER, "META-INF/MANIFEST.MF", f"Implementation-Version: {version}\r\n")
    assert ["older than 5.5" in problem for problem in marked("PROBLEM", home)] == [True] * too_old


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (None, "has no bin/java"),
        ("echo 'java.home = /old'; echo 'java.version = 1.8.0_392'", "Java 1.8.0_392 in /old is too old"),
        ("echo 'libjli.so is missing'; exit 1", "does not start (libjli.so is missing)"),
    ],
)
def test_an_unusable_java(home, tmp_path, monkeypatch, script, expected):
    if script:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    [problem] = marked("PROBLEM", home)

    assert expected in problem
    assert "set JAVA_HOME" in problem


def test_a_folder_that_is_no_jmeter_fails_the_command(tmp_path):
    done = CliRunner().invoke(main, ["doctor", "--jmeter-home", str(tmp_path)])

    assert done.exit_code == 2
    assert f"PROBLEM  {tmp_path} is no JMeter home" in done.output
