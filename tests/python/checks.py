"""Inputs whose products are exact, and ways to compare results and to run in other processes."""

import contextlib
import multiprocessing
import os
import re
import signal
from pathlib import Path

import numpy as np
from daemons import DEVICE

ROOT = Path(__file__).parents[2]

_random = np.random.default_rng(1)


def integers(*shape, dtype=np.float32):
    return np.asarray(_random.integers(-3, 4, shape)).astype(dtype)


def wide(array):
    return np.asarray(array).astype(np.float64)


def assert_equal(result, expected, dtype=np.float32):
    assert isinstance(result, np.ndarray)
    assert (result.dtype, result.shape) == (np.dtype(dtype), np.shape(expected))
    assert np.array_equal(wide(result), wide(np.asarray(expected).astype(dtype)))


def run_in_process(method, function, *arguments):
    process = multiprocessing.get_context(method).Process(target=function, args=arguments)
    process.start()
    process.join(300)
    process.kill()
    assert process.exitcode == 0


@contextlib.contextmanager
def paused(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def endless_product(gpu):
    """Arguments for grouped_matmul that would take minutes, with little to transfer."""
    side = 4096 if DEVICE == "cpu" else 16384
    square, out = gpu.tensor((side, side), np.float64), gpu.tensor((side, side), np.float64)
    return {"a": [square] * 5000, "b": [square] * 5000, "out": [out] * 5000}


def code_blocks(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    return blocks
