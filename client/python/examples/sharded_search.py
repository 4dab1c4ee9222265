"""Searches a corpus that is sharded over dask workers, each of which has a daemon of its own.

Start one worker on each host, with GEMMD_ENDPOINT naming the daemon there, then:

    python sharded_search.py SCHEDULER_ADDRESS
"""

import functools
import sys
import uuid
from typing import Any

import numpy as np
from distributed import Client

import gemmd


def add_shard(name: str, vectors: Any, ids: Any) -> None:
    with gemmd.connect() as gpu:
        gemmd.Index(gpu, name, vectors.shape[1], metric="ip").add_with_ids(vectors, ids)


def search_shard(name: str, queries: Any, k: int) -> tuple[Any, Any]:
    """A service would keep the index open, which fetches the shard's ids only once."""
    with gemmd.connect() as gpu:
        return gemmd.Index(gpu, name).search(queries, k)


def remove_shard(name: str) -> None:
    with gemmd.connect() as gpu:
        gpu.remove(name)


def add(client: Client, name: str, vectors: Any, ids: Any) -> None:
    """Each vector goes to one worker, and keeps its id there."""
    workers = sorted(client.nthreads())
    for shard, worker in enumerate(workers):
        own = ids % len(workers) == shard
        client.run(add_shard, name, vectors[own], ids[own], workers=[worker])


def search(client: Client, name: str, queries: Any, k: int) -> tuple[Any, Any]:
    """The best k of all are among the best k of each shard, so only those cross the network."""
    found = client.run(search_shard, name, queries, k).values()
    scores, ids = (np.hstack(parts) for parts in zip(*found, strict=True))
    best = functools.partial(np.take_along_axis, indices=np.lexsort((ids, -scores))[:, :k], axis=1)
    return best(scores), best(ids)


def main() -> None:
    random = np.random.default_rng(0)
    corpus = random.integers(-99, 100, (5000, 64)).astype(np.float32)
    queries = random.integers(-99, 100, (8, 64)).astype(np.float32)
    name = f"sharded-{uuid.uuid4().hex}"
    with Client(sys.argv[1]) as client:
        add(client, name, corpus, np.arange(len(corpus)))
        try:
            _, ids = search(client, name, queries, 10)
        finally:
            client.run(remove_shard, name)
    np.testing.assert_array_equal(ids, np.argsort(-(queries @ corpus.T), kind="stable")[:, :10])
    print(f"the best 10 of {len(corpus)} for each query match NumPy's")


if __name__ == "__main__":
    main()
