"""Finds the Java that JMeter's own launch script would use."""

import os
import shutil
from pathlib import Path

from loadfuse.errors import InputError

_LIBRARIES = ("lib/server/libjvm.so", "lib/server/libjvm.dylib", "bin/server/jvm.dll")


def jvm_library() -> str:
    """The JVM of JAVA_HOME, else that of `java` on the PATH, else any that JPype finds."""
    import jpype

    launcher = shutil.which("java")
    homes = [os.environ.get("JAVA_HOME"), launcher and Path(launcher).resolve().parent.parent]
    for library in (Path(home, name) for home in homes if home for name in _LIBRARIES):
        if library.is_file():
            return str(library)
    try:
        return str(jpype.getDefaultJVMPath())
    except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException):
        raise InputError("No Java was found. Install Java 11 or later, or set JAVA_HOME.") from None
