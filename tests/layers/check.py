"""Usage: check.py ROOT BUILD LAYERS

Proves from the objects' symbols that no source files call each other in a circle, and that each
part uses only those below it. Includes are held to the layers too, since an inline function leaves
no symbol.
"""

import graphlib
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Symbols = dict[str, set[str]]


@dataclass
class Program:
    name: str
    depths: dict[str, int] = field(default_factory=dict)
    bans: set[tuple[str, str]] = field(default_factory=set)

    def part_of(self, file: str) -> str:
        return max((part for part in self.depths if file.startswith(part)), key=len, default="")

    def allows(self, user: str, used: str) -> bool:
        upper, lower = self.part_of(user), self.part_of(used)
        is_below = lower != "" and self.depths[upper] < self.depths[lower]
        return upper == lower or (is_below and (upper, lower) not in self.bans)


def read_programs(path: Path) -> list[Program]:
    programs: list[Program] = []
    for depth, line in enumerate(path.read_text().splitlines()):
        if line.startswith("["):
            programs.append(Program(line.strip("[]")))
        elif line and not line.startswith("#"):
            parts, _, banned = line.partition("!")
            programs[-1].depths.update(dict.fromkeys(parts.split(), depth))
            programs[-1].bans.update((a, b) for a in parts.split() for b in banned.split())
    return programs


def read_symbols(root: Path, build: Path) -> tuple[Symbols, Symbols]:
    """What each source file defines, and what it needs."""
    defined: Symbols = defaultdict(set)
    needed: Symbols = defaultdict(set)
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        built = Path(entry["directory"], words[words.index("-o") + 1])
        if built.exists() and not any(map(source.is_relative_to, (build, root / "tests"))):
            sources[str(built)] = str(source.relative_to(root))
    command = ["nm", "--extern-only", "--portability", "--print-file-name", *sources]
    for line in subprocess.check_output(command, text=True).splitlines():
        path, _, symbol = line.rpartition(": ")
        name, kind, *_ = symbol.split()
        if kind not in "VWuvw":  # A weak symbol is a template's, and has no one home.
            (needed if kind == "U" else defined)[sources[path]].add(name)
    return defined, needed


def check_calls(program: Program, defined: Symbols, needed: Symbols) -> Iterator[str]:
    files = [file for file in defined if program.part_of(file)]
    if not files:
        yield "it has no objects"
    graph = {a: {b for b in files if b != a and needed[a] & defined[b]} for a in files}
    for user, all_used in graph.items():
        for used in all_used:
            if not program.allows(user, used):
                yield f"{user} uses {min(needed[user] & defined[used])} of {used}, not below it"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        yield "a circle: " + " -> ".join(reversed(cycle.args[1]))


def check_includes(program: Program, root: Path) -> Iterator[str]:
    for part in program.depths:
        for path in root.glob(part + ("**/*" if part.endswith("/") else "*")):
            file = str(path.relative_to(root))
            if path.suffix not in (".c", ".h", ".cu", ".cuh") or program.part_of(file) != part:
                continue
            for used in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
                if (root / used).exists() and not program.allows(file, used):
                    yield f"{file} includes {used}, which is not below it"


def main() -> None:
    root, build, layers = (Path(argument).resolve() for argument in sys.argv[1:])
    defined, needed = read_symbols(root, build)
    faults = [
        f"{program.name}: {fault}"
        for program in read_programs(layers)
        for fault in (*check_calls(program, defined, needed), *check_includes(program, root))
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
