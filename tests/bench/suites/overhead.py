"""What a blocking 8×8×8 f32 product costs from C, and what Python adds to that."""

import os
import statistics
import subprocess
from collections.abc import Callable

import numpy as np
import torch

import gemmd

from .harness.sides import WrongError
from .harness.study import Figures, Site, Study, seconds

CALLS = 2000


def median_us(call: Callable[[], object], count: int) -> float:
    return 1e6 * statistics.median(seconds(call) for _ in range(count))


def time_calls(site: Site, gpu: gemmd.Connection, endpoint: str) -> Figures:
    a = np.arange(64, dtype=np.float32).reshape(8, 8)
    b, out, resident = a.copy(), np.empty_like(a), gpu.put(a)
    a_torch, b_torch = torch.from_numpy(a), torch.from_numpy(b)
    calls = {
        "with NumPy arrays": lambda: gpu.matmul(a, b),
        "with `out=`": lambda: gpu.matmul(a, b, out=out),
        "with a resident B": lambda: gpu.matmul(a, resident),
        "with PyTorch tensors": lambda: gpu.matmul(a_torch, b_torch),
    }
    program, variables = site.options.programs / "gemmd-bench-call", {"GEMMD_ENDPOINT": endpoint}
    c_us = float(subprocess.check_output(program, env=os.environ | variables))
    yield "From C, µs", c_us
    for name, call in calls.items():
        if not np.array_equal(call(), a @ b):
            raise WrongError(f"the product {name} is wrong")
        count = max(CALLS // site.options.scale, 1)
        yield f"What Python adds {name}, µs", median_us(call, count) - c_us


def measure(site: Site) -> Figures:
    """A caller that takes turns with the daemon on one processor runs from cold caches."""
    own, *others = processors = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, others or [own])
        with site.daemon() as (daemon, gpu):
            os.sched_setaffinity(0, [own])
            yield from time_calls(site, gpu, daemon.local)
    finally:
        os.sched_setaffinity(0, processors)


STUDIES = [Study("8x8x8", measure, 5)]
