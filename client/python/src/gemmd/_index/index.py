"""Exact search, with the names and conventions of FAISS's flat indexes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _jobs, _native, _transfers
from .._connection import Connection
from .._errors import DisconnectedError, InvalidError, NotFoundError, StaleError
from .._tensors import Set, open_if_changed
from .log import NEXT_ID, NO_IDS, Snapshot, change
from .vectors import Vectors, read_ids, read_vectors, score_type, storage_type

_METRICS = ("ip", "l2")  # In the order of FAISS's numbers.
_COMPACTION_TRIES = 8

_Result = TypeVar("_Result")


class Index:
    """Vectors in the daemon, under a name, for every process and thread that gives that name.

    It opens the index, or makes one of `d` dimensions. `metric` is "ip" or "l2", and `dtype` is the
    type of storage. If they are not given, they are the index's, or for a new one "ip" and float32.
    With `publish`, every tenant may search it.
    """

    is_trained = True

    def __init__(
        self,
        gpu: Connection,
        name: str,
        d: int | None = None,
        metric: str | None = None,
        *,
        dtype: Any = None,
        publish: bool = False,
    ) -> None:
        if metric is not None and metric not in _METRICS:
            raise InvalidError(f"metric must be 'ip' or 'l2', not {metric!r}")
        if d is not None and operator.index(d) < 1:
            raise InvalidError(f"an index needs at least one dimension, not {d}")
        self._gpu, self.name = gpu, name
        self.d, self.metric = int(d or 0), metric or "ip"
        self.dtype = storage_type(np.float32 if dtype is None else dtype)
        try:
            log = gpu.open(name)
        except NotFoundError:
            if d is None:
                raise
            log = gpu.put(self._change(), name, publish=publish, if_absent=True)
        found = self._kind_of(log)
        self.d = self.d or found[0]
        self.metric = metric or found[1]
        self.dtype = found[2] if dtype is None else self.dtype
        self._check(log)
        if publish and not log._content.is_published:
            raise InvalidError(f"the index {log.name} exists, and is not published")
        self._seen: tuple[Set | None, Snapshot] = None, Snapshot()

    def __repr__(self) -> str:
        return f"<gemmd.Index {self.name} {self.metric} {self.dtype} of {self.d} dimensions>"

    @property
    def metric_type(self) -> int:
        """faiss.METRIC_INNER_PRODUCT or faiss.METRIC_L2."""
        return _METRICS.index(self.metric)

    @property
    def ntotal(self) -> int:
        return self._on_latest(lambda _, seen: seen.live_count)

    # ---- Changing it

    def train(self, x: Any) -> None:
        """A flat index learns nothing, so this only checks `x`."""
        self._read(x)

    def add(self, x: Any) -> None:
        """Adds vectors, with the ids that follow the largest that it has ever had."""
        vectors = self._read(x)
        self._append(change(self.metric, vectors, np.full(len(x), NEXT_ID)))

    def add_with_ids(self, x: Any, ids: Any) -> None:
        if isinstance(ids, (set, frozenset)):
            raise InvalidError("ids must be in the order of the vectors, and a set has none")
        vectors, given = self._read(x), read_ids(ids)
        if len(given) != len(x):
            raise InvalidError(f"there are {len(x)} vectors, but {len(given)} ids")
        if given.min(initial=0) < 0:
            raise InvalidError(f"an id cannot be negative, as {given.min()} is")
        self._append(change(self.metric, vectors, given))

    def remove_ids(self, ids: Any) -> int:
        """Removes the vectors that have these ids, and gives their number. No other id changes."""
        gpu, (_, seen) = self._gpu, self._seen
        log = self._append(self._change(read_ids(ids)))
        count = log["changes"].shape[0]
        try:
            before = seen.advanced(gpu, log, self.metric, count - 1)
            after = before.advanced(gpu, log, self.metric, count)
        except StaleError:
            raise DisconnectedError(
                "the ids were removed, but the connection was lost before they were counted"
            ) from None
        self._seen = log, after
        return int(before.live_count - after.live_count)

    def reset(self) -> None:
        """Removes every vector, and starts the ids from 0 again."""
        self._replace(self._check(self._gpu.open(self.name)), self._change(), None)

    def compact(self) -> None:
        """Stores it anew without the removed vectors, by way of this process's memory.

        If others keep changing it meanwhile, this is a `StaleError`, and their changes stand.
        """
        for _ in range(_COMPACTION_TRIES - 1):
            try:
                return self._compact()
            except StaleError:
                continue
        return self._compact()

    # ---- Reading it

    def search(self, x: Any, k: int, *, ids: Any = None) -> tuple[Any, Any]:
        """The distances and ids of each query's best `k`, among all vectors or those of `ids`.

        For "l2" a distance is squared. Where there are too few vectors, the id is -1.
        """
        if not 0 <= operator.index(k) <= _native.TOPK_LIMIT:
            raise InvalidError(f"k must be from 0 to {_native.TOPK_LIMIT}, not {k}")
        queries = self._read(x, "query")
        allowed = None if ids is None else read_ids(ids)
        return self._on_latest(lambda log, seen: self._search(log, seen, queries, k, allowed))

    def reconstruct(self, key: int) -> Any:
        """The vector as it is stored, in float32 or float64. Of several with the id, the last."""
        return self.reconstruct_batch([key])[0]

    def reconstruct_n(self, n0: int = 0, ni: int = -1) -> Any:
        """Those of the `ni` ids from `n0` on; by default, up to `ntotal`."""
        if ni < -1:
            raise InvalidError(f"cannot reconstruct {ni} vectors")
        return self.reconstruct_batch(np.arange(n0, self.ntotal if ni == -1 else n0 + ni))

    def reconstruct_batch(self, keys: Any) -> Any:
        wanted = read_ids(keys)
        return self._on_latest(lambda log, seen: self._reconstruct(log, seen, wanted))

    # ---- The set behind it

    def _read(self, x: Any, noun: str = "vector") -> Vectors:
        return read_vectors(x, self.d, self.dtype, noun)

    def _change(self, removed: Any = NO_IDS) -> dict[str, Any]:
        return change(self.metric, self._read(np.empty((0, self.d))), NO_IDS, removed)

    def _kind_of(self, log: Any) -> tuple[int, str, np.dtype[Any]]:
        names = set(log) - {"scales"} if isinstance(log, Set) and len(log) <= 6 else set()
        for metric in _METRICS:
            if names == {"vectors", metric, "ids", "removed", "changes"}:
                return log["vectors"].shape[-1], metric, log["vectors"].dtype
        raise InvalidError(f"{log!r} is not an index")

    def _check(self, log: Any) -> Any:
        wanted = self.d, self.metric, self.dtype
        for what, has, given in zip(
            ("d", "metric", "dtype"), self._kind_of(log), wanted, strict=True
        ):
            if has != given:
                raise InvalidError(f"the index {log.name} has {what} = {has}, not {given}")
        return log

    def _latest(self) -> tuple[Set, Snapshot]:
        known, seen = self._seen  # Before the daemon is asked, so that it is not the later one.
        log = open_if_changed(self._gpu._link, self.name, known)
        if log is not known:
            count = self._check(log)["changes"].shape[0]
            seen = seen.advanced(self._gpu, log, self.metric, count)
            self._seen = log, seen
        return log, seen

    def _on_latest(self, read: Callable[[Set, Snapshot], _Result]) -> _Result:
        try:
            return read(*self._latest())
        except StaleError:  # The session that had the set and the bias has ended.
            self._seen = None, Snapshot()
            return read(*self._latest())

    def _append(self, content: dict[str, Any]) -> Any:
        """An append would make a set that has gone anew, whose ids would start from 0 again."""
        open_if_changed(self._gpu._link, self.name, self._seen[0])
        return self._gpu.append(self.name, content)

    def _replace(self, log: Set, content: dict[str, Any], version: str | None) -> None:
        link, flags = self._gpu._link, _native.PUBLISH if log._content.is_published else 0
        _jobs.run(link.session(), _transfers.put_set(link, content, self.name, flags, version))
        self._seen = None, Snapshot()  # It would keep the old version in the daemon.

    def _compact(self) -> None:
        log, seen = self._latest()
        rows = seen.live_rows()
        scales = self._gpu.get(log["scales"])[rows] if "scales" in log else None
        norms = -seen.bias[rows].astype(score_type(self.dtype))
        vectors = Vectors(self._gpu.get(log["vectors"])[rows], scales, norms)
        content = change(self.metric, vectors, seen.ids[rows], largest_id=seen.largest_id)
        self._replace(log, content, log.version)

    def _reconstruct(self, log: Set, seen: Snapshot, wanted: Any) -> Any:
        found = np.flatnonzero(np.isin(seen.ids, wanted) & (seen.bias != -np.inf))
        row_of = dict(zip(seen.ids[found].tolist(), found.tolist(), strict=True))
        try:
            rows = np.array([row_of[key] for key in wanted.tolist()], np.int64)
        except KeyError as key:
            raise NotFoundError(f"the index {self.name} has no id {key}") from None
        vectors = self._gpu.take(log["vectors"], rows).astype(score_type(self.dtype))
        if "scales" in log:
            vectors *= self._gpu.take(log["scales"], rows)[:, None]
        return vectors

    def _candidates(self, log: Set, seen: Snapshot, allowed: Any) -> tuple[Any, int]:
        """The bias, which hides all rows that may not be found; and the number of the others."""
        if allowed is not None:
            bias = np.where(np.isin(seen.ids, allowed), seen.bias, -np.inf)
            return bias, int(np.count_nonzero(bias != -np.inf))
        if seen.live_count < seen.row_count:
            return seen.bias_column.resident(self._gpu, seen.row_count), seen.live_count
        return log.get("l2"), seen.live_count

    def _search(
        self, log: Set, seen: Snapshot, queries: Vectors, k: int, allowed: Any
    ) -> tuple[Any, Any]:
        """The best for "l2" has the largest 2 q·x - |x|², which is |q|² less its distance."""
        is_l2, scores = self.metric == "l2", score_type(self.dtype)
        worst = np.finfo(scores).max if is_l2 else np.finfo(scores).min
        shape = len(queries.values), k
        distances, ids = np.full(shape, worst, scores), np.full(shape, -1, np.int64)
        bias, count = self._candidates(log, seen, allowed)
        if count := min(k, count):
            values, rows = self._gpu.topk(
                queries.values,
                log["vectors"].T,
                count,
                alpha=2.0 if is_l2 else 1.0,
                bias=bias,
                scale_a=queries.scales,
                scale_b=log.get("scales"),
            )
            ids[:, :count] = seen.ids[rows]
            distances[:, :count] = (
                np.maximum(queries.norms[:, None] - values, 0) if is_l2 else values
            )
        return distances, ids
