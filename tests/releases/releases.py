"""Release 0.1 and the tree under test, and how to run the programs of each."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from daemons import BUILD


@dataclass(frozen=True)
class Release:
    source: Path
    build: Path

    def environment(self, **variables):
        """Under which programs find this release's library and Python package."""
        paths = {
            "LD_LIBRARY_PATH": str(self.build / "lib"),
            "PYTHONPATH": str(self.source / "client/python/src"),
        }
        return os.environ | paths | variables

    def run(self, daemon, program, *words):
        env = self.environment(GEMMD_ENDPOINT=daemon.endpoint, GEMMD_TIMEOUT="60")
        command = [self.build / program, *words]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    def gemmctl(self, daemon, *words):
        return output_of(self.run(daemon, "bin/gemmctl", *words))

    def python(self, daemon, program):
        prelude = "import gemmd, numpy as np, pytest\ngpu = gemmd.connect()\n"
        return output_of(self.run(daemon, sys.executable, "-c", prelude + program))


def output_of(ended):
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


_OLD_SOURCE = Path(os.environ["GEMMD_TEST_RELEASE"])
OLD = Release(_OLD_SOURCE, _OLD_SOURCE / "build")
NEW = Release(Path(__file__).parents[2], BUILD)
