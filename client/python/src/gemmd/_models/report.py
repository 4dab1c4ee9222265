"""What became of each of a model's weights."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    name: str
    count: int  # Of its elements; 0 if an earlier entry is the same weight.
    connection: int | None  # The index of the one that it is used on, or None if it stayed.
    reason: str


@dataclass(frozen=True, repr=False)
class Report:
    """What went to the daemon, what stayed and why. Print it for a table."""

    sets: tuple[str, ...]  # The model's, and any that holds converted copies of its tensors.
    weights: tuple[Entry, ...]
    layers: Mapping[str, str]  # How each MLP and expert layer runs, by its module's name.
    unused: tuple[str, ...]  # The set's tensors that the model has no place for.

    @property
    def fraction(self) -> float:
        """Of the model's parameters, those that are in the daemon."""
        went = sum(each.count for each in self.weights if each.connection is not None)
        return went / max(sum(each.count for each in self.weights), 1)

    def __repr__(self) -> str:
        total = sum(each.count for each in self.weights)
        title = f"{self.fraction:.1%} of {total:,} parameters are in {' and '.join(self.sets)}"
        return "\n".join((title, *self._sections()))

    def _sections(self) -> Iterator[str]:
        places = sorted({each.connection for each in self.weights} - {None})  # type: ignore[type-var]
        for place in (*places, None):
            heading = "In the daemon" if len(places) == 1 else f"On connection {place}"
            rows = ((e.name, e.reason, e.count) for e in self.weights if e.connection == place)
            yield from _table("In this process" if place is None else heading, rows)
        yield from _table("Layers", ((name, how, 0) for name, how in self.layers.items()))
        yield from _table("In the set, but unused", ((name, "", 0) for name in self.unused))


def _table(heading: str, rows: Iterable[tuple[str, str, int]]) -> Iterator[str]:
    """Names that differ only in their numbers share a line."""
    counts: Counter[tuple[str, str]] = Counter()
    names: dict[tuple[str, str], list[str]] = {}
    for name, remark, count in rows:
        line = re.sub(r"\b\d+\b", "*", name), remark
        names.setdefault(line, []).append(name or "(the model)")
        counts[line] += count
    labels = {
        line: f"{line[0]} ×{len(each)}" if each[1:] else each[0] for line, each in names.items()
    }
    if labels:
        yield f"{heading}:"
    width = max(map(len, labels.values()), default=0)
    for line, label in labels.items():
        figure = f"{counts[line]:,}" if counts[line] else ""
        yield f"  {label:{width}} {figure:>15}  {line[1]}".rstrip()
