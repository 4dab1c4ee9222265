"""From the arguments of mlp, moe and take to the library's structs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._arrays import Output, is_array, is_torch, read, read_number, read_numbers, read_packed
from ._elements import F32, INT64
from ._errors import InvalidError
from ._jobs import Job
from ._keywords import Activation, Timing, check_keywords, choose, output_for, timing_fields
from ._link import Link
from ._native import ACTIVATIONS, LAYER, LOOKUP, NO_VIEW, WEIGHT, lib
from ._quantized import read_weight
from ._strided import Shape, Strided


class LayerOptions(Timing, total=False):
    """The keywords of mlp and moe."""

    gate: Any
    up_bias: Any
    gate_bias: Any
    down_bias: Any
    activation: Activation | None
    limit: float | None
    up_offset: float
    out: Any
    out_dtype: Any


class TakeOptions(Timing, total=False):
    out: Any


_LAYER_KEYWORDS = frozenset(LayerOptions.__annotations__)
_TAKE_KEYWORDS = frozenset(TakeOptions.__annotations__)
_WEIGHTS = ("up", "gate", "down", "up_bias", "gate_bias", "down_bias")
_NO_WEIGHT = bytes(WEIGHT.size)


class Weights:
    """All of a layer but its tokens, as the library takes it. It serves any number of calls."""

    __slots__ = ("columns", "fields", "kept", "scalars")

    def __init__(self, link: Link, has_experts: bool, options: Mapping[str, Any]) -> None:
        self.columns: int | None = None  # Of the result. An empty list does not say.
        self.kept: list[object] = []
        pack = self._pack_experts if has_experts else self._pack_one
        given = {name: options[name] for name in _WEIGHTS if options.get(name) is not None}
        fields = {name: pack(link, name, value) for name, value in given.items()}
        if fields["up"] == fields["down"] == _NO_WEIGHT:  # There are no experts.
            fields = {}
        self.fields = b"".join(fields.get(name, _NO_WEIGHT) for name in _WEIGHTS)
        limit = None if options.get("limit") is None else read_number(options["limit"])
        if limit is not None and not limit > 0:
            raise InvalidError(f"limit is {limit}, but must be positive")
        self.scalars = (
            limit or 0,
            read_number(options.get("up_offset", 0.0)),
            choose(ACTIVATIONS, options.get("activation"), "activation"),
            *timing_fields(options),
        )

    def call(self, x: bytes, y: bytes, *routing: bytes) -> tuple[Callable[..., int], Any]:
        """The function and the parts of a job, on these views."""
        views = routing or (NO_VIEW, NO_VIEW)
        packed = LAYER.pack(LAYER.size, x, y, self.fields, *views, *self.scalars, 0)
        return lib.gemmd_moe if routing else lib.gemmd_mlp, ((packed,),)

    def _read(self, link: Link, name: str, value: Any, axes: str) -> Strided:
        """`axes` has a comma between each two."""
        is_bias = name.endswith("bias")
        operand = read_numbers(value, F32, link) if is_bias else read_weight(value, link)
        rank = axes.count(",") + 1
        if len(operand.shape) != rank and not (is_bias and len(operand.shape) == 1):
            raise InvalidError(f"{name} has shape {operand.shape}, but must be ({axes})")
        if name == "down":
            self.columns = operand.shape[-1]
        self.kept.append(operand)
        return operand

    def _read_one(self, link: Link, name: str, value: Any) -> Strided:
        return self._read(link, name, value, "n" if name.endswith("bias") else "k, n")

    def _pack_one(self, link: Link, name: str, value: Any) -> bytes:
        return WEIGHT.pack(self._read_one(link, name, value).view(), 0, 0)

    def _pack_experts(self, link: Link, name: str, value: Any) -> bytes:
        is_bias = name.endswith("bias")
        if isinstance(value, (list, tuple)) and not (is_bias and value and not is_array(value[0])):
            packed = b"".join(self._read_one(link, name, each).view() for each in value)
            self.kept.append(views := np.frombuffer(packed, np.uint64))
            return WEIGHT.pack(NO_VIEW, views.ctypes.data, len(value)) if value else _NO_WEIGHT
        stack = self._read(link, name, value, "experts, n" if is_bias else "experts, k, n")
        if len(stack.shape) == 2:
            stack = stack.with_axis(1)
        is_empty = len(stack.shape) == 3 and stack.shape[0] == 0
        return _NO_WEIGHT if is_empty else WEIGHT.pack(stack.view(), 0, 0)


def as_matrix(operand: Strided, name: str) -> Strided:
    """With all its axes but the last as rows. The caller's own array is copied if it must be."""
    if len(operand.shape) == 2:
        return operand
    if not operand.shape:
        raise InvalidError(f"{name} has shape (), but needs an axis")
    if 0 in operand.shape:
        return operand.restrided((math.prod(operand.shape[:-1]), operand.shape[-1]), (0, 0))
    if matrix := operand.folded():
        return matrix
    if operand.tensor:
        raise InvalidError(f"{name} is a view in the daemon whose leading axes have gaps")
    return as_matrix(read_packed(operand.owner), name)


def foldable_output(
    link: Link, shape: Shape, element: int, options: Mapping[str, Any], *like: Any
) -> Output:
    output = output_for(link, shape, element, options, *like)
    if output.out is None or output.strided.tensor or output.strided.folded():
        return output
    return output_for(link, shape, element, options, *like, packed=True)


def _routing(link: Link, leading: Shape, choices: Any, weights: Any) -> list[Strided]:
    routing = {
        "choices": read_numbers(choices, INT64, link),
        "weights": read_numbers(weights, F32, link),
    }
    for name, operand in routing.items():
        if not operand.shape or operand.shape[:-1] != leading:
            wanted = ", ".join((*map(str, leading), "slots"))
            raise InvalidError(f"{name} has shape {operand.shape}, but must be ({wanted})")
    return [as_matrix(operand, name) for name, operand in routing.items()]


def layer(
    link: Link,
    weights: Weights,
    x: Any,
    routing: tuple[Any, Any] | None,
    options: Mapping[str, Any],
) -> Job:
    """An expert layer if there is a `routing`: the choices and their weights."""
    given = read(x, link)
    tokens, leading = as_matrix(given, "x"), given.shape[:-1]
    routed = _routing(link, leading, *routing) if routing else []
    columns = given.shape[-1] if weights.columns is None else weights.columns
    output = foldable_output(link, (*leading, columns), tokens.element, options, x)
    y = as_matrix(output.strided, "out")
    call = weights.call(*[operand.view() for operand in (tokens, y, *routed)])
    return Job(*call, output.finish, (weights, tokens, routed, output), output.lent)


def whole_layer(
    link: Link,
    x: Any,
    routing: tuple[Any, Any] | None,
    up: Any,
    down: Any,
    options: Mapping[str, Any],
) -> Job:
    check_keywords(options, _LAYER_KEYWORDS)
    if up is None or down is None:
        raise InvalidError(f"{'up' if up is None else 'down'} is None, but a layer needs it")
    weights = Weights(link, routing is not None, {**options, "up": up, "down": down})
    return layer(link, weights, x, routing, options)


def take(link: Link, table: Any, ids: Any, options: Mapping[str, Any]) -> Job:
    check_keywords(options, _TAKE_KEYWORDS)
    source, indices = read(table, link), read_numbers(ids, INT64, link)
    if len(source.shape) not in (1, 2):
        raise InvalidError(f"table has shape {source.shape}, but must be (rows, n) or (rows)")
    shape = indices.shape + source.shape[1:]
    output = output_for(
        link, shape, source.element, options, ids if is_torch(ids) else table, packed=True
    )
    count, columns = math.prod(indices.shape), math.prod(source.shape[1:])
    if len(indices.shape) != 1 and not indices.is_packed() and not indices.tensor:
        indices = read_packed(ids)
    column = as_matrix(indices.with_axis(-1), "ids")
    matrix = source if len(source.shape) == 2 else source.with_axis(1)
    rows = output.strided.restrided((count, columns), (columns, 1))
    views = matrix.view(), column.view(), rows.view()
    packed = LOOKUP.pack(LOOKUP.size, *views, *timing_fields(options), 0)
    return Job(lib.gemmd_take, ((packed,),), output.finish, (source, column, output), output.lent)
