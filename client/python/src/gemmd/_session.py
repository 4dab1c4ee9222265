"""The library's connection, and the calls that run on it."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import InvalidError, check, last_error
from ._native import PENDING, lib

# Python runs a signal's handler only between calls into the library.
_SIGNAL_CHECK_MS = 50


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


class Job:
    """A call that is ready to start: `function(connection, *arguments, call)`.

    `finish` makes the result once it has succeeded. `used` holds what the arguments point to.
    """

    __slots__ = ("arguments", "finish", "function", "used")

    def __init__(
        self,
        function: Callable[..., int],
        arguments: tuple[Any, ...],
        finish: Callable[[], Any],
        used: object,
    ) -> None:
        self.function = function
        self.arguments = arguments
        self.finish = finish
        self.used = used


def wait(call: c_void_p) -> int:
    """The status that the call ends with. Ctrl-C interrupts it."""
    status: int = lib.gemmd_call_wait(call, _SIGNAL_CHECK_MS)
    while status == PENDING:
        status = lib.gemmd_call_wait(call, _SIGNAL_CHECK_MS)
    return status


class Session:
    """A `gemmd *`, which ctypes takes as an argument.

    gemmd_close frees the connection's regions and must not race with another thread. So each
    region and each running call holds a reference to this, and the last one to go closes it.
    """

    def __init__(self, settings: Settings) -> None:
        self._close = lib.gemmd_close  # Globals may be gone by the time of __del__.
        self._as_parameter_ = c_void_p()
        check(lib.gemmd_connect(settings.options(), self._as_parameter_))

    def __del__(self) -> None:
        self._close(self._as_parameter_)

    def run(self, job: Job) -> Any:
        call = c_void_p()
        try:
            status = job.function(self._as_parameter_, *job.arguments, call) or wait(call)
            if status:
                raise last_error(status)
        finally:
            # After Ctrl-C this cancels it, and returns once nothing touches its arrays.
            lib.gemmd_call_free(call)
        return job.finish()


class Region:
    """Memory from gemmd_alloc, which NumPy takes as an array of bytes."""

    def __init__(self, session: Session, size_bytes: int) -> None:
        self._session, self._data = session, c_void_p()
        check(lib.gemmd_alloc(session, max(size_bytes, 1), self._data))
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (self._data.value, False),
        }

    def __del__(self, free: Callable[..., int] = lib.gemmd_free) -> None:
        free(self._session, self._data)
