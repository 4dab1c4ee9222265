"""Handles to what is resident in the daemon.

A library handle belongs to one connection. These objects remember a set's name and version, and
open it again on whichever connection they are used with, which is also how they survive pickling.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._elements import DTYPES
from ._errors import InvalidError, NotFoundError, UnsupportedError, check
from ._link import Handle, Link, shared_link
from ._native import lib
from ._session import Settings, encode
from ._strided import Shape, Strided, packed_strides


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
        self.handles = {}

    def _open(self, link: Link) -> Handle:
        raise NotImplementedError


class _Content(_Resident):
    """One version of a set."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle.link.settings)
        self.handles[handle.link] = handle
        info = _native.SetInfo()
        check(lib.gemmd_set_describe(handle.link.session(), handle.number, info))
        self.name: str = info.name.decode()
        self.version: str = info.version.decode()
        self.count: int = info.tensor_count

    def _open(self, link: Link) -> Handle:
        name, version = self.name.encode(), self.version.encode()
        return Handle.open(link, lib.gemmd_set_open, lib.gemmd_set_close, name, version)


class _Storage(_Resident):
    """A whole tensor: a member of a set, or else anonymous."""

    def __init__(self, handle: Handle, content: _Content | None) -> None:
        super().__init__(handle.link.settings)
        self.handles[handle.link] = handle
        array = _native.Array()
        check(lib.gemmd_tensor_describe(handle.link.session(), handle.number, array))
        self.content = content
        self.name: str = (array.name or b"").decode()
        self.element: int = array.type
        self.shape: Shape = tuple(array.shape[axis] for axis in range(array.rank))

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
        return f"<gemmd.Tensor {self.name or '(anonymous)'} {self.dtype} {self.shape}>"

    def _restrided(self, shape: Shape, strides: Shape, offset: int | None = None) -> Tensor:
        return Tensor(self._storage, self._layout.restrided(shape, strides, offset))

    def _on(self, link: Link) -> Strided:
        at, handle = self._layout, self._storage.handle(link)
        return Strided(at.element, at.shape, at.strides, 0, handle, handle.number, at.offset)


class Set(Mapping[str, Tensor]):
    """The tensors that one version of a set holds, by name."""

    def __init__(self, handle: Handle) -> None:
        self._content = content = _Content(handle)
        self._tensors: dict[str, Tensor] = {}
        self._refusal = ""  # Why a tensor is missing: its type is a later release's.
        functions = lib.gemmd_set_tensor_at, lib.gemmd_tensor_close
        for index in range(content.count):
            try:
                member = Handle.open(handle.link, *functions, handle.number, index)
            except UnsupportedError as error:
                self._refusal = str(error)
            else:
                storage = _Storage(member, content)
                self._tensors[storage.name] = Tensor(storage)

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
            if self._refusal:  # The library tells a tensor that it cannot use from an absent one.
                link = self._content.link()
                arguments = self._content.handle(link).number, encode(name, "a name")
                Handle.open(link, lib.gemmd_set_tensor, lib.gemmd_tensor_close, *arguments)
            raise NotFoundError(f"the set {self.name} has no tensor {name!r}")
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        if self._refusal:
            raise UnsupportedError(self._refusal)
        return iter(self._tensors)

    def __len__(self) -> int:
        return self._content.count

    def __repr__(self) -> str:
        return f"<gemmd.Set {self.name} of {len(self)} tensors>"


def create_tensor(link: Link, array: _native.Array) -> Tensor:
    handle = Handle.open(link, lib.gemmd_tensor_create, lib.gemmd_tensor_close, array)
    return Tensor(_Storage(handle, None))


def open_name(link: Link, name: str) -> Tensor | Set:
    set_name, colon, member = name.partition(":")
    arguments = (encode(set_name, "a name"), None)
    opened = Set(Handle.open(link, lib.gemmd_set_open, lib.gemmd_set_close, *arguments))
    return opened[member] if colon or (len(opened) == 1 and "" in opened) else opened
