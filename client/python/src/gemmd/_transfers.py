"""Copies between the caller's arrays and the daemon's tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping
from ctypes import c_int64, c_uint64, memmove
from typing import Any

import numpy as np

from . import _native
from ._arrays import Output, given_output, new_output, read_packed
from ._elements import DTYPES, NAMES
from ._errors import InvalidError
from ._link import Handle, Link
from ._native import lib
from ._session import Job, encode
from ._strided import Shape, Strided
from ._tensors import Set, Tensor, create_tensor, open_name


def describe(element: int, shape: Shape, **fields: object) -> _native.Array:
    return _native.Array(
        type=element, rank=len(shape), shape=(c_int64 * len(shape))(*shape), **fields
    )


def _range(tensor: Strided, first: int, data: int, count: int) -> tuple[int, ...]:
    """The arguments of gemmd_tensor_read and gemmd_tensor_write."""
    size = DTYPES[tensor.element].itemsize
    return tensor.tensor, first * size if count else 0, data, count * size


def _check_element(out: Strided, source: Strided) -> None:
    if out.element != source.element:
        raise InvalidError(f"out is {NAMES[out.element]}, not {NAMES[source.element]}")


def _put_set(link: Link, value: Any, name: str, flags: int) -> Job:
    lone = not isinstance(value, Mapping)
    sources = {key: read_packed(item) for key, item in ({"": value} if lone else value).items()}
    described = [
        describe(source.element, source.shape, name=encode(key, "a name"), data=source.data)
        for key, source in sources.items()
    ]
    arrays, number = (_native.Array * len(described))(*described), c_uint64()

    def finish() -> Tensor | Set:
        stored = Set(Handle(link, number.value, lib.gemmd_set_close))
        return stored[""] if lone else stored

    arguments = (encode(name, "a name"), arrays, len(arrays), flags, number)
    return Job(lib.gemmd_set_put, arguments, finish, (sources, described))


def _write(link: Link, value: Any, out: Tensor | None) -> Job:
    source = read_packed(value)
    if out is None:
        out = create_tensor(link, describe(source.element, source.shape))
    elif not isinstance(out, Tensor):
        raise InvalidError(f"out must be a gemmd.Tensor, not {type(out).__name__}")
    target = given_output(out, source.shape, link).strided
    _check_element(target, source)
    if not target.is_packed():
        raise InvalidError("out must be row-major with no gaps")
    arguments = _range(target, target.offset, source.data, math.prod(source.shape))
    return Job(lib.gemmd_tensor_write, arguments, lambda: out, (source, target))


def put(link: Link, value: Any, name: str | None, flags: int, out: Tensor | None) -> Job:
    if name is None:
        if flags or isinstance(value, Mapping):
            raise InvalidError("a dict of arrays, publish and if_absent each need a name")
        return _write(link, value, out)
    if out is not None:
        raise InvalidError("a set cannot be written in place: give name or out, not both")
    return _put_set(link, value, name, flags)


def _gather(source: Strided, output: Output) -> Job:
    """Reads all that a view with gaps spans, and then picks its elements out."""
    first, end = source.extent()
    size = DTYPES[source.element].itemsize
    span = np.empty((end - first) * size, np.uint8)

    def finish() -> Any:
        strides = [stride * size for stride in source.strides]
        picked = np.ndarray(source.shape, f"u{size}", span, (source.offset - first) * size, strides)
        packed = np.ascontiguousarray(picked)
        memmove(output.strided.data, packed.ctypes.data, packed.nbytes)
        return output.finish()

    arguments = _range(source, first, span.ctypes.data, end - first)
    return Job(lib.gemmd_tensor_read, arguments, finish, source)


def get(link: Link, tensor: Tensor | str, out: Any) -> Job:
    found = open_name(link, tensor) if isinstance(tensor, str) else tensor
    if not isinstance(found, Tensor):
        raise InvalidError(f"get takes one tensor, or its name as SET:TENSOR, not {found!r}")
    if isinstance(out, Tensor):
        raise InvalidError("out must be a NumPy array or a PyTorch tensor")
    source = found._on(link)
    if out is None:
        output = new_output(source.shape, source.element)
    else:
        output = given_output(out, source.shape, link, packed=True)
    _check_element(output.strided, source)
    if not source.is_packed():
        return _gather(source, output)
    arguments = _range(source, source.offset, output.strided.data, math.prod(source.shape))
    return Job(lib.gemmd_tensor_read, arguments, output.finish, source)
