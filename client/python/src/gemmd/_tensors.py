"""Handles to what is resident in the daemon.

A library handle belongs to one connection. These objects remember a set's name and version, and
open it again on whichever connection they are used with, which is also how they survive pickling.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._elements import DTYPES, PACKED, UINT8, shape_in_bytes
from ._errors import InvalidError, NotFoundError, UnsupportedError, check
from ._interrupts import shielded
from ._link import Handle, Link, shared_link
from ._native import lib
from ._session import Settings, encode
from ._strided import Shape, Strided, packed_strides

_SMALL_SET = 64  # The library has these tensors' names and shapes without asking the daemon.


def _open_set(link: Link, name: str, version: bytes | None) -> Handle:
    arguments = lib.gemmd_set_open, lib.gemmd_set_close, encode(name, "a name"), version
    return shielded(lambda: Handle.open(link, *arguments))


class _Resident:
    """Something in the daemon, and its handle on each connection that has used it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.handles: dict[Link, Handle] = {}
        self.closed = False

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"handles": {}}

    def handle(self, link: Link) -> Handle:
        handle = self.handles.get(link)
        if handle is None:
            if self.closed:
                raise InvalidError("the tensor or set is closed")
            handle = self._open(link)
            live = {other: kept for other, kept in self.handles.copy().items() if not other.closed}
            self.handles = live | {link: handle}
        return handle

    def link(self) -> Link:
        """A connection to the daemon that it came from."""
        live = [link for link in self.handles.copy() if not link.closed]
        return live[0] if live else shared_link(self.settings)

    def close(self) -> None:
        self.closed = True
        handles, self.handles = self.handles, {}
        for handle in handles.values():
            handle.release()  # A traceback may hold it for long after this.

    def _open(self, link: Link) -> Handle:
        raise NotImplementedError


class _Content(_Resident):
    """One version of a set."""

    is_published = False  # Here, since a pickle of release 0.1 has none.

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle.link.settings)
        self.handles[handle.link] = handle
        info = _native.SetInfo()
        check(lib.gemmd_set_describe(handle.link.session(), handle.number, info))
        self.name: str = info.name.decode()
        self.version: str = info.version.decode()
        self.count: int = info.tensor_count
        self.is_published = bool(info.flags & _native.PUBLISH)

    def _open(self, link: Link) -> Handle:
        return _open_set(link, self.name, self.version.encode())

    def lack_of(self, name: object) -> NotFoundError:
        return NotFoundError(f"the set {self.name} has no tensor {name!r}")

    def tensor(self, name: str) -> Tensor:
        owner = self.handle(self.link())
        try:
            key = encode(name, "a name")
            return shielded(partial(self._member, owner, lib.gemmd_set_tensor, key))
        except InvalidError as error:  # No tensor can have that name.
            raise self.lack_of(name) from error

    def tensors_at(self, indices: range) -> list[Tensor]:
        owner = self.handle(self.link())
        return [self._member(owner, lib.gemmd_set_tensor_at, index) for index in indices]

    def _member(self, owner: Handle, function: Callable[..., int], key: object) -> Tensor:
        member = Handle.open(owner.link, function, lib.gemmd_tensor_close, owner.number, key)
        return Tensor(_Storage(member, self))


class _Storage(_Resident):
    """A whole tensor: a member of a set, or else anonymous."""

    packing: str | None = None  # Here, since a pickle of release 0.1 has none.

    def __init__(self, handle: Handle, content: _Content | None) -> None:
        super().__init__(handle.link.settings)
        self.handles[handle.link] = handle
        array = _native.Array()
        check(lib.gemmd_tensor_describe(handle.link.session(), handle.number, array))
        self.content = content
        self.name: str = (array.name or b"").decode()
        self.element: int = array.type
        self.shape: Shape = tuple(array.shape[axis] for axis in range(array.rank))
        if self.element in PACKED:
            self.packing, bits = PACKED[self.element]
            self.element, self.shape = UINT8, shape_in_bytes(self.shape, bits)

    def __getstate__(self) -> dict[str, Any]:
        if self.content is None:
            raise InvalidError("an anonymous tensor cannot be pickled: put it with a name")
        return super().__getstate__()

    def close(self) -> None:
        super().close()
        self.content = None

    def _open(self, link: Link) -> Handle:
        if self.content is None:
            raise InvalidError("an anonymous tensor works only on the connection that made it")
        owner, name = self.content.handle(link), self.name.encode()
        return Handle.open(link, lib.gemmd_set_tensor, lib.gemmd_tensor_close, owner.number, name)


class Tensor:
    """A tensor in the daemon, or a view of one. Indexing and transposing move no data."""

    __slots__ = ("_layout", "_storage")

    def __init__(self, storage: _Storage, layout: Strided | None = None) -> None:
        self._storage = storage
        shape = storage.shape
        self._layout = layout or Strided(storage.element, shape, packed_strides(shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self._storage, self._layout)

    @property
    def name(self) -> str | None:
        """TENANT/SET[:TENSOR], or None if it is anonymous."""
        content, member = self._storage.content, self._storage.name
        return None if content is None else content.name + (member and f":{member}")

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._layout.element]

    @property
    def packing(self) -> str | None:
        """The type of 4 or 6 bits whose packed bytes this uint8 tensor shows, or None."""
        return self._storage.packing

    @property
    def T(self) -> Tensor:
        """With its axes reversed."""
        return self._restrided(self.shape[::-1], self._layout.strides[::-1])

    @property
    def mT(self) -> Tensor:
        """With its last two axes swapped."""
        if self.ndim < 2:
            raise InvalidError(f"mT needs two axes, but the shape is {self.shape}")
        shape, strides = self.shape, self._layout.strides
        return self._restrided(shape[:-2] + shape[:-3:-1], strides[:-2] + strides[:-3:-1])

    def reshape(self, *shape: Any) -> Tensor:
        """As NumPy's, for a view that is row-major with no gaps."""
        if not self._layout.is_packed():
            raise InvalidError("only a row-major view with no gaps can be reshaped")
        try:
            resolved = np.broadcast_to(0, math.prod(self.shape)).reshape(*shape).shape
        except ValueError as error:
            raise InvalidError(str(error)) from None
        return self._restrided(resolved, packed_strides(resolved))

    def close(self) -> None:
        """Lets go of it and of all its views, as dropping the last reference would."""
        self._storage.close()

    def __getitem__(self, key: Any) -> Tensor:
        return Tensor(self._storage, self._layout.indexed(key))

    def __array__(self, *_: object, **__: object) -> Any:
        raise InvalidError(f"{self!r} is in the daemon: fetch it with Connection.get")

    def __repr__(self) -> str:
        packing = f" of packed {self.packing}" if self.packing else ""
        return f"<gemmd.Tensor {self.name or '(anonymous)'} {self.dtype} {self.shape}{packing}>"

    def _restrided(self, shape: Shape, strides: Shape, offset: int | None = None) -> Tensor:
        return Tensor(self._storage, self._layout.restrided(shape, strides, offset))

    def _on(self, link: Link) -> Strided:
        at, handle = self._layout, self._storage.handle(link)
        return Strided(at.element, at.shape, at.strides, 0, handle, handle.number.value, at.offset)


class Set(Mapping[str, Tensor]):
    """The tensors that one version of a set holds, by name. A large set opens each on first use."""

    _is_listed = True  # Here, since a pickle of release 0.1 has none.

    def __init__(self, handle: Handle) -> None:
        self._content = _Content(handle)
        self._tensors: dict[str, Tensor] = {}  # Those opened so far.
        self._is_listed = False
        if self._content.count <= _SMALL_SET:
            with suppress(UnsupportedError):  # A later release's type; the others can be used.
                self._list()

    @property
    def name(self) -> str:
        """TENANT/SET"""
        return self._content.name

    @property
    def version(self) -> str:
        """A hash of the content, the same on every daemon."""
        return self._content.version

    def close(self) -> None:
        """Lets go of it and of its tensors. It stays in the daemon until it is removed."""
        for tensor in self._tensors.values():
            tensor.close()
        self._content.close()

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            if self._is_listed:
                raise self._content.lack_of(name)
            self._tensors.setdefault(name, self._content.tensor(name))
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        if not self._is_listed:
            self._list()
        return iter(self._tensors)

    def _list(self) -> None:
        listed: dict[str, Tensor] = {}
        for first in range(0, len(self), _SMALL_SET):
            indices = range(first, min(first + _SMALL_SET, len(self)))
            for tensor in shielded(partial(self._content.tensors_at, indices)):
                name = tensor._storage.name
                listed[name] = self._tensors.get(name, tensor)
        self._tensors, self._is_listed = listed, True

    def __len__(self) -> int:
        return self._content.count

    def __repr__(self) -> str:
        return f"<gemmd.Set {self.name} of {len(self)} tensors>"


def create_tensor(link: Link, array: _native.Array) -> Tensor:
    arguments = lib.gemmd_tensor_create, lib.gemmd_tensor_close, array
    return shielded(lambda: Tensor(_Storage(Handle.open(link, *arguments), None)))


def open_if_changed(link: Link, name: str, known: Set | None) -> Set:
    """The set's present version. That is `known` itself where it can be, which costs far less."""
    handle = _open_set(link, name, None)
    if known is not None and _Content(handle).version == known.version:
        handle.release()
        return known
    return shielded(lambda: Set(handle))


def open_name(link: Link, name: str) -> Tensor | Set:
    set_name, colon, member = name.partition(":")
    if colon:
        return shielded(lambda: _Content(_open_set(link, set_name, None))).tensor(member)
    opened = shielded(lambda: Set(_open_set(link, set_name, None)))
    return opened[""] if len(opened) == 1 and "" in opened else opened
