"""Runs programs with the drop-in preloaded, and reads its report."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from daemons import BUILD

REPORT = r"gemmd_blas: offloaded (\d+) of (\d+) calls, .* could not take (\d+)\n"


@dataclass
class Outcome:
    output: str
    reports: list  # For each process: calls offloaded, all calls, calls that the daemon failed.
    warnings: list


def environment(endpoint, mode="always", **variables):
    preload = f"{os.environ.get('GEMMD_TEST_ASAN', '')} {BUILD}/lib/libgemmd_blas.so"
    settings = {
        "LD_PRELOAD": preload.strip(),
        "ASAN_OPTIONS": "detect_leaks=0",
        "GEMMD_ENDPOINT": endpoint,
        "GEMMD_TIMEOUT": "60",
        "GEMMD_BLAS_OFFLOAD": mode,
        "GEMMD_BLAS_VERBOSE": "1",
    }
    return os.environ | settings | variables


def run(command, env, **options):
    ended = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    reports = [tuple(map(int, report)) for report in re.findall(REPORT, ended.stderr)]
    return Outcome(ended.stdout, reports, re.sub(REPORT, "", ended.stderr).splitlines())


def problems(daemon):
    command = [BUILD / "bin/gemmctl", "stats", "--json"]
    stats = subprocess.check_output(command, env=os.environ | {"GEMMD_ENDPOINT": daemon.endpoint})
    return json.loads(stats)["problems"]
