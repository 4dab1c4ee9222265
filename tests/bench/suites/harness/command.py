"""The command line of the suites that are written in Python."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from . import report, study, supervisor
from .case import Case

T = TypeVar("T", Case, study.Study)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser(name: str, suite: ModuleType, programs: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"gemmd-bench {name}", description=suite.__doc__)
    parser.set_defaults(suite=name, programs=programs, daemon=programs / "gemmd")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="a name, or the start of some names (all)")
    add("--json", action="store_true", help="one object a line, not a table")
    add("--list", action="store_true", help="print the cases, and stop")
    add("--extras", action="store_true", help="add the slow parts that no target needs")
    add("--device", default="auto", metavar="NAME", help="the daemon's device (auto)")
    add("--daemon", type=Path, metavar="PATH", help="its program (the gemmd beside this one)")
    add("--scale", type=positive, default=1, metavar="N", help="divide the sizes by N (1)")
    add("--clients", type=positive, metavar="N", help="the processes of a crowd (14, or 8 workers)")
    add("--rounds", type=positive, metavar="N", help="how many times each figure is measured")
    add("--timeout", type=positive, default=90, metavar="S", help="for any one step (90)")
    if hasattr(suite, "CASES"):
        add("--window", type=positive, metavar="MS", help="a round's length (100; a crowd's, 500)")
        add("--no-peers", dest="peers", action="store_false", help="time ours alone")
    return parser


def choose(
    cases: Sequence[T], options: argparse.Namespace, parser: argparse.ArgumentParser
) -> list[T]:
    names, chosen = [case.name for case in cases], []
    usual = [case.name for case in cases if options.extras or not getattr(case, "is_extra", False)]
    for word in options.cases or [""]:
        found = [word] if word in names else [name for name in usual if name.startswith(word)]
        if not found:
            parser.error(f"there is no case '{word}'; see --list")
        chosen += found
    return [case for case in cases if case.name in chosen]


def main(programs: Path, name: str, words: list[str]) -> int:
    """Gives 1 if a case has no figure of ours, whatever the ratios."""
    suite = importlib.import_module(f"suites.{name}")
    parser = make_parser(name, suite, programs)
    options = parser.parse_intermixed_args(words)
    cases = choose(suite.CASES if hasattr(suite, "CASES") else suite.STUDIES, options, parser)
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if hasattr(suite, "STUDIES"):
        return study.run(cases, options)
    rows = []
    for row in supervisor.run(cases, options):
        if not rows and not options.json:
            report.print_heading(row)
        report.print_row(row, options.json)
        rows.append(row)
    report.print_verdicts(rows, options.json)
    return int(any(row["ours"] is None for row in rows))
