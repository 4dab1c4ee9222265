"""Times unchanged NumPy and scikit-learn scripts with the BLAS drop-in and without. Each window is
a new process, so its first call pays for everything. --extras adds the mode `always`."""

import itertools
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import PIPE

from .harness.bench import Bench
from .harness.case import Case, Pace, Target
from .harness.sides import OURS, Side, Sides, WrongError

PLAIN, ALWAYS = "plain", "always"
CALLS = {256: 100, 512: 50, 1024: 20, 2048: 8, 4096: 3, 8192: 3}  # In a run, by the side.
# Short runs differ by a fifth from one process to the next, which is more than the target allows.
RUNS = {256: 15, 512: 15, 1024: 11, 2048: 7, 4096: 3, 8192: 3}
USUAL_SIDES = 256, 1024, 4096
JOBS = {
    "matmul-f64": ("matmul", "f8"),
    "matmul-f32": ("matmul", "f4"),
    "matmul-c128": ("matmul", "c16"),
    **{name: (name, "f8") for name in ("gram", "cov", "pca", "ridge", "cosine")},
}
# A fit takes turns between NumPy's OpenBLAS and SciPy's, and the idle threads of each would spin on
# the other's processors. That makes plain several times slower, by a different amount in each run.
FITS, MOST_FITS, SHORT_SPINS = ("pca", "ridge"), 10, {"OPENBLAS_THREAD_TIMEOUT": "20"}
SPINNING_S = 0.2  # The threads of an OpenBLAS that has just been loaded are asleep by then.
NO_LOSS, GAIN = Target("blas", 1 / 1.1), Target("blas-8192", 6)


@dataclass
class Run:
    seconds: list[float]  # Of each call.
    checksum: float
    problems: int  # What the daemon was sent.


class Script:
    """The run that is checked also serves as the first window."""

    def __init__(self, bench: Bench, words: list[str], count: int, mode: str) -> None:
        self.bench, self.count, self.runs = bench, count, list[Run]()
        self.waiting: list[subprocess.Popen[bytes]] = []
        self.command = [sys.executable, Path(__file__).with_name("blas_script.py"), *words]
        self.variables = {"GEMMD_ENDPOINT": bench.endpoint, "GEMMD_BLAS_OFFLOAD": mode}
        if words[0] in FITS:
            self.variables |= SHORT_SPINS
        if mode != PLAIN:
            library = bench.options.programs.parent / "lib/libgemmd_blas.so"
            self.variables["LD_PRELOAD"] = str(library.resolve(strict=True))

    def _start_some(self) -> None:
        """Imports take longer than most jobs, so several processes do theirs at once."""
        for _ in range(min(self.count - len(self.runs), len(os.sched_getaffinity(0)))):
            process = subprocess.Popen(
                self.command, env=os.environ | self.variables, stdin=PIPE, stdout=PIPE
            )
            self.waiting.append(self.bench.for_case.enter_context(process))
        for process in self.waiting:
            assert process.stdout
            process.stdout.readline()
        time.sleep(SPINNING_S)

    def run(self, number: int) -> Run:
        if number == len(self.runs):
            if not self.waiting:
                self._start_some()
            before, process = self.bench.gpu.stats()["problems"], self.waiting.pop()
            output, _ = process.communicate(b"\n")
            if process.returncode:
                raise subprocess.CalledProcessError(process.returncode, self.command)
            *seconds, checksum = map(float, output.split())
            self.runs.append(Run(seconds, checksum, self.bench.gpu.stats()["problems"] - before))
        return self.runs[number]

    def side(self, plain: "Script") -> Side:
        numbers = itertools.count()

        def check() -> None:
            got, expected = self.run(0).checksum, plain.run(0).checksum
            if not math.isclose(got, expected, rel_tol=1e-4):
                raise WrongError(f"WRONG: its checksum is {got:g}, not {expected:g}")

        def details() -> dict[str, float]:
            return {
                "first_us": 1e6 * statistics.median(run.seconds[0] for run in self.runs),
                "problems": statistics.median(run.problems for run in self.runs),
            }

        return Side(lambda _: statistics.mean(self.run(next(numbers)).seconds), check, details)


def scripts(bench: Bench, job: str, side: int) -> Sides:
    calls = min(CALLS[side], MOST_FITS) if job in FITS else CALLS[side]
    words = [*JOBS[job], str(*bench.scaled(side)), str(calls)]
    script_for = partial(Script, bench, words, bench.options.rounds or RUNS[side])
    plain = script_for(PLAIN)
    made = {OURS: script_for("auto"), PLAIN: plain}
    if bench.options.extras:
        made[ALWAYS] = script_for(ALWAYS)
    return {name: partial(script.side, plain) for name, script in made.items()}


CASES = [
    Case(
        f"{job}-{side}",
        partial(scripts, job=job, side=side),
        [PLAIN],
        GAIN if (job, side) == ("matmul-f64", 8192) else NO_LOSS,
        pace=Pace(RUNS[side], 0),
        is_extra=job != "matmul-f64" and side not in USUAL_SIDES,
    )
    for job in JOBS
    for side in CALLS
]
