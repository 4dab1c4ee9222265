#!/usr/bin/env python3
"""gemmd-bench-python SUITE ...: runs it on the package and the library of this build."""

import ctypes
import importlib
import sys
from pathlib import Path

build = Path(__file__).resolve().parents[1]
ctypes.CDLL(str(build / "lib/libgemmd.so.0"))  # The package then finds it loaded.
sys.path.insert(0, str(build / "lib/gemmd-bench"))

if __name__ == "__main__":  # A spawned process runs only the lines above.
    command = importlib.import_module("suites.harness.command")
    sys.exit(command.main(build / "bin", sys.argv[1], sys.argv[2:]))
