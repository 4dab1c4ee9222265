"""Strided arrays of any rank, and the arithmetic that turns them into gemmd_views."""

from __future__ import annotations

import math
import operator
from typing import Any

from ._errors import InvalidError
from ._native import VIEW

Shape = tuple[int, ...]


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Strided:
    """Elements at `offset` from the address `data`, or from the start of the handle `tensor`.

    Strides and the offset count elements. `owner` keeps the memory or the handle alive.
    """

    __slots__ = ("data", "element", "offset", "owner", "shape", "strides", "tensor")

    def __init__(
        self,
        element: int,
        shape: Shape,
        strides: Shape,
        data: int = 0,
        owner: Any = None,
        tensor: int = 0,
        offset: int = 0,
    ) -> None:
        self.element = element
        self.shape = shape
        self.strides = strides
        self.data = data
        self.owner = owner
        self.tensor = tensor
        self.offset = offset

    def view(self) -> bytes:
        """Its gemmd_view: rank 1 is a row, and rank 3 a stack."""
        rank = len(self.shape)
        if rank == 2:
            rows, cols = self.shape
            row_stride, col_stride = self.strides
            groups = group_stride = 0
        else:
            groups, rows, cols = (0, 1, 1)[: 3 - rank] + self.shape
            group_stride, row_stride, col_stride = (0, 0, 0)[: 3 - rank] + self.strides
        return VIEW.pack(
            self.element, 0, rows, cols, row_stride, col_stride, groups, group_stride,
            self.data, self.tensor, self.offset,
        )  # fmt: skip

    def restrided(self, shape: Shape, strides: Shape, offset: int | None = None) -> Strided:
        offset = self.offset if offset is None else offset
        return Strided(self.element, shape, strides, self.data, self.owner, self.tensor, offset)

    def is_packed(self) -> bool:
        """Whether it is row-major with no gaps."""
        packed = 1
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if size != 1 and stride != packed:
                return 0 in self.shape
            packed *= size
        return True

    def steps_like(self, other: Strided) -> bool:
        """Whether each index takes it as far from its start as it takes another of its shape."""
        axes = zip(self.shape, self.strides, other.strides, strict=True)
        return all(size == 1 or a == b for size, a, b in axes)

    def extent(self) -> tuple[int, int]:
        """The offsets [first, end) that it spans, if it is not empty."""
        first = last = self.offset
        for size, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                first += (size - 1) * stride
            else:
                last += (size - 1) * stride
        return first, last + 1

    def with_axis(self, axis: int) -> Strided:
        """With a new axis of size 1, which is then `axis`."""
        axis %= len(self.shape) + 1
        shape, strides = self.shape, self.strides
        return self.restrided(
            (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:])
        )

    def broadcast(self, shape: Shape, name: str) -> Strided:
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        axes = list(zip(self.shape, self.strides, shape[added:], strict=False))
        if added < 0 or any(size not in (1, wanted) for size, _, wanted in axes):
            raise InvalidError(f"{name} has shape {self.shape}, which does not fit {shape}")
        strides = (stride if size == wanted else 0 for size, stride, wanted in axes)
        return self.restrided(shape, (0,) * added + tuple(strides))

    def folded(self) -> Strided | None:
        """As one matrix, if a single stride steps through all its axes but the last."""
        rows, row_stride = 1, 0
        for axis in range(len(self.shape) - 2, -1, -1):
            size, stride = self.shape[axis], self.strides[axis]
            if rows == 1 and size != 1:
                row_stride = stride
            elif size != 1 and stride != rows * row_stride:
                return None
            rows *= size
        return self.restrided((rows, self.shape[-1]), (row_stride, self.strides[-1]))

    def stack(self, index: Shape, count: int) -> Strided:
        """So many matrices along the last axis of the batch, from an index into all its axes."""
        offset = self.offset + sum(map(operator.mul, index, self.strides))
        return self.restrided((count, *self.shape[-2:]), self.strides[-3:], offset)

    def indexed(self, key: Any) -> Strided:
        """By NumPy's rules for integers, slices, None and the ellipsis."""
        axes = zip(self.shape, self.strides, strict=True)
        kept, offset = [], self.offset
        for item in self.spelt_out(key):
            if item is None:
                kept.append((1, 0))
                continue
            size, stride = next(axes)
            if isinstance(item, slice):
                picked = range(size)[item]
                kept.append((len(picked), stride * picked.step))
                offset += stride * picked.start if picked else 0
            elif -size <= operator.index(item) < size:
                offset += stride * (operator.index(item) % size)
            else:
                raise IndexError(f"index {item} is out of bounds for an axis of size {size}")
        shape, strides = zip(*kept, strict=True) if kept else ((), ())
        return self.restrided(shape, strides, offset)

    def spelt_out(self, key: Any) -> list[Any]:
        """The key with one item for each axis, and no ellipsis."""
        items = list(key) if isinstance(key, tuple) else [key]
        spare = len(self.shape) - sum(item is not None and item is not ... for item in items)
        if spare < 0:
            raise IndexError(f"too many indices for shape {self.shape}")
        at = next((i for i, item in enumerate(items) if item is ...), len(items))
        items[at : at + 1] = [slice(None)] * spare
        return items
