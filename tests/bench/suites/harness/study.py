"""The other kind of suite, which has no peer: each case does one long job, and gives many figures
on the way. Its module has a docstring for --help, and a list named STUDIES."""

import argparse
import contextlib
import gc
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import gemmd

from . import processes, report

# Each has its label, which ends in its unit.
Figures = Iterator[tuple[str, float]]


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@dataclass
class Site:
    """What one round has to itself."""

    options: argparse.Namespace
    folder: Path
    model: str = ""  # The device's, once a daemon has started.

    @contextlib.contextmanager
    def daemon(self, config: str = "") -> Iterator[tuple[processes.Daemon, gemmd.Connection]]:
        options = self.options
        with (
            processes.daemon(options.daemon, options.device, self.folder, config=config) as daemon,
            gemmd.connect(daemon.local, timeout=options.timeout) as gpu,
        ):
            self.model = gpu.ping().model
            yield daemon, gpu

    def durable(self) -> str:
        """The config of a daemon that keeps its sets in this folder."""
        return f"[daemon]\nstate_dir = {self.folder / 'state'}\n"

    def control(self, daemon: processes.Daemon, *words: str | Path) -> float:
        """The seconds that gemmctl takes."""
        command = [self.options.programs / "gemmctl", "--endpoint", daemon.local, *words]
        return seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


@dataclass
class Study:
    name: str
    measure: Callable[[Site], Figures]
    rounds: int


def _give_up(*_: object) -> None:
    raise TimeoutError("a step took too long; see --timeout")


def _measure(study: Study, options: argparse.Namespace) -> report.Row:
    """The figures that came before a failure are kept."""
    values, note = defaultdict(list), {}
    site = Site(options, Path())
    try:
        for _ in range(options.rounds or study.rounds):
            with tempfile.TemporaryDirectory(prefix="gemmd-bench-") as folder:
                site.folder = Path(folder)
                signal.alarm(options.timeout)
                for label, value in study.measure(site):
                    signal.alarm(options.timeout)
                    values[label].append(value)
                signal.alarm(0)
    except Exception as error:
        signal.alarm(0)
        traceback.print_exc()
        note = {"note": f"FAILED: {report.describe(error)}"}
    figures = {label: report.spread(each) for label, each in values.items()}
    row = {"suite": options.suite, "case": study.name, "device": site.model}
    return row | {"processors": len(os.sched_getaffinity(0)), "figures": figures} | note


def run(studies: list[Study], options: argparse.Namespace) -> int:
    """Gives 1 if one has failed."""
    gc.freeze()  # Collections then pass over all that PyTorch's import made.
    signal.signal(signal.SIGALRM, _give_up)
    rows = []
    for study in studies:
        with contextlib.redirect_stdout(sys.stderr):
            rows.append(_measure(study, options))
        report.print_figures(rows[-1], options.json)
    return int(any("note" in row for row in rows))
