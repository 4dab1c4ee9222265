"""Moves the elements of a resident view that has gaps, and not the gaps.

The library copies ranges of bytes, so a view is a number of runs, each with a call of its own.
Short runs of whole 32-bit words go in one problem instead: with k = 0, an int32 D is C bit for bit.
A read rounds its runs out to such words where it can.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ._elements import DTYPES, INT8, INT32
from ._errors import UnsupportedError
from ._jobs import Job
from ._native import DENSE, lib
from ._problems import Products, pack, scalar_fields
from ._strided import Strided

_WORD_BYTES = 4
_LONG_RUN_BYTES = 1 << 16
_MAX_RUNS = 1 << 16

# A count, and the strides in the tensor and in the buffer.
Axis = tuple[int, int, int]


def _offsets(axes: list[Axis]) -> Iterator[tuple[int, int]]:
    """Of each index into the axes: in the tensor, and in the buffer."""
    steps = [[(i * far, i * near) for i in range(count)] for count, far, near in axes]
    for picked in itertools.product([(0, 0)], *steps):
        far, near = map(sum, zip(*picked, strict=True))
        yield far, near


class Window:
    """A buffer for a view that is not empty, in the tensor's order. `values` is the view of it."""

    def __init__(self, view: Strided, tensor_bytes: int, writing: bool) -> None:
        self._view, self._writing = view, writing
        size = DTYPES[view.element].itemsize
        first, end = (offset * size for offset in view.extent())
        strides = [abs(stride) * size for stride in view.strides]
        moving = [axis for axis, count in enumerate(view.shape) if count > 1 and strides[axis]]
        outer = sorted(moving, key=strides.__getitem__, reverse=True)

        self._start, self._run = first, size
        while outer and strides[outer[-1]] <= self._run:
            self._run += (view.shape[outer[-1]] - 1) * strides[outer.pop()]
        before, after = first % _WORD_BYTES, -end % _WORD_BYTES
        self._by_words = (
            bool(outer)
            and self._run < _LONG_RUN_BYTES
            and not any(strides[axis] % _WORD_BYTES for axis in outer)
            and (before == 0 == after if writing else end + after <= tensor_bytes)
        )
        if self._by_words:
            self._start, self._run = first - before, before + self._run + after
        else:
            self._limit_runs(outer, strides)

        self._axes: list[Axis] = []
        size_bytes = self._run
        for axis in reversed(outer):
            self._axes.append((view.shape[axis], strides[axis], size_bytes))
            strides[axis], size_bytes = size_bytes, size_bytes * view.shape[axis]
        self._buffer = np.empty(size_bytes, np.uint8)
        forward = np.ndarray(view.shape, f"u{size}", self._buffer, first - self._start, strides)
        self.values = forward[tuple(slice(None, None, -1 if s < 0 else 1) for s in view.strides)]

    def _limit_runs(self, outer: list[int], strides: list[int]) -> None:
        """Takes the innermost axes into the run, gaps and all, until the calls are few enough."""
        shape = self._view.shape
        while math.prod(shape[axis] for axis in outer) > _MAX_RUNS:
            if self._writing:
                raise UnsupportedError(
                    f"out has over {_MAX_RUNS} separate runs that are not whole 32-bit words: "
                    "write whole rows"
                )
            self._run += (shape[outer[-1]] - 1) * strides[outer.pop()]

    def job(self, finish: Callable[[], Any]) -> Job:
        """Copies between the buffer and the tensor."""
        if self._by_words:
            return Products(list(self._problems()), finish, self, lent=False)
        tensor, data = self._view.tensor, self._buffer.ctypes.data
        runs = _offsets(self._axes[::-1])
        parts = [(tensor, self._start + far, data + near, self._run) for far, near in runs]
        function = lib.gemmd_tensor_write if self._writing else lib.gemmd_tensor_read
        return Job(function, parts, finish, self)

    def _problems(self) -> Iterator[bytes]:
        """The two longest axes are each problem's rows and columns."""
        axes = [(self._run // _WORD_BYTES, 1, 1)]
        axes += [
            (count, far // _WORD_BYTES, near // _WORD_BYTES) for count, far, near in self._axes
        ]
        *others, first, second = sorted(axes)
        by_stride = sorted((first, second), key=lambda axis: axis[2], reverse=True)
        shape, far_strides, near_strides = zip(*by_stride, strict=True)
        factors = {
            "a": Strided(INT8, (shape[0], 0), (0, 1)),
            "b": Strided(INT8, (0, shape[1]), (0, 1)),
        }
        scalars = scalar_fields({"beta": 1}, DENSE)
        tensor, data = self._view.tensor, self._buffer.ctypes.data
        for far, near in _offsets(others):
            offset = self._start // _WORD_BYTES + far
            there = Strided(INT32, shape, far_strides, tensor=tensor, offset=offset)
            here = Strided(INT32, shape, near_strides, data, offset=near)
            c, d = (here, there) if self._writing else (there, here)
            yield pack(factors | {"c": c, "d": d}, scalars)
