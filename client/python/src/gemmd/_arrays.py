"""The caller's NumPy arrays and PyTorch tensors, as inputs and as results.

They are used in place when the library can address them, and else through a copy. PyTorch is never
imported here: a program that has its tensors has imported it.
"""

from __future__ import annotations

import functools
import sys
from ctypes import c_size_t
from typing import Any

import numpy as np

from ._elements import DTYPES, KNOWN, NAMES, element_of
from ._errors import InvalidError
from ._link import Link
from ._strided import Shape, Strided
from ._tensors import Tensor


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


def _torch_in_place(tensor: Any) -> Strided:
    element = KNOWN.get(tensor.dtype) or element_of(tensor.dtype)
    return Strided(element, tuple(tensor.shape), tensor.stride(), tensor.data_ptr(), tensor)


def _torch_is_addressable(tensor: Any) -> Any:
    return tensor.is_cpu and tensor.layout is sys.modules["torch"].strided and not tensor.is_neg()


def _read_torch(tensor: Any) -> Strided:
    if not _torch_is_addressable(tensor):
        if tensor.is_meta:
            raise InvalidError("a tensor on the meta device has no values")
        tensor = tensor.detach().to_dense().cpu().resolve_neg()
    return _torch_in_place(tensor)


def _read_numpy(array: Any) -> Strided:
    element = KNOWN.get(array.dtype)
    if element is None or not array.flags.aligned:
        element = element_of(array.dtype)
        array = array.astype(DTYPES[element])
    return _numpy_in_place(array, element)


def read(value: Any, link: Link) -> Strided:
    """An input of a product."""
    if type(value) is np.ndarray:
        return _read_numpy(value)
    if isinstance(value, Tensor):
        return value._on(link)
    torch = sys.modules.get("torch")
    if torch and type(value) is torch.Tensor and not value.requires_grad:
        return _read_torch(value)
    if not is_torch(value):
        return _read_numpy(_as_numpy(value))
    if hasattr(value, "resident"):  # A weight that gemmd.torch has offloaded.
        return read(value.resident, link)
    if value.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise InvalidError(
            "a tensor requires a gradient, which this call would lose: "
            "detach it, or use torch.no_grad() or gemmd.torch"
        )
    return _read_torch(value)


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
    if is_torch(value):
        if hasattr(value, "resident"):
            raise InvalidError(f"{value.resident!r} is in the daemon already")
        return _torch_in_place(_read_torch(value).owner.detach().contiguous())
    return _read_numpy(np.asarray(_as_numpy(value), order="C"))


def _as_numpy(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InvalidError("an array has masked elements: fill them first")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InvalidError(str(error)) from None


class Output:
    """Where a call writes, and `finish`, which then gives the caller's result."""

    __slots__ = ("_device", "_out", "strided")

    def __init__(self, strided: Strided, out: Any = None, device: Any = None) -> None:
        self.strided, self._out, self._device = strided, out, device

    def finish(self) -> Any:
        written, out = self.strided.owner, self._out
        if out is None:
            return written if self._device is None else written.to(self._device)
        if isinstance(out, Tensor):
            return out
        if written is not out:
            out[...] = written
        elif not isinstance(out, np.ndarray) and not out.is_inference():
            # So that autograd notices, if it saved the old values.
            sys.modules["torch"].autograd.graph.increment_version(out)
        return out


@functools.cache
def _torch_allocator(element: int) -> Any:
    torch = sys.modules["torch"]
    dtype, device = getattr(torch, NAMES[element]), torch.device("cpu")
    with torch.inference_mode(False):
        return torch.empty(0, dtype=dtype, device=device).new_empty


def _allocate(shape: Shape, element: int, for_torch: bool) -> Strided:
    if not for_torch:
        return _numpy_in_place(np.empty(shape, DTYPES[element]), element)
    tensor = _torch_allocator(element)(size=shape)  # PyTorch parses the keyword sooner.
    return Strided(element, shape, tensor.stride(), tensor.data_ptr(), tensor)


def new_output(shape: Shape, element: int, *inputs: Any) -> Output:
    """Like the first PyTorch tensor among the inputs, or else a NumPy array."""
    for value in inputs:
        if type(value) is not np.ndarray and type(value) is not Tensor and is_torch(value):
            device = None if value.is_cpu else value.device
            return Output(_allocate(shape, element, True), None, device)
    return Output(_allocate(shape, element, False))


def given_output(out: Any, shape: Shape, link: Link, packed: bool = False) -> Output:
    """The caller's `out`. With `packed`, what is written is row-major with no gaps."""
    strided = _writable(out, link)
    if tuple(out.shape) != shape:
        raise InvalidError(f"out has shape {tuple(out.shape)} but the result has shape {shape}")
    if strided is None or (packed and not strided.is_packed()):
        strided = _allocate(shape, element_of(out.dtype), is_torch(out))
    return Output(strided, out)


def _writable(out: Any, link: Link) -> Strided | None:
    """`out` in place, or None if it has to be written through a copy."""
    if isinstance(out, np.ndarray):
        flags, element = out.flags, KNOWN.get(out.dtype)
        if not flags.writeable:
            raise InvalidError("out is read-only")
        return _numpy_in_place(out, element) if element and flags.aligned else None
    if isinstance(out, Tensor):
        return out._on(link)
    if not is_torch(out):
        raise InvalidError(f"out must be an array or a tensor, not {type(out).__name__}")
    if out.requires_grad or out.layout is not sys.modules["torch"].strided:
        raise InvalidError("out must be a dense tensor that does not require a gradient")
    return read(out, link) if _torch_is_addressable(out) else None
