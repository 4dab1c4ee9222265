"""Refuses an output that overlaps another array of its call, however that is cut into problems.

Arrays whose extents meet are painted on a map of those bytes. That is exact, and takes time in
proportion to the arrays, where comparing each pair of a long call would not.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Output
from ._elements import DTYPES, QUANTIZED
from ._errors import InvalidError
from ._strided import Shape, Strided


class Product(NamedTuple):
    output: Output
    inputs: Mapping[str, Strided]


class _Footprint(NamedTuple):
    """The bytes [start, end) that an array spans, and its axes in bytes, from the outermost."""

    start: int
    end: int
    sizes: Shape
    strides: Shape


class _Use(NamedTuple):
    footprint: _Footprint
    name: str
    index: int  # type: ignore[assignment]


def _footprint(origin: int, shape: Shape, strides: Sequence[int], size: int) -> _Footprint:
    axes = [(stride, count) for count, stride in zip(shape, strides, strict=True) if count > 1]
    start = origin + sum((count - 1) * stride for stride, count in axes if stride < 0)
    axes = sorted(((abs(stride), count) for stride, count in axes), reverse=True)
    end = start + sum((count - 1) * stride for stride, count in axes) + size
    steps, counts = zip(*axes, (1, size), strict=True)
    return _Footprint(start, end, counts, steps)


def _locate(array: Strided, index: int) -> tuple[object, _Footprint]:
    """Its address space, and its place there.

    The daemon runs a call's products on one tensor in order, so each has its own space for it.
    """
    size = DTYPES[array.element].itemsize
    strides = [stride * size for stride in array.strides]
    space = (array.tensor, index) if array.tensor else "cpu"
    return space, _footprint(array.data + array.offset * size, array.shape, strides, size)


def _locate_out(output: Output, index: int) -> tuple[object, _Footprint]:
    out: Any = output.out
    if not output.is_copied:
        return _locate(output.strided, index)
    if isinstance(out, np.ndarray):
        return "cpu", _footprint(out.ctypes.data, out.shape, out.strides, out.itemsize)
    strides = [stride * out.itemsize for stride in out.stride()]
    return str(out.device), _footprint(out.data_ptr(), out.shape, strides, out.itemsize)


def _stored(inputs: Mapping[str, Strided]) -> Iterator[tuple[str, Strided]]:
    """A quantised weight lies in its planes."""
    for name, array in inputs.items():
        for each in array.owner.planes if array.element == QUANTIZED else (array,):
            yield name, each


def _spaces(products: Sequence[Product]) -> dict[object, list[_Use]]:
    spaces: dict[object, list[_Use]] = defaultdict(list)
    for index, (output, inputs) in enumerate(products):
        own = None
        if output.out is not None and 0 not in output.strided.shape:
            own = space, footprint = _locate_out(output, index)
            spaces[space].append(_Use(footprint, "out", index))
        for name, array in _stored(inputs):
            if 0 not in array.shape:
                space, footprint = _locate(array, index)
                is_out = name == "c" and (space, footprint) == own
                if not (is_out and (output.is_copied or array.steps_like(output.strided))):
                    spaces[space].append(_Use(footprint, name, index))
    return spaces


def _clusters(uses: list[_Use]) -> Iterator[list[_Use]]:
    """Runs of arrays whose extents meet."""
    cluster: list[_Use] = []
    end = 0
    for use in sorted(uses):
        if cluster and use.footprint.start >= end:
            yield cluster
            cluster = []
        cluster.append(use)
        end = max(end, use.footprint.end)
    yield cluster


def _is_nested(footprint: _Footprint) -> bool:
    """Whether each axis steps over all those inside it, so that no byte comes twice."""
    reach = 0
    for count, stride in zip(footprint.sizes[::-1], footprint.strides[::-1], strict=True):
        if stride <= reach:
            return False
        reach += (count - 1) * stride
    return True


def _clashes(cluster: list[_Use]) -> Iterator[tuple[_Use, str]]:
    """Each array that meets an output, and what to say of it."""
    outputs = [use for use in cluster if use.name == "out"]
    if not outputs or (len(cluster) == 1 and _is_nested(outputs[0].footprint)):
        return
    footprints = {use.footprint for use in cluster}
    start, end = cluster[0].footprint.start, max(each.end for each in footprints)
    cell = math.gcd(
        *(n for f in footprints for n in (f.start - start, f.sizes[-1], *f.strides[:-1]))
    )
    written = np.zeros((end - start) // cell, np.bool_)

    def cells(of: _Footprint) -> Any:
        shape = (*of.sizes[:-1], of.sizes[-1] // cell)
        strides = (*(stride // cell for stride in of.strides[:-1]), 1)
        return np.ndarray(shape, np.bool_, written, (of.start - start) // cell, strides)

    for use in outputs:
        own = cells(use.footprint)
        if own.any():
            yield use, "out overlaps another product's out"
        if _is_nested(use.footprint):
            own[...] = True
            continue
        before = np.count_nonzero(written)
        own[...] = True
        if np.count_nonzero(written) - before < own.size:
            yield use, "out overlaps itself"
    for use in {use.footprint: use for use in cluster if use.name != "out"}.values():
        if cells(use.footprint).any():
            yield use, f"{use.name} overlaps an out of the same call"


def check(products: Sequence[Product]) -> None:
    for uses in _spaces(products).values():
        for cluster in _clusters(uses):
            for use, message in _clashes(cluster):
                raise InvalidError(f"problem {use.index}: " * (len(products) > 1) + message)
