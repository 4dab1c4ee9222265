"""How one of a model's tensors is made of the daemon's.

A checkpoint often stores apart what a model holds as one, such as each expert's gate and up. A form
says how the pieces fit, so that a part of the whole is found as views of them, and no data moves.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from .._connection import Connection
from .._elements import NAMES
from .._quantized import Quantized
from .._strided import Shape, Strided, packed_strides
from .._tensors import Tensor

Key = tuple[Any, ...]  # An integer or a rising slice for each axis.

_DECODED_ROWS = 256


class NoViewError(Exception):
    """The pieces cannot be seen in that way without a copy."""


class Form:
    shape: Shape
    dtype: torch.dtype
    is_quantized = False  # Then `dtype` is what it is decoded to, which has 16 bits.
    bits: int  # Of an element, as stored.

    def fetch(self, gpu: Connection) -> torch.Tensor:
        raise NotImplementedError

    def operand(self) -> Any:
        """What a connection's methods take for it, which may be a list of matrices; or None."""
        raise NotImplementedError

    def indexed(self, key: Key) -> Form:
        raise NotImplementedError

    def swapped(self) -> Form:
        """With its last two axes exchanged."""
        raise NotImplementedError

    def _take_after(self, part: Form) -> None:
        self.dtype, self.bits, self.is_quantized = part.dtype, part.bits, part.is_quantized

    def columns(self, which: slice) -> Form:
        return self.indexed((*(slice(None) for _ in self.shape[1:]), which))

    def restrided(self, layout: Strided) -> Form:
        """The view that `layout` would be of a row-major array with its values."""
        strides = packed_strides(self.shape)
        if 0 in layout.shape or 1 in layout.shape or 0 in layout.strides:
            if (layout.shape, layout.strides) == (self.shape, strides):
                return self
            raise NoViewError
        key: list[Any] = [layout.offset // s % n for n, s in zip(self.shape, strides, strict=True)]
        axes = []
        for size, stride in zip(layout.shape, layout.strides, strict=True):
            axis = next(axis for axis, unit in enumerate(strides) if stride % unit == 0)
            step = stride // strides[axis]
            if axis in axes or key[axis] + (size - 1) * step >= self.shape[axis]:
                raise NoViewError
            key[axis] = slice(key[axis], key[axis] + (size - 1) * step + 1, step)
            axes.append(axis)
        if axes == sorted(axes):
            return self.indexed(tuple(key))
        if axes[:-2] + axes[:-3:-1] == sorted(axes):
            return self.indexed(tuple(key)).swapped()
        raise NoViewError


class View(Form):
    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.shape = tensor, tensor.shape
        self.dtype = getattr(torch, NAMES[tensor._layout.element])
        self.bits = 8 * self.dtype.itemsize

    def fetch(self, gpu: Connection) -> torch.Tensor:
        values = torch.empty(self.shape, dtype=self.dtype, device="cpu")
        gpu.get(self.tensor, out=values)
        return values

    def operand(self) -> Any:
        return self.tensor

    def indexed(self, key: Key) -> Form:
        return View(self.tensor[key])

    def swapped(self) -> Form:
        return View(self.tensor.mT)

    def restrided(self, layout: Strided) -> Form:
        if not self.tensor._layout.is_packed():
            return super().restrided(layout)
        offset = self.tensor._layout.offset + layout.offset
        return View(self.tensor._restrided(layout.shape, layout.strides, offset))


class Coded(Form):
    is_quantized = True

    def __init__(self, weight: Quantized, dtype: torch.dtype) -> None:
        self.weight, self.shape, self.dtype = weight, weight.shape, dtype
        self.bits = 8 if weight.format in ("fp8", "int8") else 4

    def fetch(self, gpu: Connection) -> torch.Tensor:
        """The daemon decodes it, as the identity times some rows at a time."""
        values = torch.empty(self.shape, dtype=self.dtype, device="cpu")
        for expert in itertools.product(*map(range, self.shape[:-2])):
            for start in range(0, self.shape[-2], _DECODED_ROWS):
                key: Key = *expert, slice(start, start + _DECODED_ROWS)
                identity = torch.eye(len(values[key]), dtype=self.dtype, device="cpu")
                gpu.matmul(identity, self.weight[key], out=values[key])
        return values

    def operand(self) -> Any:
        return self.weight

    def indexed(self, key: Key) -> Form:
        try:
            return Coded(self.weight[key], self.dtype)
        except IndexError:
            raise NoViewError from None

    def swapped(self) -> Form:
        return Coded(self.weight.mT, self.dtype)


class Stack(Form):
    """Parts of one shape, along a new first axis."""

    def __init__(self, parts: Sequence[Form]) -> None:
        self.parts, self.shape = parts, (len(parts), *parts[0].shape)
        self._take_after(parts[0])

    def fetch(self, gpu: Connection) -> torch.Tensor:
        return torch.stack([part.fetch(gpu) for part in self.parts])

    def operand(self) -> Any:
        operands = [part.operand() for part in self.parts]
        return None if any(each is None or type(each) is list for each in operands) else operands

    def indexed(self, key: Key) -> Form:
        if isinstance(key[0], slice):
            return Stack([part.indexed(key[1:]) for part in self.parts[key[0]]])
        part: Form = self.parts[key[0]]
        return part.indexed(key[1:])

    def swapped(self) -> Form:
        if len(self.shape) < 3:
            raise NoViewError
        return Stack([part.swapped() for part in self.parts])


class Join(Form):
    """Parts end to end along one of their axes."""

    def __init__(self, parts: Sequence[Form], axis: int) -> None:
        self.parts, self.axis = parts, axis
        self._take_after(parts[0])
        shape = parts[0].shape
        self.shape = (*shape[:axis], sum(part.shape[axis] for part in parts), *shape[axis + 1 :])

    def fetch(self, gpu: Connection) -> torch.Tensor:
        return torch.cat([part.fetch(gpu) for part in self.parts], self.axis)

    def operand(self) -> Any:
        return None

    def indexed(self, key: Key) -> Form:
        before, item, after = key[: self.axis], key[self.axis], key[self.axis + 1 :]
        wanted = range(self.shape[self.axis])[item]
        parts, start = list[Form](), 0
        for part in self.parts:
            end = start + part.shape[self.axis]
            if isinstance(wanted, int):
                if start <= wanted < end:
                    return part.indexed((*before, wanted - start, *after))
            elif own := [index - start for index in wanted if start <= index < end]:
                parts.append(part.indexed((*before, slice(own[0], own[-1] + 1, item.step), *after)))
            start = end
        axis = sum(isinstance(each, slice) for each in before)
        return parts[0] if len(parts) == 1 else Join(parts, axis)

    def swapped(self) -> Form:
        last = len(self.shape) - 1
        axis = {last: last - 1, last - 1: last}.get(self.axis, self.axis)
        return Join([part.swapped() for part in self.parts], axis)


def layout_of(tensor: torch.Tensor) -> Strided:
    return Strided(0, tuple(tensor.shape), tensor.stride(), offset=int(tensor.storage_offset()))


def whole(form: Form) -> Strided:
    return Strided(0, form.shape, packed_strides(form.shape))
