"""Jobs as futures, which a thread resolves as the library reports the ends of their calls."""

from __future__ import annotations

import concurrent.futures
import os
import select
import threading
from ctypes import c_int
from functools import partial
from typing import Any

from ._errors import CancelledError, StaleError, check
from ._interrupts import Owner, shielded
from ._jobs import Flight, Job
from ._native import lib
from ._session import Session


class Future(concurrent.futures.Future[Any]):
    """Whoever takes its flight out of the table ends it."""

    def __init__(self, table: _Table) -> None:
        super().__init__()
        self._table: _Table | None = table
        self._pid = os.getpid()
        self._calls_left = 0

    def cancel(self) -> bool:
        """Waits for the call to end, which may be with its result. Its arrays are then free."""
        self._check_process()
        if table := self._table:
            shielded(partial(table.cancel, [self]))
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

    def _end(self, flight: Flight) -> None:
        self._table = None
        try:
            flight.land()
            result = flight.job.finish()
        except CancelledError:
            flight.discard()
            super().cancel()
            self.set_running_or_notify_cancel()
        except Exception as error:
            flight.discard()
            self.set_exception(error.with_traceback(None))  # Its frames hold the arrays.
        else:
            self.set_result(result)


class _Table:
    """A session's pending futures."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.RLock()
        self._flights: dict[Future, Flight] = {}
        self._futures: dict[int | None, Future] = {}  # By the address of each pending call.

    def submit(self, job: Job) -> Future:
        future, flight = Future(self), Flight(self._session, job)
        try:
            # Held so that the thread cannot see a call's end before it is in the table.
            with self._lock:
                flight.start(job.parts)
                future._calls_left = len(flight.calls)
                self._futures.update((call.value, future) for call in flight.calls)
                self._flights[future] = flight
        except BaseException:
            if future not in self._flights and future._table:
                self._forget(flight)
                flight.abandon()
            raise
        if not job.parts:
            self._end(future)
        return future

    def cancel(self, futures: list[Future] | None = None) -> None:
        """Ends these futures early, or all."""
        taken = {}
        for future in reversed(futures or list(self._flights)):
            if flight := self._flights.pop(future, None):
                self._forget(flight)
                flight.cancel()
                taken[future] = flight
        for future, flight in reversed(taken.items()):
            future._end(flight)

    def serve(self, ended_fd: int, stop_fd: int) -> None:
        poller = select.poll()
        poller.register(ended_fd, select.POLLIN)
        poller.register(stop_fd, select.POLLIN)
        while all(fd != stop_fd for fd, _ in poller.poll()):
            while self._resolve_next():
                pass
        os.close(stop_fd)
        self.cancel()

    def _forget(self, flight: Flight) -> None:
        for call in flight.calls:
            self._futures.pop(call.value, None)

    def _end(self, future: Future) -> None:
        if flight := self._flights.pop(future, None):
            future._end(flight)

    def _resolve_next(self) -> bool:
        with self._lock:
            ended = lib.gemmd_next_ended(self._session)
            future = self._futures.pop(ended, None)  # A blocking call has none.
        if future:
            future._calls_left -= 1
            if not future._calls_left:
                self._end(future)
        return ended is not None


class Resolver(Owner):
    """The thread that serves a table, until this is stopped or dropped."""

    def __init__(self, session: Session) -> None:
        self._table = _Table(session)
        self.submit = self._table.submit
        ended_fd = c_int()
        check(lib.gemmd_fd(session, ended_fd))
        stop_fd = os.eventfd(0)
        self.own(partial(os.eventfd_write, stop_fd, 1))
        self._thread = threading.Thread(
            target=self._table.serve, args=(ended_fd.value, stop_fd), name="gemmd", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        """Cancels what is pending, and waits for its end."""
        self.release()
        if threading.current_thread() is self._thread:
            self._table.cancel()
        else:
            shielded(self._table.cancel)
            self._thread.join()
