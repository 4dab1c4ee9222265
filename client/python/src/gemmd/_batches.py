"""A matmul of any rank as few problems: one taller product, or strided batches."""

from __future__ import annotations

import itertools
import math

from ._elements import DTYPES, QUANTIZED
from ._link import Link
from ._native import lib
from ._strided import Shape, Strided

# A problem's operands, by the names of its fields.
Operands = dict[str, Strided]

_MOST_PRODUCTS = 8192

# A problem's operands are all on the device at once, and are copied before it starts. So a long
# batch goes in parts of this size, whose copies and products overlap.
_PART_BYTES = 16 << 20


def _as_matrices(operands: Operands) -> None:
    """Gives a vector A or B, and with it C and D, the axis that it lacks."""
    for vector, axis in (("b", -1), ("a", -2)):
        if len(operands[vector].shape) == 1:
            for name in operands.keys() & {vector, "c", "d"}:
                operands[name] = operands[name].with_axis(axis)


def _folded(operands: Operands) -> Operands | None:
    """The whole batch as one taller problem, where one B serves it and the strides allow."""
    folded = {}
    for name, operand in operands.items():
        if name in ("a", "c", "d"):
            matrix = operand.folded()
        elif len(operand.shape) > 2 or (name == "scale_a" and set(operand.shape) - {1}):
            matrix = None
        else:
            matrix = operand
        if matrix is None:
            return None
        folded[name] = matrix
    return folded


def _merged(stacks: Operands, batch: Shape) -> tuple[Operands, Shape]:
    """With the fewest batch axes that the strides allow, of which the longest is the last."""
    axes: list[tuple[int, Shape]] = []
    for axis, size in enumerate(batch):
        strides = tuple(stack.strides[axis] for stack in stacks.values())
        if axes and axes[-1][1] == tuple(size * stride for stride in strides):
            axes[-1] = (axes[-1][0] * size, strides)
        elif size != 1:
            axes.append((size, strides))
    axes = sorted(axes) or [(1, (0,) * len(stacks))]
    batch = tuple(size for size, _ in axes)
    return {
        name: stack.restrided(
            batch + stack.shape[-2:], tuple(steps[i] for _, steps in axes) + stack.strides[-2:]
        )
        for i, (name, stack) in enumerate(stacks.items())
    }, batch


def _part_length(stacks: Operands) -> int:
    each_bytes = sum(
        math.prod(stack.shape[-2:]) * DTYPES[stack.element].itemsize
        for stack in stacks.values()
        if stack.strides[-3] and stack.element != QUANTIZED  # Each part takes all its planes.
    )
    return min(max(_PART_BYTES // max(each_bytes, 1), 1), _MOST_PRODUCTS)


def split(link: Link, operands: Operands) -> list[Operands]:
    _as_matrices(operands)
    if folded := _folded(operands):
        return [folded]
    batch = operands["d"].shape[:-2]
    stacks = {
        name: operand.broadcast(batch + operand.shape[-2:], name)
        for name, operand in operands.items()
        if len(operand.shape) > 2
    }
    if not stacks:
        return [operands]
    stacks, (*outer, count) = _merged(stacks, batch)
    length = _part_length(stacks) if lib.gemmd_private_takes_batches(link.session()) else 1
    parts = itertools.product(*map(range, outer), range(0, count, length))
    return [
        operands
        | {
            name: stack.stack(index, min(length, count - index[-1]))
            for name, stack in stacks.items()
        }
        for index in parts
    ]
