"""One exception for each of the library's statuses."""

from ._native import lib


class Error(Exception):
    """A call failed. `code` is the stable name of the cause, such as "not_found"."""

    code = "unknown"


class InvalidError(Error, ValueError):
    """An argument is wrong."""

    code = "invalid"


class UnsupportedError(Error):
    """This library or daemon does not know a type, value or operation."""

    code = "unsupported"


class NotFoundError(Error, KeyError):
    """No set or tensor has the name."""

    code = "not_found"
    __str__ = Exception.__str__  # KeyError would quote the message.


class DeniedError(Error):
    """This tenant may not do that."""

    code = "denied"


class QuotaError(Error):
    """It is over a limit of the tenant or the daemon."""

    code = "quota"


class NoMemoryError(Error):
    """The device or a host is out of memory."""

    code = "no_memory"


class StaleError(Error):
    """What a handle stood for is no longer in the daemon."""

    code = "stale"


class DependencyError(Error):
    """It reads a tensor whose last write failed."""

    code = "dependency"


class DeadlineError(Error):
    """Its deadline passed."""

    code = "deadline"


class CancelledError(Error):
    """It was cancelled."""

    code = "cancelled"


class DisconnectedError(Error):
    """The daemon cannot be reached. The next call tries again."""

    code = "disconnected"


class DeviceLostError(Error):
    """The device failed, and the daemon is restarting."""

    code = "device_lost"


class StorageError(Error):
    """The daemon could not write its state directory."""

    code = "storage"


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnsupportedError,
    3: NotFoundError,
    4: DeniedError,
    5: QuotaError,
    6: NoMemoryError,
    7: StaleError,
    8: DependencyError,
    9: DeadlineError,
    10: CancelledError,
    11: DisconnectedError,
    12: DeviceLostError,
    13: StorageError,
}


def last_error(status: int) -> Error:
    """The exception for a status that the library has just given this thread."""
    return _BY_STATUS.get(status, Error)(lib.gemmd_error().decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise last_error(status)
