"""Calls as futures, which a thread resolves as the library reports their ends."""

from __future__ import annotations

import concurrent.futures
import os
import select
import threading
from ctypes import c_int, c_void_p
from typing import Any

from ._errors import CancelledError, StaleError, check, last_error
from ._native import lib
from ._session import Job, Session, wait


class Future(concurrent.futures.Future[Any]):
    """Whoever takes its entry out of the resolver's table ends it."""

    def __init__(self, resolver: Resolver) -> None:
        super().__init__()
        self._resolver: Resolver | None = resolver
        self._pid = os.getpid()

    def cancel(self) -> bool:
        """Waits for the call to end, which may be with its result. Its arrays are then free."""
        self._check_process()
        if resolver := self._resolver:
            resolver.cancel(self)
        return self.cancelled()

    def result(self, timeout: float | None = None) -> Any:
        self._check_process()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._check_process()
        return super().exception(timeout)

    def _check_process(self) -> None:
        if self._pid != os.getpid() and not self.done():
            raise StaleError("the call was pending at a fork, so its result is the parent's")

    def _end(self, call: c_void_p, job: Job) -> None:
        self._resolver = None
        try:
            try:
                status = wait(call)
                error = last_error(status) if status else None
            finally:
                lib.gemmd_call_free(call)
            result = None if error else job.finish()
        except BaseException as raised:
            self.set_exception(raised)
            if not isinstance(raised, Exception):
                raise
            return
        if isinstance(error, CancelledError):
            super().cancel()
            self.set_running_or_notify_cancel()
        elif error:
            self.set_exception(error)
        else:
            self.set_result(result)


class Resolver:
    """A session's pending futures, and their thread."""

    def __init__(self, session: Session) -> None:
        ended_fd = c_int()
        check(lib.gemmd_fd(session, ended_fd))
        self._session = session
        self._lock = threading.RLock()
        self._pending: dict[int | None, tuple[Future, c_void_p, Job]] = {}
        self._stop_fd = os.eventfd(0)
        self._thread = threading.Thread(
            target=self._serve, args=(ended_fd.value,), name="gemmd", daemon=True
        )
        self._thread.start()

    def submit(self, job: Job) -> Future:
        future, call = Future(self), c_void_p()
        # Held so that the thread cannot see the call's end before it is in the table.
        with self._lock:
            try:
                check(job.function(self._session, *job.arguments, call))
                self._pending[call.value] = (future, call, job)
            except BaseException:
                self._pending.pop(call.value, None)
                lib.gemmd_call_free(call)
                raise
        return future

    def cancel(self, future: Future | None = None) -> None:
        """Ends one future early, or all."""
        with self._lock:
            keys = [key for key, entry in self._pending.items() if future in (None, entry[0])]
            entries = [self._pending.pop(key) for key in keys]
            for _, call, _ in entries:
                lib.gemmd_call_cancel(call)
        for ending, call, job in entries:
            ending._end(call, job)

    def stop(self) -> None:
        self.cancel()
        os.eventfd_write(self._stop_fd, 1)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self, ended_fd: int) -> None:
        poller = select.poll()
        poller.register(ended_fd, select.POLLIN)
        poller.register(self._stop_fd, select.POLLIN)
        while all(fd != self._stop_fd for fd, _ in poller.poll()):
            while self._resolve_next():
                pass
        os.close(self._stop_fd)

    def _resolve_next(self) -> bool:
        with self._lock:
            ended = lib.gemmd_next_ended(self._session)
            entry = self._pending.pop(ended, None)  # A blocking call has none.
        if entry:
            future, call, job = entry
            future._end(call, job)
        return ended is not None
