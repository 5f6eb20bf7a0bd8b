"""Fetches the peers, and compiles the benchmarks' Java parts."""

import os
import shutil
import subprocess
import venv
from functools import cache
from pathlib import Path

from loadfuse.jmeter.home import own_jar

HERE = Path(__file__).parent
PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
TAURUS = "bzt==1.17.2"


def _maven(*arguments):
    return subprocess.run(
        [shutil.which("mvn"), "-B", "-q", *arguments], cwd=HERE, capture_output=True, check=False
    )


@cache
def java_parts(scratch, home):
    """The compiled classes, and the class path that they need, without any AutoStop."""
    classes, libraries = scratch / "classes", scratch / "libraries"
    _maven(
        f"{PLUGIN}:copy-dependencies", "-DincludeScope=compile", f"-DoutputDirectory={libraries}"
    ).check_returncode()
    path = os.pathsep.join(
        [str(classes), f"{home}/lib/*", f"{home}/lib/ext/*", f"{home}/bin/*", f"{libraries}/*"]
    )
    compiler = ["javac", "-processor", "org.openjdk.jmh.generators.BenchmarkProcessor", "-d", classes]
    subprocess.run(
        [*compiler, "-cp", f"{path}{os.pathsep}{own_jar()}", *HERE.glob("java/**/*.java")], check=True
    )
    return classes, path


@cache
def original_autostop(scratch):
    """Its jars, or None. AUTOSTOP_JAR names a copy, for where Maven cannot fetch it."""
    folder = scratch / "original"
    for artifact in ("jmeter-plugins-cmn-jmeter:0.8", "jmeter-plugins-autostop:0.3"):
        _maven(f"{PLUGIN}:copy", f"-Dartifact=kg.apc:{artifact}", f"-DoutputDirectory={folder}")
    if "AUTOSTOP_JAR" in os.environ:
        shutil.copy(os.environ["AUTOSTOP_JAR"], folder / "jmeter-plugins-autostop-0.3.jar")
    jars = sorted(folder.glob("*.jar"))
    return jars if len(jars) == 2 else None


def taurus_python(scratch):
    venv.create(scratch / "taurus", with_pip=True)
    python = scratch / "taurus" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", TAURUS, "setuptools<81"], check=True)
    return python
