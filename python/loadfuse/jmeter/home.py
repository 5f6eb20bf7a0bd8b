"""Finds a JMeter home, and the jar that this package carries."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from loadfuse.errors import InputError

JMETER_VERSION = "5.6.3"
LAUNCHER = Path("bin", "ApacheJMeter.jar")
JAR_NAME = "jmeter-loadfuse.jar"


def own_jar() -> Path:
    jar = Path(__file__).parent.with_name(JAR_NAME)
    if not jar.is_file():
        raise InputError(f"{jar} is missing. Install loadfuse with pip, which builds it.")
    return jar


def fetched_home() -> Path:
    return user_cache_path("loadfuse") / f"jmeter-{JMETER_VERSION}"


def checked_home(folder: Path, place: str = "") -> Path:
    # Homebrew keeps JMeter's own files under libexec.
    for home in (folder, folder / "libexec"):
        if (home / LAUNCHER).is_file():
            return home.resolve()
    raise InputError(
        f"{place}{folder} is no JMeter home, as it has no {LAUNCHER}. Name the folder that holds bin and lib."
    )


def find_home(chosen: Path | None = None) -> Path:
    """The chosen folder, else JMETER_HOME, else that of `jmeter` on the PATH, else the fetched one."""
    if chosen:
        return checked_home(chosen)
    if variable := os.environ.get("JMETER_HOME"):
        return checked_home(Path(variable), "JMETER_HOME: ")
    script = shutil.which("jmeter")
    for folder in (*([Path(script).resolve().parent.parent] if script else []), fetched_home()):
        with suppress(InputError):
            return checked_home(folder)
    way_out = "Give --jmeter-home DIR, set JMETER_HOME, or run: loadfuse fetch-jmeter"
    raise InputError(f"No JMeter was found. {way_out}")
