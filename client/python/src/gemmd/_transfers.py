"""Copies between the caller's arrays and the daemon's tensors."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_char, c_int64, pointer
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arrays import given_output, new_output, read_packed
from ._elements import DTYPES, NAMES, element_of
from ._errors import InvalidError
from ._jobs import Job
from ._link import Handle, Link
from ._native import lib
from ._session import encode
from ._strided import Shape, Strided
from ._tensors import Set, Tensor, create_tensor, open_name
from ._window import Window


def describe(element: int, shape: Shape, **fields: object) -> _native.Array:
    return _native.Array(
        type=element, rank=len(shape), shape=(c_int64 * len(shape))(*shape), **fields
    )


def _copy_packed(
    function: Callable[..., int], tensor: Strided, host: Strided, finish: Callable[[], Any]
) -> Job:
    size, count = DTYPES[tensor.element].itemsize, math.prod(tensor.shape)
    part = tensor.tensor, tensor.offset * size if count else 0, host.data, count * size
    return Job(function, [part], finish, (tensor, host))


def _bits(packed: Strided) -> Any:
    """A packed array in this process, as unsigned numbers."""
    size = DTYPES[packed.element].itemsize
    memory = (c_char * (math.prod(packed.shape) * size)).from_address(packed.data)
    return np.frombuffer(memoryview(memory), f"u{size}").reshape(packed.shape)


def _whole_bytes(view: Tensor) -> int:
    return math.prod(view._storage.shape) * view.dtype.itemsize


def _check_element(out: Strided, source: Strided) -> None:
    if out.element != source.element:
        raise InvalidError(f"out is {NAMES[out.element]}, not {NAMES[source.element]}")


def _described(value: Mapping[str, Any]) -> tuple[list[_native.Array], object]:
    """The arrays, and what they point to."""
    sources = {key: read_packed(item) for key, item in value.items()}
    return [
        describe(source.element, source.shape, name=encode(key, "a name"), data=source.data)
        for key, source in sources.items()
    ], sources


def _change_set(
    function: Callable[..., int],
    link: Link,
    name: str,
    version: str | None,
    content: tuple[list[_native.Array], object],
    flags: int,
    member: str | None,
) -> Job:
    """A put or an append. Its result is the set, or that member."""
    described, handle = content[0], Handle(link, lib.gemmd_set_close)
    arrays = (_native.Array * len(described))(*described)
    expected = None if version is None else encode(version, "a version")
    part = encode(name, "a name"), expected, arrays, len(arrays), flags, handle.number

    def finish() -> Tensor | Set:
        stored = Set(handle)
        return stored if member is None else stored[member]

    job = Job(function, [part], finish, content)
    job.undo = handle.release
    return job


_replace = partial(_change_set, lib.gemmd_set_replace)
_append = partial(_change_set, lib.gemmd_set_append)


def put_set(link: Link, value: Any, name: str, flags: int, version: str | None = None) -> Job:
    if isinstance(value, Mapping):
        return _replace(link, name, version, _described(value), flags, None)
    return _replace(link, name, version, _described({"": value}), flags, "")


def append(link: Link, name: str, rows: Any, flags: int, version: str | None) -> Job:
    encode(name, "a name")
    set_name, colon, member = name.partition(":")
    if not isinstance(rows, Mapping):
        return _append(link, set_name, version, _described({member: rows}), flags, member)
    if colon:
        raise InvalidError(f"a dict of rows names its tensors, so give {set_name!r}, not {name!r}")
    return _append(link, name, version, _described(rows), flags, None)


class SourceFile(io.FileIO):
    """A file for `put_files`. Read its header through this: the put fails on any change since."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self.native = _native.File(fd=self.fileno(), changed_ns=os.fstat(self.fileno()).st_ctime_ns)


def put_files(
    link: Link,
    name: str,
    tensors: Iterable[tuple[str, Any, Shape, SourceFile, int]],
    flags: int = 0,
) -> Job:
    """Puts a `Set` of (name, dtype, shape, file, offset in bytes), holding none of it in memory.

    A dtype may also be a gemmd_type. The files must stay open until the job has ended.
    """
    entries = list(tensors)
    described = [
        describe(
            dtype if isinstance(dtype, int) else element_of(dtype),
            shape,
            name=encode(key, "a name"),
            file=pointer(file.native),
            file_offset_bytes=offset,
        )
        for key, dtype, shape, file, offset in entries
    ]
    return _replace(link, name, None, (described, entries), flags, None)


def _write(link: Link, source: Strided, out: Tensor) -> Job:
    target = given_output(out, source.shape, link).strided
    _check_element(target, source)
    if target.is_packed():
        return _copy_packed(lib.gemmd_tensor_write, target, source, lambda: out)
    window = Window(target, _whole_bytes(out), writing=True)
    window.values[...] = _bits(source)
    return window.job(lambda: out)


def put(
    link: Link, value: Any, name: str | None, flags: int, version: str | None, out: Tensor | None
) -> Job:
    if name is not None:
        if out is not None:
            raise InvalidError("a set cannot be written in place: give name or out, not both")
        return put_set(link, value, name, flags, version)
    if flags or version is not None or isinstance(value, Mapping):
        raise InvalidError("a dict of arrays, publish, if_absent and if_version each need a name")
    source = read_packed(value)
    if isinstance(out, Tensor):
        return _write(link, source, out)
    if out is not None:
        raise InvalidError(f"out must be a gemmd.Tensor, not {type(out).__name__}")
    created = create_tensor(link, describe(source.element, source.shape))
    job = _write(link, source, created)
    job.undo = created._storage.handle(link).release
    return job


def get(link: Link, tensor: Tensor | str, out: Any) -> Job:
    found = open_name(link, tensor) if isinstance(tensor, str) else tensor
    if not isinstance(found, Tensor):
        raise InvalidError(f"get takes one tensor, or its name as SET:TENSOR, not {found!r}")
    if isinstance(out, Tensor):
        raise InvalidError("out must be a NumPy array or a PyTorch tensor")
    source = found._on(link)
    if out is None:
        output = new_output(link, source.shape, source.element)
    else:
        output = given_output(out, source.shape, link, packed=True)
    _check_element(output.strided, source)
    if source.is_packed():
        job = _copy_packed(lib.gemmd_tensor_read, source, output.strided, output.finish)
        job.lent = output.lent
        return job
    window = Window(source, _whole_bytes(found), writing=False)

    def finish() -> Any:
        _bits(output.strided)[...] = window.values
        return output.finish()

    return window.job(finish)
