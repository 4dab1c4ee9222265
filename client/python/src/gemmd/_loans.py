"""Memory for large results, which a local daemon writes in place and the library uses again."""

from __future__ import annotations

import functools
from ctypes import c_char, c_void_p
from typing import Any

from ._interrupts import Owner
from ._native import lib
from ._session import Session

# The library lends nothing smaller, and small calls are spared the asking.
SMALLEST_BYTES = 256 << 10


class _Loan(Owner):
    def __init__(self) -> None:
        self.pointer = c_void_p()
        self.own(functools.partial(lib.gemmd_private_return, self.pointer))


@functools.lru_cache(64)
def _buffer_type(size_bytes: int) -> Any:
    return c_char * size_bytes


def borrow(session: Session, size_bytes: int) -> Any:
    """A writable buffer that goes back with its last reference, or None if there is none to lend.

    It does not keep the session open.
    """
    loan = _Loan()
    data = lib.gemmd_private_borrow(session, min(size_bytes, 2**63), loan.pointer)
    if not data:
        return None
    buffer = _buffer_type(size_bytes).from_address(data)
    buffer.loan = loan
    return buffer
