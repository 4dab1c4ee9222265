"""Prints all that the package names, as lines of a subject and one of its names."""

import dis
import inspect
import re
from collections.abc import Iterator
from typing import Any

import gemmd
import gemmd.torch
import gemmd.transformers
from gemmd import _layers, _problems, _topk
from gemmd._models.report import Entry

Fact = tuple[str, str]

_KEYWORDS = {
    each.__name__: each.__annotations__
    for each in (_problems.Options, _layers.LayerOptions, _layers.TakeOptions, _topk.TopkOptions)
}


def _parameters(function: Any) -> Iterator[str]:
    """A new parameter that has no default would break callers too, so `needs` lists them all."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = []
    for place, each in enumerate(parameters, 1):
        if each.kind is each.VAR_KEYWORD:
            unpacked = re.fullmatch(r"Unpack\[(\w+)\]", each.annotation)
            yield from _KEYWORDS[unpacked[1]] if unpacked else ["**"]
            continue
        name = each.name if each.kind is each.KEYWORD_ONLY else f"{place}.{each.name}"
        if each.default is each.empty:
            needed.append(name)
        else:
            yield f"{name}={each.default!r}".replace(" ", "_")
    yield f"needs({','.join(needed)})"


def _members(kind: type) -> set[str]:
    """With those that only an instance has, and without those of Python's own classes."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("gemmd"):
            names |= {*vars(base), *inspect.get_annotations(base)}
    if inspect.isfunction(kind.__init__):
        steps = dis.get_instructions(kind.__init__)
        names |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return {name for name in names if not name.startswith("_")}


def _facts(subject: str, value: Any) -> Iterator[Fact]:
    # The package makes these itself, so only their members are a user's business.
    is_made = value in (gemmd.Connection, gemmd.Set, gemmd.Tensor, gemmd.torch.Report, Entry)
    if inspect.isfunction(value) or (inspect.isfunction(value.__init__) and not is_made):
        yield from ((f"{subject}()", fact) for fact in _parameters(value))
    for name in _members(value) if inspect.isclass(value) else ():
        yield subject, name
        if inspect.isfunction(member := getattr(value, name, None)):
            yield from _facts(f"{subject}.{name}", member)


def names() -> set[Fact]:
    found = set(_facts("Report.weights[]", Entry))
    for module in (gemmd, gemmd.torch, gemmd.transformers):
        for name in module.__all__:
            found.add((module.__name__, name))
            subject = f"{module.__name__}.{name}".removeprefix("gemmd.")
            found.update(_facts(subject, getattr(module, name)))
    return found


if __name__ == "__main__":
    for fact in sorted(names()):
        print(*fact)
