"""What a tiny product costs from Python beyond its cost from C. Fails if that is over 20 µs."""

import os
import statistics
import subprocess
import sys
import time

import numpy as np
import torch
from daemons import BUILD, Daemon

import gemmd

LIMIT_US = 20
ROUNDS, CALLS = 5, 2000


def median_us(call):
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def measure(gpu):
    """Each case's extra time in each round. C has its turn in every round."""
    a = np.arange(64, dtype=np.float32).reshape(8, 8)
    b, out, resident = a.copy(), np.empty_like(a), gpu.put(a)
    a_torch, b_torch = torch.from_numpy(a), torch.from_numpy(b)
    cases = {
        "NumPy": lambda: gpu.matmul(a, b),
        "NumPy, out=": lambda: gpu.matmul(a, b, out=out),
        "NumPy, resident B": lambda: gpu.matmul(a, resident),
        "PyTorch": lambda: gpu.matmul(a_torch, b_torch),
    }
    for call in cases.values():
        assert np.array_equal(call(), a @ b)
    c_us, extra_us = [], {name: [] for name in cases}
    for _ in range(ROUNDS):
        c_us.append(float(subprocess.check_output(BUILD / "bin/gemmd-bench-call")))
        for name, call in cases.items():
            extra_us[name].append(median_us(call) - c_us[-1])
    return c_us, extra_us


def main():
    # A caller that takes turns with the daemon on one processor runs all its code from cold caches.
    own, *others = os.sched_getaffinity(0)
    os.sched_setaffinity(0, others or [own])
    with Daemon() as daemon, gemmd.connect(daemon.endpoint) as gpu:
        os.sched_setaffinity(0, [own])
        os.environ["GEMMD_ENDPOINT"] = daemon.endpoint
        c_us, extra_us = measure(gpu)
        print(f"8x8x8 f32 on {gpu.ping().model}, medians in µs")
    print(f"{'C':20}{statistics.median(c_us):7.1f}")
    medians = {name: statistics.median(extras) for name, extras in extra_us.items()}
    for name, extra in medians.items():
        print(f"{name:20}{extra:+7.1f}{'  over the limit' if extra > LIMIT_US else ''}")
    return int(max(medians.values()) > LIMIT_US)


if __name__ == "__main__":
    sys.exit(main())
