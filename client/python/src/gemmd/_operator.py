"""What an operator asks of a daemon that may take long, as the library's calls."""

from __future__ import annotations

import os
from collections.abc import Callable

from ._jobs import Job
from ._native import lib
from ._session import encode


def _order(function: Callable[..., int], name: str, *rest: bytes) -> Job:
    return Job(function, [(encode(name, "a name"), *rest)], lambda: None, None)


def load(name: str, path: str | os.PathLike[str]) -> Job:
    """As gemmctl does, it takes a relative path from this process's folder."""
    given = os.fspath(path)
    whole = os.path.join(os.getcwd(), given) if given and not os.path.isabs(given) else given
    return _order(lib.gemmd_set_load, name, encode(whole, "a path"))


def unload(name: str) -> Job:
    return _order(lib.gemmd_set_unload, name)


def warm(name: str) -> Job:
    return _order(lib.gemmd_set_warm, name)
