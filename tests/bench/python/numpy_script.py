"""A NumPy program that knows nothing of gemmd. For each SIDE:TYPE argument it prints the seconds of
its first product and of the fastest of the later ones."""

import sys
import time

import numpy as np

random = np.random.default_rng(0)
for argument in sys.argv[1:]:
    side, dtype = argument.split(":")
    a, b = random.random((2, int(side), int(side)), dtype)
    times = []
    while len(times) < 2 or (len(times) < 6 and sum(times) < 0.7):
        start = time.perf_counter()
        product = a @ b
        times.append(time.perf_counter() - start)
    vector = random.random(int(side), dtype)
    np.testing.assert_allclose(product @ vector, a @ (b @ vector), 200 * np.finfo(dtype).eps)
    print(times[0], min(times[1:]))
