"""Starts JMeter's own JVM inside this process, so that the listener calls Python directly."""

import os
import shlex
import zipfile
from collections.abc import Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NoReturn

import jpype

from loadfuse.errors import InputError
from loadfuse.jmeter.home import LAUNCHER, own_jar
from loadfuse.jmeter.java import jvm_library
from loadfuse.live.session import Session

# What JMeter's own launch script gives its JVM
_DEFAULT_HEAP = "-Xms1g -Xmx1g -XX:MaxMetaspaceSize=256m"
_DEFAULT_GC = "-XX:+UseG1GC -XX:MaxGCPauseMillis=100 -XX:G1ReservePercent=20"
_OPENED_PACKAGES = ("java.lang", "java.lang.invoke", "java.util")
_OPTIONS_WITH_A_VALUE = ("--add-opens", "--add-exports", "--add-modules", "--add-reads")


def host_jmeter(
    home: Path, arguments: Sequence[str], session: Session, plan: Path, copy: Path | None
) -> NoReturn:
    """Runs JMeter with `arguments`. The JVM then ends this process, with the verdict's status."""
    options = _jvm_options(home)
    try:
        jpype.startJVM(*options, jvmpath=jvm_library(), classpath=[home / LAUNCHER], interrupt=True)
    except (RuntimeError, OSError) as problem:
        way_out = f"Check HEAP and JVM_ARGS, which gave: {shlex.join(options)}"
        raise InputError(f"Java did not start ({problem}). {way_out}") from None
    hosting = _load_listener()
    jpype.JClass("java.lang.Runtime").getRuntime().addShutdownHook(hosting.shutdownHook())
    interface = jpype.JClass("org.loadfuse.link.Evaluator", hosting.class_.getClassLoader())
    evaluator = jpype.JProxy(interface, inst=session)
    hosting.run(evaluator, arguments, str(plan), copy and str(copy))
    raise AssertionError("the JVM has exited")


def _jvm_options(home: Path) -> list[str]:
    jvm_args = os.environ.get("JVM_ARGS", "")
    collector = os.environ.get("GC_ALGO", "" if "GC" in jvm_args and "+Use" in jvm_args else _DEFAULT_GC)
    written = " ".join([os.environ.get("HEAP") or _DEFAULT_HEAP, collector, jvm_args])
    for option in _OPTIONS_WITH_A_VALUE:  # only the `java` command understands these with a blank
        written = written.replace(f"{option} ", f"{option}=")
    try:
        chosen = [option for option in shlex.split(written, posix=os.name != "nt") if option != "-server"]
    except ValueError as problem:
        raise InputError(f"HEAP or JVM_ARGS cannot be read: {problem}.") from None
    opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES]
    defined = "java.awt.headless=true", "user.language=en", "user.region=EN", f"jmeter.home={home}"
    return [*opened, *(f"-D{each}" for each in defined), *chosen]


def _load_listener() -> Any:
    """Defines the jar's classes in JMeter's loader.

    Merely adding the jar would put it last, behind an original AutoStop or another loadfuse in `lib/ext`.
    """
    field = jpype.JClass("org.apache.jmeter.NewDriver").class_.getDeclaredField("loader")
    field.setAccessible(True)
    loader, byte_array = field.get(None), jpype.JArray(jpype.JByte)
    parameters = jpype.JClass("java.lang.String"), byte_array, jpype.JInt, jpype.JInt
    define = jpype.JClass("java.lang.ClassLoader").class_.getDeclaredMethod("defineClass", *parameters)
    define.setAccessible(True)
    integer = jpype.JClass("java.lang.Integer")
    with zipfile.ZipFile(own_jar()) as jar:
        names = [name.removesuffix(".class") for name in jar.namelist() if name.endswith(".class")]
        classes = {name: byte_array(jar.read(f"{name}.class")) for name in names}
    # Defining a class looks up its supertypes, so those go first. JMeter has this reader for its JSON.
    reader = jpype.JClass("org.objectweb.asm.ClassReader", loader)
    headers = {name: reader(code) for name, code in classes.items()}
    supertypes = {name: map(str, [it.getSuperName(), *it.getInterfaces()]) for name, it in headers.items()}
    for name in TopologicalSorter(supertypes).static_order():
        if name in classes:
            define.invoke(loader, None, classes[name], integer(0), integer(len(classes[name])))
    return jpype.JClass("org.loadfuse.link.Hosting", loader)
