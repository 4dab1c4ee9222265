"""What makes Ctrl-C prompt and certain.

Python runs a signal's handler only on the main thread, and only between bytecodes. So it is late
while that thread waits in C, and what it raises inside a `__del__` or a callback is thrown away.
"""

from __future__ import annotations

import _thread
import functools
import operator
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")

SIGNAL_CHECK_MS = 50


def in_background(function: Callable[[], Any]) -> _thread.LockType:
    """Starts `function` on a thread of its own. The lock is free once that has let go of it."""
    done, functions = _thread.allocate_lock(), [function]
    done.acquire()

    def run() -> None:
        try:
            functions.pop()()
        finally:
            done.release()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # The interpreter is exiting.
        run()
    return done


def shielded(function: Callable[[], T]) -> T:
    """`function()`, which always runs to its end, while Ctrl-C ends the wait for it.

    Its result is then dropped, so it must own whatever was made.
    """
    if threading.get_ident() != threading.main_thread().ident:
        return function()
    results: list[T] = []
    errors: list[BaseException] = []

    def run(results: list[T] = results) -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)

    try:
        done = in_background(run)
        while not done.acquire(timeout=SIGNAL_CHECK_MS / 1000):
            pass
        if errors:
            raise errors.pop()
        return results[0]
    finally:
        del run, results  # A traceback keeps this frame.


class Owner:
    """Releases something with its last reference, and runs no bytecode to do so."""

    release: Callable[[], object] = tuple
    __del__ = property(operator.attrgetter("release"))

    def own(self, *steps: Callable[[], object]) -> None:
        """`release` will take these steps, once. Each is a `partial` of a C function."""
        self.release = functools.partial(list, map(operator.methodcaller("__call__"), steps))


class WeakBag(Generic[T]):
    """A `weakref.WeakSet` that runs no bytecode when a member dies."""

    def __init__(self) -> None:
        self._references: set[weakref.ref[T]] = set()

    def add(self, member: T) -> None:
        self._references.add(weakref.ref(member, self._references.discard))

    def __iter__(self) -> Iterator[T]:
        members = [reference() for reference in self._references.copy()]
        return (member for member in members if member is not None)
