"""The process that checks and times cases, and tells its supervisor what it is doing.

It sends ("at", side) before each step, ("row", row) after a case, and ("fault", text) if it has to
end. A side that is only missing or wrong is left out of its row; any other error may have left
CUDA or the daemon unusable.
"""

import argparse
import contextlib
import gc
import os
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import torch

import gemmd

from . import report
from .bench import Bench
from .case import Case
from .processes import die_with_parent
from .sides import OURS, MissingError, Side, WrongError

SET_UP = "the set-up"  # In place of a side's name.
HARMLESS = MissingError, WrongError, ImportError, gemmd.UnsupportedError

Announce = Callable[[str], None]


def enter(
    bench: Bench, case: Case, faults: report.Faults, hung: report.Faults, announce: Announce
) -> dict[str, Side]:
    """The sides that are there and right. The others join `faults`. Peers need ours to be there."""
    if SET_UP in faults or OURS in faults:
        return {}
    announce(SET_UP)
    sides = {}
    for name, make in case.make(bench).items():
        if name in hung:
            faults.setdefault(name, hung[name])
        if name in faults or not (name == OURS or bench.options.peers):
            continue
        announce(name)
        try:
            side = make()
            side.check()
            sides[name] = side
        except HARMLESS as error:
            faults[name] = report.describe(error)
            if name == OURS:
                return {}
    return sides


def race(
    sides: dict[str, Side], rounds: int, window_s: float, announce: Announce
) -> dict[str, list[float]]:
    """Every other round runs backwards, so that a drifting clock favours nobody."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            announce(name)
            times[name].append(sides[name].time(window_s))
    return times


def measure(
    bench: Bench, case: Case, faults: report.Faults, hung: report.Faults, announce: Announce
) -> report.Row:
    options, sides = bench.options, enter(bench, case, faults, hung, announce)
    window_s = (options.window or case.pace.window_ms) / 1e3
    times = race(sides, options.rounds or case.pace.rounds, window_s, announce)
    figures = {
        name: report.summary(times[name], case.unit) | side.details()
        for name, side in sides.items()
    }
    row = {"suite": options.suite, "case": case.name, "device": bench.info.model}
    row |= report.scores(case, figures, faults)
    if case.target and options.peers and options.scale == 1 and not options.clients:
        row |= {
            "target": case.target.name,
            "must_mean": case.target.mean,
            "must": case.target.least,
        }
    return row


def serve(
    pipe: Connection,
    cases: list[Case],
    faults: report.Faults,
    hung: report.Faults,
    options: argparse.Namespace,
    folder: Path,
) -> None:
    """`faults` are those of the first case, and `hung` those of any case with such a side."""
    die_with_parent()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a peer prints is no row.
    gc.freeze()  # Collections then pass over all that PyTorch's import made.
    torch.set_num_threads(1)  # Idle workers spin, and would take processors from the daemon.
    torch.manual_seed(1)
    with contextlib.ExitStack() as stack:
        try:
            bench = Bench(options, folder, stack)
            for case in cases:
                row = measure(bench, case, faults, hung, lambda side: pipe.send(("at", side)))
                pipe.send(("row", row))
                faults = {}
                bench.for_case.close()
                bench.collect()
        except Exception as error:
            traceback.print_exc()
            pipe.send(("fault", report.describe(error)))
