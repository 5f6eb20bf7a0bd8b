"""The `doctor` job: checks the set-up for both ways in, and says how to mend it."""

import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal

from loadfuse.errors import InputError
from loadfuse.jmeter.home import LAUNCHER, fetched_home, find_home, own_jar
from loadfuse.jmeter.install import installed_jar, interpreter_record
from loadfuse.jmeter.java import jvm_library
from loadfuse.version import __version__
from loadfuse.wording import printable

OLDEST_JAVA = (11,)
OLDEST_JMETER = (5, 5)
PATIENCE_S = 60

_LISTENER = "kg/apc/jmeter/reporters/AutoStop.class"
_OURS = "loadfuse/__init__.py"
_LOAD_ORDER = ("lib", "lib/ext", "lib/junit")
_GET_JAVA = "Install a JDK of version 11 or later, and set JAVA_HOME to its folder."

_JVM_VARIABLES = ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS")
_MARKER = "loadfuse-doctor"


@dataclass(frozen=True)
class Finding:
    mark: Literal["ok", "note", "PROBLEM"]
    text: str


@dataclass(frozen=True)
class _Python:
    command: str
    role: str
    mend: str


_OWN_PYTHON = _Python(
    sys.executable,
    "used by loadfuse run",
    "Check that Java and Python are built for the same processor, then run: "
    f'"{sys.executable}" -m pip install --force-reinstall numpy jpype1',
)


def examine(jmeter_home: Path | None) -> list[Finding]:
    return [Finding(finding.mark, printable(finding.text)) for finding in _findings(jmeter_home)]


def _findings(jmeter_home: Path | None) -> Iterator[Finding]:
    yield Finding("ok", f"loadfuse {__version__} on Python {platform.python_version()} ({sys.executable})")
    libraries = [_library("NumPy", "numpy", "numpy"), _library("JPype", "jpype", "jpype1")]
    yield from libraries
    java_home = None
    if all(library.mark == "ok" for library in libraries):
        java, java_home = _java()
        yield java
    try:
        jar = own_jar()
        home = find_home(jmeter_home)
    except InputError as problem:
        yield Finding("PROBLEM", str(problem))
        return
    yield _jmeter(home)
    listeners = _jars_with_the_listener(home)
    ours = [path for path, is_ours in listeners.items() if is_ours]
    yield _installation(home, jar, ours)
    yield from _rivals(home, listeners)
    if java_home:
        yield _trial(_jars_python(home, ours[0]) if ours else _OWN_PYTHON, [*ours, jar][0], java_home)


def _library(name: str, module: str, distribution: str) -> Finding:
    try:
        return Finding("ok", f"{name} {import_module(module).__version__}")
    except ImportError as problem:
        mend = f'"{sys.executable}" -m pip install --force-reinstall {distribution}'
        return Finding("PROBLEM", f"{name} does not load ({_last_line(str(problem))}). Mend it with: {mend}")


def _java() -> tuple[Finding, str | None]:
    """The Java that JMeter's launch script would start, and its home if it will do."""
    if chosen := os.environ.get("JAVA_HOME"):
        launcher = shutil.which("java", path=Path(chosen, "bin"))
        if not launcher:
            return Finding("PROBLEM", f"JAVA_HOME is {chosen}, which has no bin/java. {_GET_JAVA}"), None
    else:
        try:
            launcher = shutil.which("java") or str(Path(jvm_library()).parents[2] / "bin" / "java")
        except InputError as problem:
            return Finding("PROBLEM", str(problem)), None
    said = _output([launcher, "-XshowSettings:properties", "-version"], dict(os.environ))
    found = dict(re.findall(r"^\s*java\.(version|home) = (.*?)\s*$", said, re.MULTILINE))
    if found.keys() != {"version", "home"}:
        return Finding("PROBLEM", f"{launcher} does not start ({_last_line(said)}). {_GET_JAVA}"), None
    java = f"Java {found['version']} in {found['home']}"
    if _numbers(found["version"]) < OLDEST_JAVA:
        return Finding("PROBLEM", f"{java} is too old. {_GET_JAVA}"), None
    return Finding("ok", java), found["home"]


def _jmeter(home: Path) -> Finding:
    mend = f'Get another with: loadfuse fetch-jmeter, and name it with: --jmeter-home "{fetched_home()}"'
    manifest = _entry(home / LAUNCHER, "META-INF/MANIFEST.MF") or b""
    if not (match := re.search(r"Implementation-Version: *(\S+)", manifest.decode(errors="replace"))):
        return Finding("PROBLEM", f"{home / LAUNCHER} is damaged, or names no version. {mend}")
    if _numbers(match[1]) < OLDEST_JMETER:
        return Finding("PROBLEM", f"JMeter {match[1]} in {home} is older than 5.5. {mend}")
    return Finding("ok", f"JMeter {match[1]} in {home}")


def _jars_with_the_listener(home: Path) -> dict[Path, bool]:
    """Whether each is loadfuse's, in the order in which JMeter looks for a class."""
    jars = [jar for folder in _LOAD_ORDER for jar in sorted((home / folder).glob("*.jar"))]
    return {jar: _entry(jar, _OURS) is not None for jar in jars if _entry(jar, _LISTENER) is not None}


def _installation(home: Path, jar: Path, ours: list[Path]) -> Finding:
    install, target = f'loadfuse install "{home}"', installed_jar(home)
    if target.exists() and target not in ours:
        return Finding("PROBLEM", f"{target} is damaged. Mend it with: {install}")
    if not ours:
        state = "The jar is not installed. Only a stock jmeter or its GUI needs it"
        return Finding("note", f"{state}: {install}")
    if ours[0].read_bytes() == jar.read_bytes():
        return Finding("ok", f"{ours[0]} is this package's jar")
    removal = "" if ours[0] == target else f"{_removal(ours[0])}, and then: "
    return Finding("PROBLEM", f"{ours[0]} differs from this package's jar. Mend it with: {removal}{install}")


def _rivals(home: Path, listeners: dict[Path, bool]) -> Iterator[Finding]:
    order = list(listeners)
    first_of_ours = next((place for place, jar in enumerate(order) if listeners[jar]), None)
    for place, jar in enumerate(order):
        if listeners[jar]:
            continue
        original = f"original AutoStop in {jar.relative_to(home)}"
        if first_of_ours is None:
            yield Finding("note", f"A stock jmeter runs the original AutoStop, from {jar}.")
        elif first_of_ours < place:
            yield Finding("ok", f"loadfuse loads before the {original}")
        else:
            fault = f"{original} loads first, so a stock jmeter would not use loadfuse"
            yield Finding("PROBLEM", f"The {fault}. Mend it with: {_removal(jar)}")


def _jars_python(home: Path, jar: Path) -> _Python:
    """Chooses as PythonChild.java does."""
    for file in (home / "bin" / "user.properties", home / "bin" / "jmeter.properties"):
        text = file.read_text("latin-1") if file.is_file() else ""
        if values := re.findall(r"^[ \t]*loadfuse\.python[ \t]*[=:][ \t]*(\S.*)", text, re.MULTILINE):
            mend = f"Change that line to: loadfuse.python={Path(sys.executable).as_posix()}"
            return _Python(re.sub(r"\\(.)", r"\1", values[-1]), f"named by loadfuse.python in {file}", mend)
    mend = f'Mend it with: loadfuse install "{home}"'
    if not (record := jar.with_name(interpreter_record(home).name)).is_file():
        return _Python("python" if os.name == "nt" else "python3", "the jar's default", mend)
    command = record.read_text("utf-8", "replace").strip()
    return _Python(command, "recorded for the jar", _OWN_PYTHON.mend if command == sys.executable else mend)


def _trial(python: _Python, jar: Path, java_home: str) -> Finding:
    """Starts `python` as the jar does, and has it check a plan with no rule."""
    message = json.dumps({"kind": "check", "elements": [], "properties": {}, "plan_folder": "."}).encode()
    environment = {name: text for name, text in os.environ.items() if name not in _JVM_VARIABLES}
    environment |= {"JAVA_HOME": java_home, "PYTHONIOENCODING": "utf-8:backslashreplace"}
    request = struct.pack(">ii", len(message), 0) + message
    said = _output([python.command, str(jar), _MARKER], environment, request)
    subject = f"{python.command} ({python.role})"
    if f"\n{_MARKER}{{" in said:
        return Finding("ok", f"{subject} started its JVM and answered")
    return Finding("PROBLEM", f"{subject} gave no answer ({_last_line(said)}). {python.mend}")


def _output(command: list[str], environment: dict[str, str], request: bytes = b"") -> str:
    """What the command printed, or why it could not."""
    try:
        return subprocess.run(
            command,
            input=request,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=PATIENCE_S,
            check=False,
        ).stdout.decode(errors="replace")
    except subprocess.TimeoutExpired:
        return f"it did not end within {PATIENCE_S} s"
    except (OSError, ValueError) as problem:
        return str(problem)


def _entry(jar: Path, name: str) -> bytes | None:
    try:
        with zipfile.ZipFile(jar) as archive:
            return archive.read(name)
    except (KeyError, OSError, zipfile.BadZipFile):
        return None


def _removal(file: Path) -> str:
    return f'{"del" if os.name == "nt" else "rm"} "{file}"'


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip() or "it printed nothing"
