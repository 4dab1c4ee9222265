"""The caller's NumPy arrays and PyTorch tensors, as inputs and as results.

They are used in place when the library can address them, and else through a copy. What needs
PyTorch is loaded with the first of its tensors, so a program that has none never imports it.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Mapping
from ctypes import c_size_t
from math import prod
from typing import Any

import numpy as np

from ._elements import DTYPES, KNOWN, element_of
from ._errors import InvalidError, UnsupportedError
from ._link import Link
from ._loans import SMALLEST_BYTES, borrow
from ._strided import Shape, Strided
from ._tensors import Tensor


@functools.cache
def _kinds() -> Any:
    return importlib.import_module("._torch.kinds", __package__)


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return isinstance(value, (np.ndarray, Tensor)) or is_torch(value)


# In NumPy's ABI, an array's data pointer follows its object header. Reading it there takes a fifth
# of the time of `array.ctypes.data`, and a product needs three.
_DATA_OFFSET = object.__basicsize__
_word_at = c_size_t.from_address


def _check_numpy_abi() -> None:
    array = np.empty(1)
    if _word_at(id(array) + _DATA_OFFSET).value != array.ctypes.data:
        raise ImportError(f"gemmd does not know the ABI of NumPy {np.__version__} on this Python")


_check_numpy_abi()


def _numpy_in_place(array: Any, element: int) -> Strided:
    size, strides = array.itemsize, array.strides
    if len(strides) == 2:  # The usual case, in a third of the time.
        strides = (strides[0] // size, strides[1] // size)
    else:
        strides = tuple(stride // size for stride in strides)
    return Strided(element, array.shape, strides, _word_at(id(array) + _DATA_OFFSET).value, array)


def _read_numpy(array: Any, _: object = None) -> Strided:
    element = KNOWN.get(array.dtype)
    if element is None or not array.flags.aligned:
        element = element_of(array.dtype)
        array = array.astype(DTYPES[element])
    return _numpy_in_place(array, element)


# How to read the usual types of input. PyTorch's joins them with its first tensor.
_READERS: dict[type, Callable[[Any, Link], Strided]] = {np.ndarray: _read_numpy, Tensor: Tensor._on}


def _read_other(value: Any, link: Link) -> Strided:
    if isinstance(value, Tensor):
        return value._on(link)
    if not is_torch(value):
        return _read_numpy(_as_numpy(value))
    reader = _READERS[sys.modules["torch"].Tensor] = _kinds().read
    strided: Strided = reader(value, link)
    return strided


def read(value: Any, link: Link) -> Strided:
    """An input of a product."""
    return _READERS.get(type(value), _read_other)(value, link)


def read_number(value: Any) -> float:
    if type(value) is not float:
        _check_items(value)
    return float(value.detach() if is_torch(value) else value)


def read_numbers(value: Any, element: int, link: Link) -> Strided:
    """An input that may be given as plain numbers, which then take the type `element`."""
    if is_array(value):
        return read(value, link)
    numbers, dtype = _as_numpy(value), DTYPES[element]
    if numbers.size and not np.can_cast(numbers.dtype, dtype, "same_kind"):
        raise InvalidError(f"expected {dtype} values, but got {numbers.dtype}")
    return _read_numpy(numbers.astype(dtype))


def read_packed(value: Any) -> Strided:
    """An array to store, row-major with no gaps."""
    if not is_torch(value):
        return _read_numpy(np.asarray(_as_numpy(value), order="C"))
    strided: Strided = _kinds().read_packed(value)
    return strided


def _check_items(value: Any) -> None:
    """NumPy takes the bare values of an array, and of those within lists."""
    if isinstance(value, np.ndarray):
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            raise InvalidError("an array has masked elements: fill them first")
    elif isinstance(value, (list, tuple)):
        if not set(map(type, value)) <= {int, float}:
            for item in value:
                _check_items(item)
    elif is_torch(value):
        _kinds().check_no_gradient(value)
        _kinds().plain(value)


def _as_numpy(value: Any) -> Any:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, Mapping):
        raise UnsupportedError(
            f"expected one array, but got a {type(value).__name__}: index it by name"
        )
    _check_items(value)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    _check_items(array)
    return np.asarray(array)


class Output:
    """Where a call writes, and `finish`, which then gives the caller's result.

    `out` is the caller's, if any. It is `lent` if it is in this process and is written in place.
    """

    __slots__ = ("_device", "lent", "out", "strided")

    def __init__(self, strided: Strided, out: Any = None, device: Any = None) -> None:
        self.strided, self.out, self._device = strided, out, device
        self.lent = strided.owner is out

    @property
    def is_copied(self) -> bool:
        return not (self.out is None or self.lent or isinstance(self.out, Tensor))

    def finish(self) -> Any:
        written, out = self.strided.owner, self.out
        if out is None:
            return written if self._device is None else written.to(self._device)
        if isinstance(out, Tensor):
            return out
        if written is not out:
            out[...] = written
        elif not isinstance(out, np.ndarray):
            _kinds().mark_written(out)
        return out


def new_output(link: Link, shape: Shape, element: int, *inputs: Any) -> Output:
    """Like the first PyTorch tensor among the inputs, or else a NumPy array."""
    dtype = DTYPES[element]
    size_bytes = prod(shape) * dtype.itemsize
    buffer = borrow(link.session(), size_bytes) if size_bytes >= SMALLEST_BYTES else None
    for value in inputs:
        if type(value) is not np.ndarray and type(value) is not Tensor and is_torch(value):
            device = None if value.is_cpu else value.device
            return Output(_kinds().allocate(shape, element, buffer), None, device)
    array = np.empty(shape, dtype) if buffer is None else np.ndarray(shape, dtype, buffer)
    if len(shape) != 2:
        return Output(_numpy_in_place(array, element))
    data = _word_at(id(array) + _DATA_OFFSET).value
    return Output(Strided(element, shape, (shape[1], 1), data, array))


def given_output(out: Any, shape: Shape, link: Link, packed: bool = False) -> Output:
    """The caller's `out`. With `packed`, what is written is row-major with no gaps."""
    strided = _writable(out, link)
    if tuple(out.shape) != shape:
        raise InvalidError(f"out has shape {tuple(out.shape)} but the result has shape {shape}")
    if strided is None or (packed and not strided.is_packed()):
        strided = new_output(link, shape, element_of(out.dtype), out).strided
    return Output(strided, out)


def _writable(out: Any, link: Link) -> Strided | None:
    """`out` in place, or None if it has to be written through a copy."""
    if isinstance(out, np.ndarray):
        flags, element = out.flags, KNOWN.get(out.dtype)
        if not flags.writeable:
            raise InvalidError("out is read-only")
        if type(out) is not np.ndarray:
            _check_items(out)
        is_whole = flags.aligned and (flags.c_contiguous or out.dtype.alignment == out.itemsize)
        return _numpy_in_place(out, element) if element and is_whole else None
    if isinstance(out, Tensor):
        return out._on(link)
    if not is_torch(out):
        raise InvalidError(f"out must be an array or a tensor, not {type(out).__name__}")
    strided: Strided | None = _kinds().writable(out)
    return strided
