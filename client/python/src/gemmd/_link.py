"""A connection's state: its session until it is closed, its handles and its futures."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from ctypes import c_uint64

from ._errors import InvalidError, check
from ._futures import Future, Resolver
from ._session import Job, Session, Settings


class Link:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.closed = True
        self._lock = threading.RLock()
        self._resolver: Resolver | None = None
        self._handles: dict[int, Callable[..., int]] = {}  # Each with what closes it.
        self._session: Session | None = None
        self._session = Session(settings)
        self.closed = False
        _links.add(self)

    def __del__(self) -> None:
        self.close()

    def session(self) -> Session:
        session = self._session
        if session is None:
            raise InvalidError("the connection is closed")
        return session

    def submit(self, job: Job) -> Future:
        with self._lock:
            session = self.session()
            resolver = self._resolver = self._resolver or Resolver(session)
            job.used = (job.used, self)  # A future outlives the last reference to its connection.
            return resolver.submit(job)

    def close(self) -> None:
        with self._lock:
            session, self._session = self._session, None
            resolver, self._resolver = self._resolver, None
            self.closed = True
        if resolver:
            resolver.stop()
        # A region may keep the session open for long after this.
        while session and self._handles:
            number, close = self._handles.popitem()
            close(session, number)

    def _after_fork(self) -> None:
        """The resolver's thread and whoever held the lock stayed in the parent."""
        self._lock = threading.RLock()
        self._resolver = None


class Handle:
    """A gemmd_tensor or gemmd_set, which is closed with its last reference."""

    def __init__(self, link: Link, number: int, close: Callable[..., int]) -> None:
        self.link, self.number = link, number
        link._handles[number] = close

    @staticmethod
    def open(
        link: Link, function: Callable[..., int], close: Callable[..., int], *arguments: object
    ) -> Handle:
        number = c_uint64()
        check(function(link.session(), *arguments, number))
        return Handle(link, number.value, close)

    def close(self) -> None:
        session = self.link._session
        if session and (close := self.link._handles.pop(self.number, None)):
            close(session, self.number)

    __del__ = close


def shared_link(settings: Settings) -> Link:
    """This process's own link to a daemon, for handles that came without one."""
    link = _shared.get(settings)
    if link is None:
        link = _shared[settings] = Link(settings)
    return link


def _after_fork() -> None:
    for link in _links:
        link._after_fork()


def _close_all() -> None:
    """Pending calls must end before the interpreter frees their arrays."""
    for link in list(_links):
        link.close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()
_shared: weakref.WeakValueDictionary[Settings, Link] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_after_fork)
atexit.register(_close_all)
