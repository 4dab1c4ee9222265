"""The connection, as programs see it."""

from __future__ import annotations

import ctypes
import json
import math
import operator
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from . import _jobs, _layers, _native, _operator, _problems, _topk, _transfers
from ._elements import DTYPES, element_of, is_torch_dtype
from ._errors import InvalidError, check
from ._interrupts import shielded
from ._link import Link
from ._native import lib
from ._session import Region, Settings, encode
from ._strided import Shape
from ._tensors import Set, Tensor, create_tensor, open_name

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._layers import LayerOptions, TakeOptions
    from ._problems import Options
    from ._topk import TopkOptions


@dataclass(frozen=True)
class Info:
    """The daemon, and this session's place in it."""

    release: str
    tenant: str
    device_name: str
    model: str
    device_count: int
    shared_memory: bool


@dataclass(frozen=True)
class SetInfo:
    name: str
    version: str
    size_bytes: int
    tensor_count: int
    published: bool


def connect(
    endpoint: str | None = None,
    *,
    key_file: str | os.PathLike[str] | None = None,
    server_key: str | None = None,
    timeout: float | None = None,
    device: int | None = None,
    shared_memory: bool = True,
) -> Connection:
    """Opens a session. What is not given comes from the GEMMD_ variables, or else its default.

    `timeout` is how many seconds the daemon may be silent. `device` is an index among its devices.
    """
    key_path = None if key_file is None else os.fspath(key_file)
    return Connection(
        Link(Settings(endpoint, key_path, server_key, timeout, device, shared_memory))
    )


def _shape(shape: int | Sequence[int]) -> Shape:
    sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    if min(sizes, default=0) < 0 or math.prod(filter(None, sizes)) >= 2**60:
        raise InvalidError(f"no array can have the shape {sizes}")
    return sizes


def _flags(publish: bool, if_absent: bool = False) -> int:
    return (_native.PUBLISH if publish else 0) | (_native.IF_ABSENT if if_absent else 0)


class Connection:
    """A session with a daemon, from `connect`. Threads may share it, and it survives `fork`.

    An operand is a NumPy array, a PyTorch tensor or a `Tensor`. A result is `out` if that is given,
    else a PyTorch tensor on the device of `a` or `b` if either is one, else a NumPy array.

    Each `_async` method returns once the work has been handed over. Leave its arrays alone until
    its future is done.
    """

    def __init__(self, link: Link) -> None:
        self._link = link

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidError("a connection cannot be pickled: connect in the other process")

    def close(self) -> None:
        """Cancels pending futures and frees anonymous tensors. Arrays from `empty` stay valid."""
        self._link.close()

    # ---- Products

    def matmul(self, a: Any, b: Any, **options: Unpack[Options]) -> Any:
        """activation(alpha * (a @ b) * scale_a * scale_b + beta * c + bias)

        Vectors and leading batch axes follow numpy.matmul. `beta` is 1 if only `c` is given.
        """
        link = self._link
        return _jobs.run(link.session(), _problems.matmul(link, a, b, options))

    def matmul_async(self, a: Any, b: Any, **options: Unpack[Options]) -> Future[Any]:
        return self._link.submit(_problems.matmul(self._link, a, b, options))

    def grouped_matmul(self, a: Sequence[Any], b: Sequence[Any], **options: Any) -> list[Any]:
        """`matmul` of each pair, in one call. A keyword that is a list has an item for each."""
        job = _problems.grouped(self._link, a, b, options)
        results: list[Any] = _jobs.run(self._link.session(), job)
        return results

    def grouped_matmul_async(
        self, a: Sequence[Any], b: Sequence[Any], **options: Any
    ) -> Future[list[Any]]:
        return self._link.submit(_problems.grouped(self._link, a, b, options))

    def ragged_matmul(
        self,
        a: Any,
        b: Any,
        sizes: Any,
        *,
        ragged: Literal["m", "k"] = "m",
        **options: Unpack[Options],
    ) -> Any:
        """A product that `sizes` cuts into groups.

        "m": row block g of `a` times `b[g]`, where `b` is (groups, k, n) or a list of weights.
        "k": column block g of `a` times row block g of `b` gives matrix g of the result.
        `bias` and `scale_b` may be (groups, n).
        """
        job = _problems.ragged(self._link, a, b, sizes, ragged, options)
        return _jobs.run(self._link.session(), job)

    def ragged_matmul_async(
        self,
        a: Any,
        b: Any,
        sizes: Any,
        *,
        ragged: Literal["m", "k"] = "m",
        **options: Unpack[Options],
    ) -> Future[Any]:
        return self._link.submit(_problems.ragged(self._link, a, b, sizes, ragged, options))

    # ---- Layers

    def mlp(self, x: Any, up: Any, down: Any, **options: Unpack[LayerOptions]) -> Any:
        """(activation(x @ gate) * (x @ up)) @ down, or with no gate, activation(x @ up) @ down.

        Each product may have a bias. `limit` clamps x @ gate above, and x @ up on both sides, to
        which `up_offset` is then added.
        """
        job = _layers.whole_layer(self._link, x, None, up, down, options)
        return _jobs.run(self._link.session(), job)

    def mlp_async(self, x: Any, up: Any, down: Any, **options: Unpack[LayerOptions]) -> Future[Any]:
        return self._link.submit(_layers.whole_layer(self._link, x, None, up, down, options))

    def moe(
        self,
        x: Any,
        choices: Any,
        weights: Any,
        up: Any,
        down: Any,
        **options: Unpack[LayerOptions],
    ) -> Any:
        """For each token, the sum over its slots of weights[slot] * mlp(expert choices[slot]).

        Each weight and bias is a stack or a list, with an item for each expert. A choice of -1, or
        of the number of experts, adds nothing.
        """
        job = _layers.whole_layer(self._link, x, (choices, weights), up, down, options)
        return _jobs.run(self._link.session(), job)

    def moe_async(
        self,
        x: Any,
        choices: Any,
        weights: Any,
        up: Any,
        down: Any,
        **options: Unpack[LayerOptions],
    ) -> Future[Any]:
        job = _layers.whole_layer(self._link, x, (choices, weights), up, down, options)
        return self._link.submit(job)

    def take(self, table: Any, ids: Any, **options: Unpack[TakeOptions]) -> Any:
        """table[ids]: the rows that `ids`, of any shape, name. No id may be negative."""
        return _jobs.run(self._link.session(), _layers.take(self._link, table, ids, options))

    def take_async(self, table: Any, ids: Any, **options: Unpack[TakeOptions]) -> Future[Any]:
        return self._link.submit(_layers.take(self._link, table, ids, options))

    # ---- Search

    def topk(self, a: Any, b: Any, k: int, **options: Unpack[TopkOptions]) -> tuple[Any, Any]:
        """The k best scores in each row of a @ b, best first, and the columns that they are in.

        The values are float32, or float64 for float64 inputs, and the ids int64. Ties go to the
        lower id, and NaN comes last.
        """
        job = _topk.topk(self._link, a, b, k, options)
        found: tuple[Any, Any] = _jobs.run(self._link.session(), job)
        return found

    def topk_async(
        self, a: Any, b: Any, k: int, **options: Unpack[TopkOptions]
    ) -> Future[tuple[Any, Any]]:
        return self._link.submit(_topk.topk(self._link, a, b, k, options))

    # ---- Tensors and sets

    @overload
    def put(  # type: ignore[overload-overlap]
        self,
        value: Mapping[str, Any],
        name: str,
        *,
        publish: bool = ...,
        if_absent: bool = ...,
        if_version: str | None = ...,
    ) -> Set: ...

    @overload
    def put(
        self,
        value: object,
        name: str | None = ...,
        *,
        publish: bool = ...,
        if_absent: bool = ...,
        out: Tensor | None = ...,
        if_version: str | None = ...,
    ) -> Tensor: ...

    def put(
        self,
        value: Any,
        name: str | None = None,
        *,
        publish: bool = False,
        if_absent: bool = False,
        out: Tensor | None = None,
        if_version: str | None = None,
    ) -> Any:
        """Copies an array, or a dict of them, to the daemon.

        With a name it is an immutable set, which replaces any other unless `if_absent`. Without,
        it is a writable tensor that ends with the connection: `out`, or else a new one. With
        `if_version`, a set that is absent or has any other version is a `StaleError`.
        """
        job = _transfers.put(self._link, value, name, _flags(publish, if_absent), if_version, out)
        return _jobs.run(self._link.session(), job)

    def put_async(
        self,
        value: Any,
        name: str | None = None,
        *,
        publish: bool = False,
        if_absent: bool = False,
        out: Tensor | None = None,
        if_version: str | None = None,
    ) -> Future[Any]:
        job = _transfers.put(self._link, value, name, _flags(publish, if_absent), if_version, out)
        return self._link.submit(job)

    def append(
        self, name: str, rows: Any, *, publish: bool = False, if_version: str | None = None
    ) -> Any:
        """Adds rows along the first axis of [TENANT/]SET[:TENSOR], or a dict of them to a set.

        It is one new version, given as `put` would give it. A set that does not exist is made.
        With `publish` it is made published, and one that exists must be so already. `if_version`
        is as for `put`.
        """
        job = _transfers.append(self._link, name, rows, _flags(publish), if_version)
        return _jobs.run(self._link.session(), job)

    def append_async(
        self, name: str, rows: Any, *, publish: bool = False, if_version: str | None = None
    ) -> Future[Any]:
        return self._link.submit(
            _transfers.append(self._link, name, rows, _flags(publish), if_version)
        )

    def get(self, tensor: Tensor | str, *, out: Any = None) -> Any:
        """Copies a tensor, or the one with a name, from the daemon."""
        return _jobs.run(self._link.session(), _transfers.get(self._link, tensor, out))

    def get_async(self, tensor: Tensor | str, *, out: Any = None) -> Future[Any]:
        return self._link.submit(_transfers.get(self._link, tensor, out))

    def open(self, name: str) -> Any:
        """Opens [TENANT/]SET[:TENSOR]: a `Set` if it was put as a dict, and else a `Tensor`."""
        return open_name(self._link, name)

    def remove(self, name: str) -> None:
        """Removes a set. Those who have it open keep its content."""
        self._ask(lib.gemmd_set_remove, encode(name, "a name"))

    def sets(self) -> list[SetInfo]:
        """The sets that this tenant may open, in the order of their names."""
        found: list[SetInfo] = []

        def visit(_: object, pointer: Any) -> None:
            info = pointer.contents
            name, version = info.name.decode(), info.version.decode()
            published = bool(info.flags & _native.PUBLISH)
            found.append(SetInfo(name, version, info.size_bytes, info.tensor_count, published))

        self._ask(lib.gemmd_set_list, _native.SetVisitor(visit), None)
        return found

    def tensor(self, shape: int | Sequence[int], dtype: Any = np.float32) -> Tensor:
        """A writable tensor of zeros in the daemon, for results that should stay there."""
        return create_tensor(self._link, _transfers.describe(element_of(dtype), _shape(shape)))

    def empty(self, shape: int | Sequence[int], dtype: Any = np.float32) -> Any:
        """An array that a local daemon's device reads and writes in place.

        It is a PyTorch tensor for a PyTorch dtype. Making one is slow, so keep it and reuse it.
        """
        sizes, numpy_dtype = _shape(shape), DTYPES[element_of(dtype)]
        size_bytes = math.prod(sizes) * numpy_dtype.itemsize
        memory = np.asarray(shielded(lambda: Region(self._link.session(), size_bytes)))
        if not is_torch_dtype(dtype):
            return memory.view(numpy_dtype).reshape(sizes)
        torch = sys.modules["torch"]
        if memory.size == 0:
            return torch.empty(sizes, dtype=dtype, device="cpu")
        return torch.from_numpy(memory).view(dtype).reshape(sizes)

    # ---- The daemon

    def ping(self) -> Info:
        info = _native.Info()
        self._ask(lib.gemmd_ping, info)
        release, tenant = info.release.decode(), info.tenant.decode()
        name, model = info.device_name.decode(), info.model.decode()
        return Info(release, tenant, name, model, info.device_count, bool(info.shared_memory))

    def stats(self) -> dict[str, Any]:
        """The daemon's counters."""
        return dict(self._ask_for_json(lib.gemmd_stats))

    # ---- Operating it

    def load(self, name: str, path: str | os.PathLike[str]) -> None:
        """Publishes a checkpoint on the daemon's host as system/`name`. For administrators."""
        _jobs.run(self._link.session(), _operator.load(name, path))

    def load_async(self, name: str, path: str | os.PathLike[str]) -> Future[None]:
        return self._link.submit(_operator.load(name, path))

    def unload(self, name: str) -> None:
        """Removes a set of the tenant system. For administrators."""
        _jobs.run(self._link.session(), _operator.unload(name))

    def unload_async(self, name: str) -> Future[None]:
        return self._link.submit(_operator.unload(name))

    def warm(self, name: str) -> None:
        """Copies a set to every device now. The connection's later work waits behind it."""
        _jobs.run(self._link.session(), _operator.warm(name))

    def warm_async(self, name: str) -> Future[None]:
        return self._link.submit(_operator.warm(name))

    def sessions(self) -> list[dict[str, Any]]:
        """The sessions of this tenant, or for an administrator, of all."""
        return list(self._ask_for_json(lib.gemmd_session_list))

    def end_session(self, session: int) -> None:
        """Ends the session of that number, and frees all that it holds. For administrators."""
        if not 0 <= operator.index(session) < 2**64:
            raise InvalidError(f"no session can have the number {session}")
        self._ask(lib.gemmd_session_end, session)

    def _ask_for_json(self, function: Callable[..., int]) -> Any:
        def fetch() -> bytes:
            text = ctypes.c_void_p()
            try:
                check(function(self._link.session(), text))
                return ctypes.string_at(text)
            finally:
                _native.free(text)

        return json.loads(shielded(fetch))

    def _ask(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls a function of the library that waits for the daemon."""
        shielded(lambda: check(function(self._link.session(), *arguments)))
