"""Runs a task from a checkout, in a .venv that it sets up itself.

python3 dev.py demo | test | lint | bench | hunt [further arguments]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python")
FETCH_JMETER = [PYTHON, "-m", "loadfuse", "fetch-jmeter"]
# Most tests wait on a clock, so there are more workers than cores.
WORKERS = min(8, 2 * (os.cpu_count() or 1) + 1)

TASKS = {
    "demo": [[PYTHON, "-m", "loadfuse", "demo"]],
    "test": [FETCH_JMETER, [PYTHON, "-m", "pytest", f"--numprocesses={WORKERS}", "--dist=loadgroup"]],
    "lint": [
        [PYTHON, "-m", "ruff", "check"],
        [PYTHON, "-m", "ruff", "format", "--check"],
        [PYTHON, "-m", "mypy"],
        [str(Path(PYTHON).with_name("lint-imports")), "--no-cache"],
        [shutil.which("mvn") or "mvn", "--batch-mode", "--quiet", "checkstyle:check"],
    ],
    "hunt": [FETCH_JMETER, [PYTHON, "-m", "tests.generated"]],
    "bench": [FETCH_JMETER, [PYTHON, "-m", "pytest", "-o", "testpaths=benchmarks", "--benchmark-quiet"]],
}


def sources_changed_since(stamp: Path) -> bool:
    sources = [
        ROOT / "pyproject.toml",
        ROOT / "pom.xml",
        *(ROOT / "java").rglob("*"),
        *(ROOT / "python").rglob("*"),
    ]
    sources = [path for path in sources if path.is_file() and path.suffix != ".pyc"]
    return not stamp.exists() or any(path.stat().st_mtime > stamp.stat().st_mtime for path in sources)


def set_up(extras: str) -> None:
    """Installing builds the jar, which carries the Python package, so any change calls for it again."""
    stamp = ENVIRONMENT / f"installed{extras}"
    if sources_changed_since(stamp):
        print("Installing loadfuse into .venv and building its jar ...", flush=True)
        if not (ENVIRONMENT / "pyvenv.cfg").exists():
            venv.create(ENVIRONMENT, with_pip=True)
        run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"])
        stamp.touch()


def run(command: list[str]) -> None:
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    *earlier, last = TASKS[sys.argv[1]]
    set_up("" if sys.argv[1] == "demo" else "[dev]")
    for each in [*earlier, [*last, *sys.argv[2:]]]:
        run(each)
