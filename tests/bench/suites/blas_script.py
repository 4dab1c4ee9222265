"""Usage: blas_script.py JOB TYPE SIDE CALLS
A program that knows nothing of gemmd. After its imports it prints a line, and waits to read one.
It then prints the seconds of each call, and a checksum."""

import sys
import time
from collections.abc import Callable

import numpy as np


def find_job(name: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    if name in ("pca", "ridge", "cosine"):
        from sklearn.decomposition import PCA
        from sklearn.linear_model import Ridge
        from sklearn.metrics.pairwise import cosine_similarity
    return {
        "matmul": lambda x, y: x @ y,
        "gram": lambda x, _: x.T @ x,
        "cov": lambda x, _: np.cov(x),
        "pca": lambda x, _: (
            PCA(min(128, len(x)), svd_solver="randomized", random_state=0).fit(x).singular_values_
        ),
        "ridge": lambda x, y: Ridge(len(x)).fit(x, y[0]).coef_,
        "cosine": lambda x, _: cosine_similarity(x),
    }[name]


def main() -> None:
    job, dtype, side, calls = find_job(sys.argv[1]), np.dtype(sys.argv[2]), *map(int, sys.argv[3:])
    print("ready", flush=True)
    if not sys.stdin.readline():
        return
    reals = side * (2 if dtype.kind == "c" else 1)
    x, y = np.random.default_rng(0).random((2, side, reals), np.finfo(dtype).dtype).view(dtype)
    for _ in range(calls):
        start = time.perf_counter()
        result = job(x, y)
        print(time.perf_counter() - start)
    print(np.abs(result).sum(dtype=np.float64))


if __name__ == "__main__":
    main()
