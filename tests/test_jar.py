"""The jar's classes, without a running JMeter."""

import os
import re
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

from loadfuse.jmeter.home import own_jar
from tests.support.jmeter import copy_artifact

UNIT_TESTS = list(Path(__file__).with_name("java").rglob("*Test.java"))


# Each may use those after it.
LAYERS = ["kg.apc", "functions", "gui", "engine", "plan", "account", "remote", "capture", "link", "process"]


def layer_of(name):
    return LAYERS.index("kg.apc" if name.startswith("kg.apc") else name.split(".")[2])


def test_classes_depend_on_each_other_one_way():
    listing = subprocess.check_output(["jdeps", "-verbose:class", "-filter:none", own_jar()], text=True)
    own = r"((?:kg\.apc|org\.loadfuse)[\w.]+)\S*"  # a nested class counts as its outer one
    uses = {pair for pair in re.findall(rf"{own} +-> +{own}", listing) if pair[0] != pair[1]}
    assert ("org.loadfuse.engine.Run", "org.loadfuse.capture.SampleBuffer") in uses
    assert [(user, used) for user, used in uses if layer_of(user) > layer_of(used)] == []
    order = TopologicalSorter()
    for user, used in uses:
        order.add(user, used)
    order.prepare()  # raises, naming any cycle


def test_the_unit_tests_pass(bare_home, tmp_path):
    copy_artifact("org.junit.platform:junit-platform-console-standalone:1.10.2", tmp_path)
    jars = [f"{folder}/*" for folder in (tmp_path, bare_home / "lib", bare_home / "lib" / "ext")]
    path = ["-cp", os.pathsep.join([str(tmp_path), str(own_jar()), *jars])]
    subprocess.run(["javac", "-proc:none", *path, "-d", tmp_path, *UNIT_TESTS], check=True)
    # The buffer's budget is a quarter of the heap.
    junit = ["java", "-Xmx96m", *path, "org.junit.platform.console.ConsoleLauncher", "execute"]
    done = subprocess.run(
        [*junit, "--scan-class-path"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    written = sum(path.read_text().count("@Test") for path in UNIT_TESTS)
    assert re.search(rf"\b{written} tests successful", done.stdout)
