"""An index is a set that only grows: a log of changes, which each reader replays for itself.

    vectors   (n, d)  every row that was added, and `scales` (n,) with a type of one byte
    ip or l2  (n,)    each row's bias under that metric: 0, or minus its squared length
    ids       (n,)    each row's id, or -1 for the one after the largest so far
    removed   (r,)    ids, each of which hides the rows that had it until then
    changes   (c, 4)  for each append: a random stamp, its rows, its removed ids, its largest id

No change depends on what the set held before it, so writers never conflict. A reader that finds its
last stamp in its place need fetch only what follows.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._tensors import Set, Tensor
from .vectors import LARGEST_ID, Vectors

if TYPE_CHECKING:
    from .._connection import Connection

NEXT_ID = -1
NO_IDS = np.empty(0, np.int64)


def change(
    metric: str, vectors: Vectors, ids: Any, removed: Any = NO_IDS, largest_id: int = -1
) -> dict[str, Any]:
    """It names every tensor, so that the daemon refuses it for any other kind of index."""
    entry = secrets.randbits(63), len(ids), len(removed), ids.max(initial=largest_id)
    return {
        "vectors": vectors.values,
        metric: -vectors.norms if metric == "l2" else np.zeros_like(vectors.norms),
        "ids": ids,
        "removed": removed,
        "changes": np.array([entry], np.int64),
    } | ({} if vectors.scales is None else {"scales": vectors.scales})


class Column:
    """A value for each row, with room for more.

    Snapshots share one for as long as rows are only added. Threads that add the same rows write
    the same values, so it needs no lock.
    """

    def __init__(self, values: Any) -> None:
        self.values = values
        self._copy: tuple[Tensor, int] | None = None  # In the daemon, and how much it has.

    def extended(self, count: int, more: Any) -> Column:
        """With `more` after its first `count`."""
        end = count + len(more)
        column = self
        if end > len(self.values):
            column = Column(np.empty(end + end // 2, more.dtype))
            column.values[:count] = self.values[:count]
        column.values[count:end] = more
        return column

    def resident(self, gpu: Connection, count: int) -> Tensor:
        tensor, filled = self._copy or (gpu.tensor(len(self.values), self.values.dtype), 0)
        if filled < count:
            gpu.put(self.values[filled:count], out=tensor[filled:count])
            self._copy = tensor, count
        return tensor[:count]


@dataclass(frozen=True)
class Snapshot:
    """What some changes of a set come to. Its default is that of none."""

    change_count: int = 0
    stamp: int = 0
    row_count: int = 0
    removed_count: int = 0
    live_count: int = 0
    largest_id: int = -1
    id_column: Column = field(default_factory=lambda: Column(NO_IDS))
    bias_column: Column = field(default_factory=lambda: Column(np.empty(0)))

    @property
    def ids(self) -> Any:
        return self.id_column.values[: self.row_count]

    @property
    def bias(self) -> Any:
        """-inf where a row has been removed."""
        return self.bias_column.values[: self.row_count]

    def live_rows(self) -> Any:
        return np.flatnonzero(self.bias != -np.inf)

    def advanced(self, gpu: Connection, log: Set, metric: str, change_count: int) -> Snapshot:
        """That of the log's first `change_count` changes."""
        changes = gpu.get(log["changes"][max(self.change_count - 1, 0) : change_count])
        if self.change_count:
            if len(changes) == 0 or changes[0, 0] != self.stamp:  # The set has been replaced.
                return Snapshot().advanced(gpu, log, metric, change_count)
            changes = changes[1:]
        if len(changes) == 0:
            return self
        _, added, removed, _ = changes.T
        rows = slice(self.row_count, self.row_count + int(added.sum()))
        grown = self._added(changes, gpu.get(log["ids"][rows]), gpu.get(log[metric][rows]))
        if not removed.any():
            return grown
        ids = gpu.get(log["removed"][self.removed_count : self.removed_count + int(removed.sum())])
        return grown._removed(ids, np.repeat(self.row_count + np.cumsum(added), removed))

    def _added(self, changes: Any, ids: Any, bias: Any) -> Snapshot:
        largest, first = self.largest_id, 0
        for _, count, _, largest_given in changes.tolist():
            if count and ids[first] == NEXT_ID:
                ids[first : first + count] = (largest + np.arange(1, count + 1)) & LARGEST_ID
                largest = int(ids[first + count - 1])
            largest, first = max(largest, largest_given), first + count
        return replace(
            self,
            change_count=self.change_count + len(changes),
            stamp=int(changes[-1, 0]),
            row_count=self.row_count + len(ids),
            live_count=self.live_count + len(ids),
            largest_id=largest,
            id_column=self.id_column.extended(self.row_count, ids),
            bias_column=self.bias_column.extended(self.row_count, bias),
        )

    def _removed(self, ids: Any, horizons: Any) -> Snapshot:
        """Each id hides its rows below its horizon. The last of a repeated id reaches furthest."""
        distinct, last = np.unique(ids[::-1], return_index=True)
        rows = np.flatnonzero(np.isin(self.ids, distinct))
        reach = horizons[::-1][last][np.searchsorted(distinct, self.ids[rows])]
        rows = rows[(rows < reach) & (self.bias[rows] != -np.inf)]
        bias = self.bias_column.values.copy()
        bias[rows] = -np.inf
        return replace(
            self,
            removed_count=self.removed_count + len(ids),
            live_count=self.live_count - len(rows),
            bias_column=Column(bias),
        )
