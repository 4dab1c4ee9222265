"""Usage: stored_indexes.py FOLDER

Writes the sets behind two small indexes as files, for later releases to open.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from daemons import BUILD, Daemon

import gemmd

KINDS = {"l2": "float32", "ip": "float8_e4m3fn"}

# Powers of two, which each kind stores exactly. Their ids are 0, 1, 2 and 70, and 1 is removed.
VECTORS = np.array([[1, 2], [4, 4], [-2, 8], [16, -1]], np.float32)


def gemmctl(daemon: Daemon, *arguments: str | Path) -> None:
    subprocess.run([BUILD / "bin/gemmctl", *arguments, "--endpoint", daemon.endpoint], check=True)


def write(folder: Path) -> None:
    with Daemon() as daemon, gemmd.connect(daemon.endpoint) as gpu:
        for metric, dtype in KINDS.items():
            index = gemmd.Index(gpu, metric, 2, metric, dtype=dtype)
            index.add(VECTORS[:3])
            index.add_with_ids(VECTORS[3:], [70])
            index.remove_ids([1])
            gemmctl(daemon, "get", metric, "-o", folder / f"index-{metric}.safetensors")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
