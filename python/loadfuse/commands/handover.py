"""`run` in a process of its own, since a JVM starts only once in each, and the way back for its result."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from loadfuse.errors import InputError, JMeterError
from loadfuse.model.result import ExitCode, Result
from loadfuse.reports import result_json
from loadfuse.reports.sink import Output, Sink


def run_apart(arguments: Sequence[str]) -> Result:
    """Raises InputError if the run is refused, and JMeterError if JMeter itself fails."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "handover")
        command = [sys.executable, "-m", "loadfuse", "run", f"--handover={path}", *arguments]
        code = subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode
        if code == ExitCode.BAD_INPUT and path.exists():
            raise InputError(path.read_text("utf-8"))
        if not (path.exists() and (result := result_json.read_result(path)) and result.exit_code == code):
            fault = f"JMeter ended with status {code} and no verdict."
            raise JMeterError(f"{fault} Its output and jmeter.log say why.")
        return result


class Handover(Sink):
    def __init__(self, path: Path | None) -> None:
        self._path = path

    def on_end(self, result: Result, output: Output) -> None:
        if self._path:
            self._path.write_text(result_json.render(result), "utf-8")

    def on_refusal(self, problem: InputError) -> None:
        if self._path:
            self._path.write_text(str(problem), "utf-8")
