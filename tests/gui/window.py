"""Real JMeter's GUI on a display of its own, worked through Driver.java."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote_plus, unquote_plus

from loadfuse.jmeter.home import LAUNCHER
from tests.support.jmeter import PATIENCE_S, QUICK_JVM, Process, wait_until


@contextmanager
def virtual_display():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1500x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class Window(Process):
    """Opens plan.jmx of `folder`. JMeter works elsewhere, so that relative paths show where they start."""

    def __init__(self, home, folder, display, *options):
        self.plan = folder / "plan.jmx"
        elsewhere = folder / "elsewhere"
        elsewhere.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(PATIENCE_S)
            java = ["java", *QUICK_JVM, "-cp", home / LAUNCHER, f"-Djava.util.prefs.userRoot={elsewhere}"]
            driver = [f"-Ddriver.port={server.getsockname()[1]}", Path(__file__).with_name("Driver.java")]
            jmeter = ["-t", self.plan, "-Jlanguage=en", "-Jjmeter.gui.action.save.backup_on_save=false"]
            super().__init__([*java, *driver, *jmeter, *options], elsewhere, {"DISPLAY": display})
            with server.accept()[0] as connection:
                connection.settimeout(PATIENCE_S)
                self._driver = connection.makefile("rw", encoding="utf-8")

    def kill(self):
        super().kill()
        self._driver.close()

    @property
    def log(self):
        return (self.folder / "jmeter.log").read_text("utf-8", "replace")

    def ask(self, *words):
        print(*map(quote_plus, words), file=self._driver, flush=True)
        reply = self._driver.readline()
        assert reply, f"JMeter or its driver ended:\n{self.output}"
        return unquote_plus(reply.strip())

    def wait_for(self, *words):
        return wait_until(lambda: self.ask(*words), words)

    def type(self, fields):
        for name, text in fields.items():
            self.ask("type", name, text)

    def checked(self):
        """The verdict on the fields as they are now, and its details."""
        wait_until(lambda: self.ask("text", "verdict").endswith("found"), "the check")
        return self.ask("text", "verdict"), self.ask("text", "findings")
