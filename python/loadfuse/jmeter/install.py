"""Puts the jar into a JMeter home, and takes it out again."""

import sys
from pathlib import Path

from loadfuse.jmeter.home import JAR_NAME, own_jar
from loadfuse.writing import write_whole


def installed_jar(home: Path) -> Path:
    return home / "lib" / "ext" / JAR_NAME


def interpreter_record(home: Path) -> Path:
    """The file in which the jar looks up its Python."""
    return installed_jar(home).with_suffix(".python")


def install(home: Path) -> None:
    # Replaced whole: a JMeter that is running has the old jar open.
    write_whole(installed_jar(home), own_jar().read_bytes())
    write_whole(interpreter_record(home), f"{sys.executable}\n".encode())


def uninstall(home: Path) -> bool:
    """Returns whether the jar was there."""
    was_installed = installed_jar(home).exists()
    for file in (installed_jar(home), interpreter_record(home)):
        file.unlink(missing_ok=True)
    return was_installed
