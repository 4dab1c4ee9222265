"""Runs the cases in a child, since a CUDA error cannot be cleared in a process.

When a side ends the child or hangs, a new child runs that case again without the side. A peer
that has hung stays out of the later cases too.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import report, runner
from .case import Case
from .sides import OURS

FORK = multiprocessing.get_context("fork")  # This process never starts CUDA.
ENDING_S = 10


def child_messages(
    cases: list[Case], faults: report.Faults, hung: report.Faults, options: argparse.Namespace
) -> Iterator[tuple[str, Any]]:
    """The last is a fault or a hang, even if it has done every case."""
    with tempfile.TemporaryDirectory(prefix="gemmd-bench-") as folder:
        pipe, far_end = FORK.Pipe(duplex=False)
        arguments = far_end, cases, faults, hung, options, Path(folder)
        child = FORK.Process(target=runner.serve, args=arguments)
        child.start()
        far_end.close()
        try:
            while pipe.poll(options.timeout):
                yield (message := pipe.recv())
                if message[0] == "fault":
                    child.join(ENDING_S)
                    return
            yield "hang", f"a step took more than {options.timeout} s; see --timeout"
        except EOFError:
            child.join(ENDING_S)
            yield "fault", f"the process ended with status {child.exitcode}"
        finally:
            child.kill()
            child.join()


def run(cases: list[Case], options: argparse.Namespace) -> Iterator[report.Row]:
    faults: report.Faults = {}
    hung: report.Faults = {}
    while cases:
        side, has_begun = None, False
        for kind, value in child_messages(cases, faults, hung, options):
            if kind == "at":
                side, has_begun = value, True
            elif kind == "row":
                yield value
                cases, faults, side, has_begun = cases[1:], {}, None, True
            elif side:
                faults[side] = value
                if kind == "hang" and side not in (OURS, runner.SET_UP):
                    hung[side] = f"in {cases[0].name}, {value}"
            elif not has_begun:
                sys.exit(f"gemmd-bench: cannot start: {value}")
