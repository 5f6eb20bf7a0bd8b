"""Starts real JMeter, in either way in, and reads what it leaves behind."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil

from loadfuse.jmeter.home import LAUNCHER
from tests.support.ports import free_port

WAYS = ("stock", "run")
LOADFUSE = (sys.executable, "-m", "loadfuse")
# A test is over long before the optimizing compiler would pay off.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms64m", "-Xmx512m")
PATIENCE_S = 120
LOOPBACK = "-Djava.rmi.server.hostname=127.0.0.1"
NO_SSL = "-Jserver.rmi.ssl.disable=true"


def copy_home(original, folder):
    """A home of its own, whose jars are links where the system has them."""

    def link(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy(source, target)

    return Path(shutil.copytree(original, folder, copy_function=link))


def copy_artifact(artifact, folder):
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
    options = "-B", "-q", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"
    subprocess.run([shutil.which("mvn"), goal, *options], cwd=folder, check=True)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def stock_command(home, *jvm_options):
    return ["java", *QUICK_JVM, *jvm_options, "-jar", str(home / LAUNCHER)]


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, folder, env=()):
        self.folder = folder
        self._console = folder / "console.txt"
        self._known = set()
        environment = {
            **os.environ,
            "HEAP": " ".join(QUICK_JVM[2:]),
            "JVM_ARGS": " ".join(QUICK_JVM[:2]),
            **dict(env),
        }
        with self._console.open("wb") as console:
            self.process = subprocess.Popen(
                [str(part) for part in command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # A shell that runs the tests in the background leaves Ctrl-C ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._console.read_text("utf-8", "replace")

    def children(self):
        with suppress(psutil.Error):
            self._known.update(psutil.Process(self.process.pid).children(recursive=True))
        return [child for child in self._known if _is_alive(child)]

    def wait(self, patience_s=PATIENCE_S, quiet=False):
        deadline = time.monotonic() + patience_s
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"the process did not end:\n{self.output}"
            self.children()
            time.sleep(0.1)
        self.code = self.process.returncode
        if not quiet:
            print(self.output)
        return self

    def kill(self):
        for child in self.children():
            with suppress(psutil.Error):
                child.kill()
        self.process.kill()
        self.process.wait()


def _is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server(Process):
    def __init__(self, home, folder, *options, env=()):
        port = free_port()
        self.host = f"127.0.0.1:{port}"
        folder.mkdir()
        super().__init__(
            [*stock_command(home, LOOPBACK), "-s", f"-Jserver_port={port}", *options], folder, env
        )

    def ready(self):
        wait_until(lambda: "Bound to RMI registry" in self.log, "a JMeter server")
        return self

    def is_idle(self):
        return self.output.count("Starting the test on host") == self.output.count(
            "Finished the test on host"
        )

    @property
    def log(self):
        return log.read_text() if (log := self.folder / "jmeter.log").exists() else ""


class Run(Process):
    """Writes plan.jmx into `folder`, and has results.jtl, result.json and jmeter.log written there."""

    def __init__(self, way, home, folder, plan, *options, port=0, env=(), jvm_options=()):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plan.jmx").write_text(plan, "utf-8")
        start = [*stock_command(home, *jvm_options), "-n"]
        if way == "run":
            start = [*LOADFUSE, "run", "--jmeter-home", home]
            env = {"JVM_ARGS": " ".join([*QUICK_JVM[:2], *jvm_options]), **dict(env)}
        files = ["-t", "plan.jmx", "-l", "results.jtl", "-Jloadfuse.json=result.json"]
        # No UDP port unless a test asks for one: its range is shared by every JMeter on the machine.
        super().__init__(
            [*start, *files, f"-Jport={port}", "-Jjmeterengine.nongui.port=0", *options], folder, env
        )

    @property
    def log(self):
        return (self.folder / "jmeter.log").read_text("utf-8", "replace")

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @cached_property
    def rows(self):
        """The JTL's rows, each checked to be whole."""
        text = (self.folder / "results.jtl").read_text("utf-8")
        assert text.endswith("\n")
        rows = list(csv.DictReader(text.splitlines(keepends=True)))
        assert all(row["Connect"].isdigit() for row in rows)
        return rows

    def outcomes(self):
        return [rule["outcome"] for rule in self.result["rules"]]
