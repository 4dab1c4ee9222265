"""A method's work as calls of the library, and how those are started, awaited and given up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Any

from ._errors import Error, last_error
from ._interrupts import SIGNAL_CHECK_MS, in_background
from ._native import PENDING, lib
from ._session import Session

_CALLS_AT_ONCE = 64

# A daemon that is running lets go of a cancelled call well within this.
_LETTING_GO_SECONDS = 0.25


class Job:
    """Calls that are ready to start: `function(connection, *part, call)` for each part.

    `finish` makes the result once all have succeeded, and else `undo` closes what was made for it.
    `used` holds what the parts point to. `lent` says that they write to the caller's own memory.
    """

    __slots__ = ("finish", "function", "lent", "parts", "undo", "used")

    def __init__(
        self,
        function: Callable[..., int],
        parts: Sequence[tuple[Any, ...]],
        finish: Callable[[], Any],
        used: object,
        lent: bool = False,
    ) -> None:
        self.function = function
        self.parts = parts
        self.finish = finish
        self.used = used
        self.lent = lent
        self.undo: Callable[[], object] = tuple

    def error(self, status: int, part: int) -> Error:
        """The exception for a status that the library has just given for a part."""
        return last_error(status)


class Flight:
    """Those calls of a job that have been started. It keeps what they use until they are freed."""

    __slots__ = ("calls", "first", "job", "session")

    def __init__(self, session: Session, job: Job) -> None:
        self.session, self.job = session, job
        self.calls: list[c_void_p] = []
        self.first = 0  # The part that calls[0] is for.

    def start(self, parts: Sequence[tuple[Any, ...]]) -> None:
        for part in parts:
            self.calls.append(call := c_void_p())
            if status := self.job.function(self.session._as_parameter_, *part, call):
                raise self.job.error(status, self.first + len(self.calls) - 1)

    def land(self) -> None:
        """Waits for the calls and frees them, or raises the first one's failure."""
        for call in self.calls:
            while (status := lib.gemmd_call_wait(call, SIGNAL_CHECK_MS)) == PENDING:
                pass
            if status:
                raise self.job.error(status, self.first + self.calls.index(call))
        self.first += len(self.calls)
        self._free()

    def cancel(self) -> None:
        for call in reversed(self.calls):
            lib.gemmd_call_cancel(call)

    def discard(self) -> None:
        """Ends the job as a failure. It returns once nothing touches its arrays."""
        self.cancel()
        self._free()
        self.job.undo()

    def abandon(self) -> None:
        """`discard`, which is left to go on by itself if the daemon has stalled.

        Memory that the caller lent is waited for, since a late write would corrupt its next use.
        """
        in_background(self.discard).acquire(timeout=-1 if self.job.lent else _LETTING_GO_SECONDS)

    def _free(self) -> None:
        # No signal is handled between taking a call off the list and freeing it.
        while self.calls:
            call = self.calls[-1]
            del self.calls[-1]
            lib.gemmd_call_free(call)


def _run_parts(session: Session, job: Job) -> Any:
    flight, parts = Flight(session, job), job.parts
    try:
        while flight.first < len(parts):
            flight.start(parts[flight.first : flight.first + _CALLS_AT_ONCE])
            flight.land()
        return job.finish()
    except BaseException:
        flight.abandon()
        raise


def run(session: Session, job: Job) -> Any:
    """The usual job has one part, and needs a flight only if it fails."""
    if len(job.parts) != 1:
        return _run_parts(session, job)
    calls = [call := c_void_p()]
    try:
        status = job.function(session._as_parameter_, *job.parts[0], call) or PENDING
        while status == PENDING:
            status = lib.gemmd_call_wait(call, SIGNAL_CHECK_MS)
        if status:
            raise job.error(status, 0)
        del calls[0]
        lib.gemmd_call_free(call)
        return job.finish()
    except BaseException:
        flight = Flight(session, job)
        flight.calls = calls
        flight.abandon()
        raise
