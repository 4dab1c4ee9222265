"""Runs programs with the drop-in preloaded, and reads its report."""

import json
import os
import re
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from daemons import BUILD

HERE = Path(__file__).parent
DROP_IN = BUILD / "lib/libgemmd_blas.so"
# Netlib's BLAS and its testers.
REFERENCE = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "blas")
REPORT = r"gemmd_blas: offloaded (\d+) of (\d+) calls, .* could not take (\d+)\n"
ROUTINE = REPORT.replace("offloaded", r"(\w+(?:gemm|syrk))")


@dataclass
class Outcome:
    output: str
    reports: list  # For each process: calls offloaded, all calls, calls that the daemon failed.
    routines: dict  # The same for each routine, of the last process that called it.
    warnings: list


def environment(endpoint, mode="always", library=DROP_IN, **variables):
    preload = f"{os.environ.get('GEMMD_TEST_ASAN', '')} {library}"
    settings = {
        "LD_PRELOAD": preload.strip(),
        "ASAN_OPTIONS": "detect_leaks=0",
        "GEMMD_ENDPOINT": endpoint,
        "GEMMD_TIMEOUT": "60",
        "GEMMD_BLAS_OFFLOAD": mode,
        "GEMMD_BLAS_VERBOSE": "1",
    }
    return os.environ | settings | variables


def without_drop_in(env):
    return env | {"LD_PRELOAD": os.environ.get("GEMMD_TEST_ASAN", "")}


def run(command, env, **options):
    ended = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert ended.returncode == 0, f"status {ended.returncode}: {ended.stdout}{ended.stderr}"
    reports = [tuple(map(int, report)) for report in re.findall(REPORT, ended.stderr)]
    lines = re.findall(ROUTINE, ended.stderr)
    routines = {name: tuple(map(int, counts)) for name, *counts in lines}
    warnings = re.sub(f"{REPORT}|{ROUTINE}", "", ended.stderr).splitlines()
    return Outcome(ended.stdout, reports, routines, warnings)


def run_as_without(command, env):
    """Runs the command, which must print what it does without the drop-in."""
    plain = run(command, without_drop_in(env), timeout=120)
    outcome = run(command, env, timeout=120)
    assert plain.output
    assert outcome.output == plain.output, f"{outcome.output}\nbut without it:\n{plain.output}"
    return outcome


def build(source, output, *flags):
    command = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{HERE.parents[2]}", HERE / source, "-o", output]
    subprocess.run([*command, *flags], check=True)
    return output


def stats(daemon):
    command = [BUILD / "bin/gemmctl", "stats", "--json"]
    text = subprocess.check_output(command, env=os.environ | {"GEMMD_ENDPOINT": daemon.endpoint})
    return json.loads(text)


def problems(daemon):
    return stats(daemon)["problems"]
