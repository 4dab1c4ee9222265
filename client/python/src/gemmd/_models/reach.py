"""All that the code of an MLP or a gate can reach, found by following the names in it.

One request can stand for that code only while none of it changes. So each attribute, class, global
and closure on the way is watched, and a value that can change in place rules the request out.
"""

from __future__ import annotations

import dis
import functools
import types
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import torch
from torch import nn

from .._torch.weight import Weight
from .roles import is_experts, is_linear

_CONSTANTS = (type(None), type(...), int, float, str, bytes, slice, torch.dtype, torch.device)
_OPAQUE_PACKAGES = ("builtins", "inspect", "torch", "gemmd")

# Kinds of value that are no more than their parts.
_PARTS: dict[type, Callable[[Any], Iterable[object]]] = {
    tuple: iter,
    frozenset: iter,
    property: lambda value: [value.fget],
    staticmethod: lambda value: [value.__func__],
    classmethod: lambda value: [value.__func__],
    functools.partial: lambda value: [value.func, *value.args, *value.keywords.values()],
    types.MethodType: lambda value: [value.__func__, value.__self__],
    types.BuiltinFunctionType: lambda value: [value.__self__],
}


def _is_opaque(package: str | None) -> bool:
    return (package or "").partition(".")[0] in _OPAQUE_PACKAGES


class Reach:
    """An attribute's name is looked up in every object that is met, so it may reach too much."""

    def __init__(self, module: nn.Module) -> None:
        self.has_state = False  # The code stores something, or uses what can change in place.
        self.tables: list[Mapping[Any, Any]] = []  # These are watched whole.
        self.readers: list[Callable[[], object]] = []  # And these give one value each.
        self._names: set[str] = set()
        self._imported: list[dict[str, Any]] = []  # Of Python's modules, which are large.
        self._seen: dict[int, object] = {id(inner): inner for inner in module.modules()}
        for inner in module.modules():
            self.tables += vars(inner), inner._modules, inner._parameters, inner._buffers
            self.readers.append(functools.partial(type, inner))
            self._visit(type(inner))
            if is_experts(inner):
                self._visit(inner._apply_gate if inner.has_gate else inner.act_fn)
            elif not is_linear(inner):
                self._visit(type(inner).forward)
        while self._look_up_names():
            pass
        for space in self._imported:
            self.readers += (functools.partial(space.get, name) for name in self._names & {*space})

    def _look_up_names(self) -> bool:
        """Whether that led to anything new."""
        count = len(self._seen)
        for space in (*self.tables, *self._imported):
            for name in self._names & space.keys():
                self._visit(space[name])
        return len(self._seen) > count

    def _visit(self, value: Any) -> None:
        if isinstance(value, (*_CONSTANTS, Weight)) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if type(value) in _PARTS:
            for part in _PARTS[type(value)](value):
                self._visit(part)
        elif isinstance(value, types.ModuleType):
            self._imported.append(vars(value))
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, (Sized, nn.Module)) or not hasattr(value, "__dict__"):
            self.has_state = True
        elif not _is_opaque(type(value).__module__):
            self.tables.append(vars(value))
            self._visit(type(value))
            self._visit(type(value).__call__ if callable(value) else None)

    def _visit_class(self, kind: type) -> None:
        if nn.Module in kind.__mro__[1:] or not _is_opaque(kind.__module__):
            self.tables.append(vars(kind))
            for base in kind.__bases__:
                self._visit(base)

    def _visit_function(self, function: types.FunctionType) -> None:
        if not _is_opaque(function.__globals__.get("__name__")):
            self._read(function.__code__, function.__globals__)
            self._visit(function.__defaults__)
        for cell in function.__closure__ or ():
            self._follow(functools.partial(getattr, cell, "cell_contents", None))

    def _follow(self, reader: Callable[[], object]) -> None:
        self.readers.append(reader)
        self._visit(reader())

    def _read(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        for step in dis.get_instructions(code):
            what = step.argval
            is_nonlocal = step.opname == "STORE_DEREF" and what in code.co_freevars
            if is_nonlocal or step.opname in ("STORE_ATTR", "STORE_GLOBAL") or what == "setattr":
                self.has_state = True
            elif step.opname == "LOAD_GLOBAL":
                self._follow(functools.partial(scope.get, what))
            elif isinstance(what, types.CodeType):
                self._read(what, scope)
            elif isinstance(what, str) and "FAST" not in step.opname:  # Not a local variable.
                self._names.add(what)
