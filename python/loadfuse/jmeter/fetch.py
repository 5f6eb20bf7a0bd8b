"""Assembles a JMeter home from Maven Central. Maven does the downloading, through any mirror it knows."""

import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from loadfuse.errors import InputError
from loadfuse.jmeter.home import JMETER_VERSION, LAUNCHER

_MODULES = ("config", "core", "components", "functions", "http", "java")
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_DEPENDENCY = """<dependency><groupId>org.apache.jmeter</groupId>
<artifactId>ApacheJMeter_{}</artifactId><version>{}</version></dependency>"""
_PROJECT = """<project><modelVersion>4.0.0</modelVersion>
<groupId>org.loadfuse</groupId><artifactId>jmeter-home</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""


def fetch_jmeter(home: Path) -> bool:
    """Returns False if `home` holds a JMeter already. The folder appears whole or not at all."""
    if (home / LAUNCHER).is_file():
        return False
    if home.exists() and (not home.is_dir() or any(home.iterdir())):
        raise InputError(f"{home} is neither a JMeter home nor empty. Choose a new or empty folder.")
    if not (maven := shutil.which("mvn")):
        way_out = "Install it, or unpack JMeter yourself and set JMETER_HOME."
        raise InputError(f"Fetching JMeter needs Maven (mvn) on the PATH. {way_out}")
    home.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.parent) as folder:
        draft = Path(folder, "home")
        _download(maven, Path(folder), draft / "lib")
        _arrange(draft)
        if not (home / LAUNCHER).is_file():  # another process may have been quicker
            home.mkdir(exist_ok=True)
            for part in ("lib", "bin"):
                (draft / part).rename(home / part)
    return True


def _download(maven: str, folder: Path, jars: Path) -> None:
    dependencies = "".join(_DEPENDENCY.format(module, JMETER_VERSION) for module in _MODULES)
    (folder / "pom.xml").write_text(_PROJECT.format(dependencies))
    options = "--batch-mode", "--quiet", "-DincludeScope=runtime", f"-DoutputDirectory={jars.resolve()}"
    command = [maven, *options, _COPY_GOAL]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        said = next(iter((done.stdout + done.stderr).strip().splitlines()), "")
        raise InputError(f"Maven could not fetch JMeter {JMETER_VERSION}: {said}")


def _arrange(home: Path) -> None:
    lib = home / "lib"
    for folder in ("ext", "junit"):
        (lib / folder).mkdir()
    config = lib / f"ApacheJMeter_config-{JMETER_VERSION}.jar"
    with zipfile.ZipFile(config) as archive:
        archive.extractall(home, [name for name in archive.namelist() if name.startswith("bin/")])
    config.unlink()
    (lib / f"ApacheJMeter-{JMETER_VERSION}.jar").rename(home / LAUNCHER)
    for module in list(lib.glob("ApacheJMeter_*.jar")):
        module.rename(lib / "ext" / module.name.replace(f"-{JMETER_VERSION}", ""))
