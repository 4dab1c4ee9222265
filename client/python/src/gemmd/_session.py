"""The library's connection, and its regions."""

from __future__ import annotations

from ctypes import c_void_p
from dataclasses import dataclass
from functools import partial

from . import _native
from ._errors import InvalidError, check
from ._interrupts import Owner
from ._native import lib


def encode(text: str, what: str) -> bytes:
    """For C, where a NUL would silently cut it short."""
    if not isinstance(text, str) or "\0" in text:
        raise InvalidError(f"{what} must be a string with no NUL, not {text!r}")
    return text.encode(errors="surrogateescape")


def milliseconds(seconds: float | None, what: str) -> int:
    """For the library, which takes 0 as unset."""
    if seconds is None:
        return 0
    if not 0 < seconds < 2**31 // 1000:
        raise InvalidError(f"{what} must be above 0 and below 2147483 seconds, not {seconds}")
    return max(1, round(seconds * 1000))


@dataclass(frozen=True)
class Settings:
    """The arguments of `connect`."""

    endpoint: str | None
    key_file: str | None
    server_key: str | None
    timeout: float | None
    device: int | None
    shared_memory: bool

    def options(self) -> _native.Options:
        if self.device is not None and not 0 <= self.device < 2**31:
            raise InvalidError(f"device must be an index from 0, not {self.device}")
        texts = {name: getattr(self, name) for name in ("endpoint", "key_file", "server_key")}
        return _native.Options(
            timeout_ms=milliseconds(self.timeout, "timeout"),
            device=-1 if self.device is None else self.device,
            flags=0 if self.shared_memory else _native.NO_SHARED_MEMORY,
            **{name: encode(text, name) for name, text in texts.items() if text is not None},
        )


class Session(Owner):
    """A `gemmd *`, which ctypes takes as an argument.

    gemmd_close frees the connection's regions and must not race with another thread. So each
    region and each running call holds a reference to this, and the last one to go closes it.
    """

    def __init__(self, settings: Settings) -> None:
        self._as_parameter_ = pointer = c_void_p()
        # The garbage collector may come to this before its regions and handles.
        self.own(partial(lib.gemmd_close, pointer), partial(setattr, pointer, "value", None))
        check(lib.gemmd_connect(settings.options(), pointer))


class Region(Owner):
    """Memory from gemmd_alloc, which NumPy takes as an array of bytes."""

    def __init__(self, session: Session, size_bytes: int) -> None:
        data = c_void_p()
        self.own(partial(lib.gemmd_free, session, data))
        check(lib.gemmd_alloc(session, max(size_bytes, 1), data))
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (data.value, False),
        }
