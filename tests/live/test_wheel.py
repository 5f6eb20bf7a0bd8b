"""From the source distribution to a wheel, into a clean environment, to a stopped test."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from tests.support.jmeter import QUICK_JVM, copy_home
from tests.support.plans import autostop, get, group, plan, think
from tests.support.service import DOWN, turns

ROOT = Path(__file__).parents[2]


def test_a_wheel_installs_without_maven_and_does_the_main_job(start, serve, bare_home, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    venv.create(tmp_path / "python", symlinks=True)
    programs = tmp_path / "python" / "bin"
    (programs / "java").symlink_to(shutil.which("java"))
    bare = os.environ | {"PATH": str(programs), "JVM_ARGS": " ".join(QUICK_JVM)}
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        programs / "python",
        "install",
        "--quiet",
        "--no-compile",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], env=bare, check=True)

    home = copy_home(bare_home, tmp_path / "jmeter")
    for command in (["demo", "--html", "demo.html", "--jmeter-home", home], ["install", home]):
        subprocess.run([programs / "loadfuse", *command], cwd=tmp_path, env=bare, check=True)
    assert "uPlot" in (tmp_path / "demo.html").read_text("utf-8")
    test = plan(group(get(), think(100)), autostop(error_rate=10))
    assert start("stock", test, serve(turns(DOWN, 0)), home=home).wait().code == 4
    assert list(tmp_path.glob("python/lib/*/site-packages/loadfuse/py.typed"))
