"""Spreads a blocked product over dask workers, each of which has a daemon of its own.

Start each worker with GEMMD_ENDPOINT naming the daemon on its host, then:

    python blocked_product.py SCHEDULER_ADDRESS
"""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from distributed import Client

import gemmd


def put(matrix: object, name: str) -> gemmd.Tensor:
    with gemmd.connect() as gpu:
        return gpu.put(matrix, name, if_absent=True)


def remove(name: str) -> None:
    with gemmd.connect() as gpu:
        gpu.remove(name)


def multiply(block: Any, b: gemmd.Tensor) -> Any:
    with gemmd.connect() as gpu:
        return gpu.matmul(block, b)


@contextmanager
def resident(client: Client, matrix: Any) -> Iterator[gemmd.Tensor]:
    """Stores the matrix in every worker's daemon.

    A pickled handle is a name and a hash of the content, so any one of them works on them all.
    """
    name = f"blocked-{uuid.uuid4().hex}"
    handles = client.run(put, matrix, name)
    try:
        yield next(iter(handles.values()))
    finally:
        client.run(remove, name)


def blocked_product(client: Client, a: Any, b: Any, block_rows: int) -> Any:
    """B crosses the network once for each worker, and each block of A once."""
    blocks = [a[row : row + block_rows] for row in range(0, len(a), block_rows)]
    with resident(client, b) as handle:
        products = [client.submit(multiply, block, handle) for block in client.scatter(blocks)]
        return np.concatenate(client.gather(products))


def main() -> None:
    random = np.random.default_rng(0)
    a = random.standard_normal((2048, 256), dtype=np.float32)
    b = random.standard_normal((256, 128), dtype=np.float32)
    with Client(sys.argv[1]) as client:
        product = blocked_product(client, a, b, block_rows=128)
    np.testing.assert_allclose(product, a @ b, atol=1e-3)
    print(f"the {product.shape} product matches NumPy's")


if __name__ == "__main__":
    main()
