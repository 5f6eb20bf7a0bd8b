"""The jar in lib/ext, the Python that it finds, and programs that have JMeter inside them."""

import importlib.util
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from loadfuse.jmeter.home import own_jar
from tests.support.jmeter import LOADFUSE, QUICK_JVM, Process, copy_home
from tests.support.plans import autostop, get, group, plan, think
from tests.support.service import DOWN, turns

FAILING = plan(group(get(), think(100)), autostop(error_rate=10))
IMPOSTOR = """package kg.apc.jmeter.reporters;
public class AutoStop extends org.apache.jmeter.reporters.AbstractListenerElement { }"""


@pytest.fixture
def home(bare_home, tmp_path):
    return copy_home(bare_home, tmp_path / "jmeter")


def environment_with(folder, *packages):
    """A Python that has nothing but these."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for package in packages:
        found = Path(importlib.util.find_spec(package).origin)
        source = found.parent if found.stem == "__init__" else found
        for part in source.parent.glob(f"*{package}*"):
            (site / part.name).unlink(missing_ok=True)
            (site / part.name).symlink_to(part)
    return folder / "bin" / "python3"


def test_loadfuse_runs_even_if_a_jar_with_the_originals_names_is_installed(way, start, serve, home, tmp_path):
    (tmp_path / "AutoStop.java").write_text(IMPOSTOR)
    subprocess.run(
        ["javac", "-proc:none", "-cp", f"{home}/lib/*:{home}/lib/ext/*", "-d", ".", "AutoStop.java"],
        cwd=tmp_path,
        check=True,
    )
    with zipfile.ZipFile(home / "lib" / "ext" / "jmeter-plugins-autostop-0.3.jar", "w") as jar:
        name = "kg/apc/jmeter/reporters/AutoStop.class"
        jar.write(tmp_path / name, name)
    if way == "stock":
        subprocess.run([*LOADFUSE, "install", home], check=True)
    assert start(way, FAILING, serve(turns(DOWN, 0)), home=home).wait().code == 4


def test_run_loads_any_new_class_of_the_jar_ahead_of_an_installed_one(start, serve, home, tmp_path):
    """Named so that they lie in the jar before their supertypes, of which the installed jar has a copy."""
    source = "package org.loadfuse; class A extends GuiB implements Z { } class GuiB { } interface Z { }"
    (tmp_path / "A.java").write_text(source)
    subprocess.run(["javac", "-d", ".", "A.java"], cwd=tmp_path, check=True)
    package = shutil.copytree(own_jar().parent, tmp_path / "newer" / "loadfuse")
    with zipfile.ZipFile(package / own_jar().name, "a") as jar:
        for name in ("A", "GuiB", "Z"):
            jar.write(tmp_path / f"org/loadfuse/{name}.class", f"org/loadfuse/{name}.class")
    shutil.copy(package / own_jar().name, home / "lib" / "ext")
    run = start("run", FAILING, serve(turns(DOWN, 0)), home=home, env={"PYTHONPATH": str(package.parent)})
    assert run.wait().code == 4


def test_a_jar_copied_by_hand_needs_only_numpy_and_jpype(start, serve, home, tmp_path):
    shutil.copy(own_jar(), home / "lib" / "ext")
    python = environment_with(tmp_path / "python", "numpy", "jpype", "packaging")
    on_the_path = {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    (tmp_path / "numpy.py").write_text("raise SystemExit('the current folder is no place to import from')")
    service = serve(turns(DOWN, 0))
    reports = "-Jloadfuse.junit=junit.xml", "-Jloadfuse.markdown=summary.md"
    assert start("stock", FAILING, service, *reports, home=home, env=on_the_path).wait().code == 4
    assert "<failure" in (tmp_path / "junit.xml").read_text()

    service = serve()
    refused = start(
        "stock", FAILING, service, "-Jloadfuse.html=report.html", home=home, env=on_the_path
    ).wait()
    assert (refused.code, service.requests) == (2, [])
    assert f'Mend it with: "{python}" -m pip install jinja2' in refused.output


@pytest.mark.parametrize("lacking", ["Python", "NumPy and JPype"])
def test_without_a_usable_python_no_request_is_sent(lacking, start, serve, tmp_path):
    python = tmp_path / "missing" if lacking == "Python" else environment_with(tmp_path / "python")
    service = serve()
    run = start("stock", FAILING, service, f"-Jloadfuse.python={python}").wait()
    assert (run.code, service.requests) == (2, [])
    assert f'Mend it with: "{python}" -m pip install numpy jpype1' in run.output
    assert "Traceback" not in run.output


def test_paths_with_spaces_and_other_letters_work(way, start, serve, bare_home, tmp_path):
    odd = tmp_path / "charge lourde é 負荷"
    home = copy_home(bare_home, odd / "jmeter")
    subprocess.run([*LOADFUSE, "install", home], check=True)
    test = plan(group(get(label="Zahlung \N{EURO SIGN} \U0001f4b3"), think(100)), autostop(error_rate=10))
    report = odd / "résumé.html"
    run = start(
        way,
        test,
        serve(turns(DOWN, 0)),
        f"-Jloadfuse.html={report}",
        home=home,
        folder=odd,
        env={"LC_ALL": "C.UTF-8"},
    )
    assert (run.wait().code, list(run.result["labels"])) == (4, ["Zahlung \N{EURO SIGN} \U0001f4b3"])
    assert "STOPPED" in report.read_text("utf-8")


def test_uninstall_undoes_install(home, tmp_path):
    before = sorted(home.rglob("*"))
    subprocess.run([*LOADFUSE, "install", home], check=True)
    assert (home / "lib" / "ext" / "jmeter-loadfuse.python").read_text().strip() == sys.executable
    subprocess.run([*LOADFUSE, "uninstall", home], check=True)
    assert sorted(home.rglob("*")) == before
    for command in ("install", "fetch-jmeter"):
        refused = subprocess.run([*LOADFUSE, command, tmp_path], capture_output=True, text=True, check=False)
        assert (refused.returncode, "JMeter home" in refused.stderr) == (2, True)


def test_a_program_that_embeds_jmeter_is_stopped_but_never_exited(serve, equipped_home, tmp_path, cleanup):
    (tmp_path / "failing.jmx").write_text(FAILING)
    (tmp_path / "healthy.jmx").write_text(plan(group(get("/healthy"), loops=2), autostop(error_rate=10)))
    service = serve(turns(DOWN, 0))
    class_path = os.pathsep.join(f"{equipped_home}/{folder}/*" for folder in ("lib", "lib/ext", "bin"))
    source = Path(__file__).parent.with_name("java") / "EmbeddingHost.java"
    command = [
        "java",
        *QUICK_JVM,
        f"-Dport={service.port}",
        "-cp",
        class_path,
        source,
        equipped_home,
        "failing.jmx",
        "healthy.jmx",
    ]
    host = Process(command, tmp_path)
    cleanup.callback(host.kill)
    assert host.wait().code == 0
    told = [
        line.partition(":")[0]
        for line in host.output.splitlines()
        if line.startswith(("host", "PASSED", "AutoStop"))
    ]
    assert told[1:] == ["host goes on, auto_stopped=true", "PASSED", "host goes on, auto_stopped=null"]
    assert not host.children()
