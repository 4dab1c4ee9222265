"""Weights of 4 or 8 bits, in the tensors that a checkpoint stores them in."""

from __future__ import annotations

import copy
import ctypes
import operator
from typing import Any, NamedTuple, TypeVar, final

import numpy as np

from ._arrays import is_array, is_torch, read
from ._elements import QUANTIZED, element_of
from ._errors import InvalidError, check
from ._keywords import choose
from ._link import Link
from ._native import NO_VIEW, QUANTIZED_WEIGHT, VIEW, lib
from ._strided import Shape, Strided, packed_strides
from ._tensors import Tensor

_NAMES = ("fp8", "int8", "mxfp4", "nvfp4", "int4", "gptq", "gptq_v2", "awq")
_FORMATS = {name: number for number, name in enumerate(_NAMES, 1)}
_PLANES = ("data", "scales", "zeros", "g_idx", "global_scale", "global_divisor")
_ALL_OF_K = 2**31 - 1
_T = TypeVar("_T")


class _Packed(NamedTuple):
    """A gemmd_quantized, and what it points to."""

    words: Any
    planes: list[Strided]


def _as_array(name: str, value: Any) -> Any:
    """PyTorch's pairs of fp4 are bytes here."""
    if is_torch(value) and str(value.dtype) == "torch.float4_e2m1fn_x2":
        import torch

        return value.view(torch.uint8)
    if is_array(value):
        return value
    numbers = np.asarray(value)
    is_factor = "scale" in name or name == "global_divisor"
    return numbers.astype(np.float32) if is_factor and numbers.dtype.kind in "if" else numbers


def _unblocked(data: Any) -> Any:
    """gpt-oss gives each group of a row an axis of its own."""
    if data.shape[-1] != 16:
        return data
    shape = (*data.shape[:-2], data.shape[-2] * 16)
    if isinstance(data, Tensor) and data._layout.strides[-2:] == (16, 1):
        return data._restrided(shape, (*data._layout.strides[:-2], 1))
    return data.reshape(shape)


def _swapped(axes: tuple[_T, ...]) -> tuple[_T, ...]:
    return axes[:-2] + axes[:-3:-1]


def _with_all_axes(name: str, plane: Any, stack: Shape, is_bytes: bool) -> Any:
    """As a matrix or a stack of them, where checkpoints leave out axes of size 1."""
    if name == "g_idx" and plane.ndim in (1, len(stack) + 1):
        return plane[..., None, :]
    if name.startswith("global") or (name == "scales" and is_bytes):
        while plane.ndim < len(stack) + 2:
            plane = plane[..., None]
    if plane.ndim != len(stack) + 2 or name == "g_idx":
        axes = "experts, " * len(stack) + ("k" if name == "g_idx" else "rows, columns")
        raise InvalidError(f"{name} has shape {tuple(plane.shape)}, but must be ({axes})")
    return plane


def _block_sides(block: Any, group_size: int | None) -> Shape:
    """0 leaves a side to the library."""
    if block is None:
        if group_size is None:
            return 0, 0
        block = 1, _ALL_OF_K if group_size == -1 else group_size
    elif group_size is not None:
        raise InvalidError("give block or group_size, not both")
    sides = tuple(map(operator.index, block if np.ndim(block) else (block, block)))
    if len(sides) != 2 or min(sides) < 1 or max(sides) > _ALL_OF_K:
        raise InvalidError(f"a block has two sides of at least 1, but this is {sides}")
    return sides


@final
class Quantized:
    """An n x k weight, or a stack of them, as a checkpoint stores it. Nothing is copied or decoded.

    The tensors may be resident or the caller's own. `block` (for fp8 and int8) or `group_size` says
    which values share a scale; left out, it is the power of two that the scales' shape implies.
    `shape` is needed only where the last packed word is partly unused. NVFP4's scales are
    multiplied by `global_scale`, or divided by `global_divisor`.
    """

    def __init__(
        self,
        format: str,
        data: Any,
        scales: Any,
        zeros: Any = None,
        *,
        block: int | tuple[int, int] | None = None,
        group_size: int | None = None,
        g_idx: Any = None,
        global_scale: Any = None,
        global_divisor: Any = None,
        shape: Any = None,
    ) -> None:
        choose(_FORMATS, format, "format")
        given = zip(
            _PLANES, (data, scales, zeros, g_idx, global_scale, global_divisor), strict=True
        )
        planes = {name: _as_array(name, value) for name, value in given if value is not None}
        if missing := {"data", "scales"} - planes.keys():
            raise InvalidError(f"{format} needs {min(missing)}")
        if format == "mxfp4" and planes["data"].ndim == planes["scales"].ndim + 1 > 2:
            planes["data"] = _unblocked(planes["data"])
        if planes["data"].ndim not in (2, 3):
            raise InvalidError(
                f"data has shape {tuple(planes['data'].shape)}, but must be a matrix or a stack"
            )
        stack, is_bytes = tuple(planes["data"].shape[:-2]), format in ("fp8", "int8")
        self._format = format
        self._planes = {
            name: _with_all_axes(name, plane, stack, is_bytes) for name, plane in planes.items()
        }
        stated = () if shape is None else tuple(map(int, shape))
        if stated and (len(stated) < 2 or stated[:-2] not in ((), stack)):
            raise InvalidError(f"shape is {stated}, but must be (n, k)")
        self._sides = (stated[-2:] or (0, 0)) + _block_sides(block, group_size)
        whole = stack + self._measure()
        self._layout = Strided(QUANTIZED, whole, packed_strides(whole))
        self._axes = tuple("enk"[-len(whole) :])  # What each axis of the view runs along.

    @property
    def format(self) -> str:
        return self._format

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Quantized:
        """A matrix's transpose. For a stack, use mT."""
        if self.ndim != 2:
            raise InvalidError(
                f"the shape is {self.shape}; a stack's experts stay first, so use mT"
            )
        return self.mT

    @property
    def mT(self) -> Quantized:
        """With its last two axes swapped."""
        layout, view = self._layout, copy.copy(self)
        view._layout = layout.restrided(_swapped(layout.shape), _swapped(layout.strides))
        view._axes = _swapped(self._axes)
        return view

    def __getitem__(self, key: Any) -> Quantized:
        """An expert, or slices of the experts and rows with any step, and of k with none."""
        items = self._layout.spelt_out(key)
        if any(item is None for item in items) or not all(type(i) is slice for i in items[-2:]):
            raise IndexError(
                "a quantised weight stays a matrix or a stack: slice its last two axes"
            )
        if items[self._axes.index("k")].step not in (None, 1):
            raise IndexError("a slice of a quantised weight's k cannot have a step")
        view = copy.copy(self)
        view._layout = self._layout.indexed(tuple(items))
        if view.ndim < self.ndim:
            view._take_expert()
        return view

    def __array__(self, *_: object, **__: object) -> Any:
        raise InvalidError(f"{self!r} is quantised, but only a weight can be")

    def __repr__(self) -> str:
        return f"<gemmd.Quantized {self._format} {self.shape}>"

    def _take_expert(self) -> None:
        """Lets go of the others' planes, so that they are not sent, and it can be in a list."""
        layout, (n, k) = self._layout, self._measure()
        expert, offset = divmod(layout.offset, max(n * k, 1))
        self._planes = {
            name: plane if plane.ndim == 2 else plane[expert % plane.shape[0]]
            for name, plane in self._planes.items()
        }
        self._layout, self._axes = (
            layout.restrided(layout.shape, layout.strides, offset),
            self._axes[1:],
        )

    def _pack(self, planes: dict[str, Strided]) -> bytes:
        scales, data = planes["scales"], planes["data"]
        if scales.shape == (1, 1, 1):  # One value serves a whole stack.
            planes["scales"] = scales.broadcast((data.shape[0], 1, 1), "scales")
        views = (planes[name].view() if name in planes else NO_VIEW for name in _PLANES)
        return QUANTIZED_WEIGHT.pack(
            QUANTIZED_WEIGHT.size, _FORMATS[self._format], *views, *self._sides
        )

    def _measure(self) -> Shape:
        """n and k, once the library has checked the planes' types and shapes."""
        shapes = {
            name: Strided(element_of(plane.dtype), tuple(plane.shape), (0,) * plane.ndim)
            for name, plane in self._planes.items()
        }
        view = ctypes.create_string_buffer(VIEW.size)
        check(lib.gemmd_quantized_view(self._pack(shapes), view))
        return VIEW.unpack(view)[2:4]

    def _on(self, link: Link) -> Strided:
        planes = {name: read(plane, link) for name, plane in self._planes.items()}
        packed = _Packed(np.frombuffer(self._pack(planes), np.uint64), list(planes.values()))
        at = self._layout
        return Strided(
            QUANTIZED, at.shape, at.strides, packed.words.ctypes.data, packed, 0, at.offset
        )


def read_weight(value: Any, link: Link) -> Strided:
    """An input that may be quantised."""
    return value._on(link) if type(value) is Quantized else read(value, link)
