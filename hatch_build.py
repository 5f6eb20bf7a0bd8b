"""Has Maven build the jar, and unpack the chart library, before a wheel is packed."""

import shutil
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MavenBuild(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (maven := shutil.which("mvn")):
            raise SystemExit(
                "Building loadfuse from source needs a JDK and Maven (mvn) on the PATH. A wheel "
                "needs neither."
            )
        subprocess.run([maven, "--batch-mode", "--quiet", "clean", "package"], cwd=self.root, check=True)
