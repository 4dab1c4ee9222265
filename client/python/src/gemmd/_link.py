"""A connection's state: its session until it is closed, its handles and its futures."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable
from ctypes import c_uint64
from functools import partial

from ._errors import InvalidError, check
from ._futures import Future, Resolver
from ._interrupts import Owner, WeakBag, shielded
from ._jobs import Job
from ._session import Session, Settings


class Link:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.is_shared = False
        self._lock = threading.RLock()
        self._resolver: Resolver | None = None
        self._handles: WeakBag[Handle] = WeakBag()
        self._session: Session | None = shielded(partial(Session, settings))
        _links.add(self)

    @property
    def closed(self) -> bool:
        return self._session is None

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
        resolver = None
        try:
            with self._lock:
                self._session, self._resolver, resolver = None, None, self._resolver
            if resolver:
                resolver.stop()
        finally:
            # A region may keep the session open for long after this.
            for handle in self._handles:
                handle.release()

    def _after_fork(self) -> None:
        """The resolver's thread and whoever held the lock stayed in the parent."""
        self._lock = threading.RLock()
        if self._resolver:
            self._resolver.own()
        self._resolver = None


class Handle(Owner):
    """A gemmd_tensor or gemmd_set. It exists before the library fills it, so none goes astray."""

    def __init__(self, link: Link, close: Callable[..., int]) -> None:
        self.link, self.number = link, c_uint64()
        self.own(partial(close, link.session(), self.number))
        link._handles.add(self)

    @staticmethod
    def open(
        link: Link, function: Callable[..., int], close: Callable[..., int], *arguments: object
    ) -> Handle:
        handle = Handle(link, close)
        check(function(link.session(), *arguments, handle.number))
        return handle


def shared_link(settings: Settings) -> Link:
    """This process's own link to a daemon, for handles that came without one."""
    for link in _links:
        if link.is_shared and link.settings == settings:
            return link
    link = Link(settings)
    link.is_shared = True
    return link


def _after_fork() -> None:
    for link in _links:
        link._after_fork()


def _close_all() -> None:
    """Pending calls must end before the interpreter frees their arrays."""
    for link in _links:
        link.close()


_links: WeakBag[Link] = WeakBag()
os.register_at_fork(after_in_child=_after_fork)
atexit.register(_close_all)
