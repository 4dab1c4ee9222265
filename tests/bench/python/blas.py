"""Times an unchanged NumPy script with and without the drop-in. Arguments are SIDE:TYPE."""

import os
import subprocess
import sys
from pathlib import Path

from daemons import BUILD, Daemon

CASES = [f"{side}:f8" for side in (512, 1024, 2048, 4096, 8192)] + ["4096:f4"]


def run_script(cases, **variables):
    command = [sys.executable, Path(__file__).with_name("numpy_script.py"), *cases]
    output = subprocess.check_output(command, env=os.environ | variables, text=True)
    return [[1e3 * float(seconds) for seconds in line.split()] for line in output.splitlines()]


def main():
    cases = sys.argv[1:] or CASES
    columns = {"plain": run_script(cases)}
    with Daemon() as daemon:
        for mode in ("always", "auto"):
            columns[mode] = run_script(
                cases,
                LD_PRELOAD=str(BUILD / "lib/libgemmd_blas.so"),
                GEMMD_ENDPOINT=daemon.endpoint,
                GEMMD_BLAS_OFFLOAD=mode,
                GEMMD_BLAS_VERBOSE="1",
            )
    print(f"ms for a product (for the first), {len(os.sched_getaffinity(0))} processors")
    print(f"{'':10}" + "".join(f"{name:>20}" for name in columns))
    for case, *cells in zip(cases, *columns.values(), strict=True):
        print(f"{case:10}" + "".join(f"{f'{best:.1f} ({first:.1f})':>20}" for first, best in cells))


if __name__ == "__main__":
    main()
