"""Unchanged NumPy and SciPy programs."""

import os
import re
import subprocess
import sys

import preload
import pytest
from checks import code_blocks
from daemons import BUILD, DEVICE, Daemon

# The reference is in integers, which no BLAS computes.
PRELUDE = """
import os, sys, time
import numpy as np

random = np.random.default_rng(1)

def check(side=40, dtype=np.float64):
    a, b = random.integers(-3, 4, (side, side + 1)), random.integers(-3, 4, (side + 2, side + 1))
    assert np.array_equal(a.astype(dtype) @ b.astype(dtype).T, a @ b.T)
"""

ACCUMULATE = """
from scipy.linalg import blas

def accumulate(gemm=blas.dgemm, dtype=np.float64):
    a, b, c = random.integers(-3, 4, (3, 40, 40))
    result = np.asfortranarray(c, dtype)
    gemm(2, a.astype(dtype), b.astype(dtype), 3, result, trans_b=1, overwrite_c=1)
    assert np.array_equal(result, 2 * a @ b.T + 3 * c)
"""


def run(program, endpoint, python=sys.executable, **settings):
    environment = preload.environment(endpoint, **settings)
    return preload.run([python, "-c", PRELUDE + program], environment)


@pytest.mark.parametrize("python", ["/usr/bin/python3", sys.executable], ids=["system", "pypi"])
@pytest.mark.parametrize(("mode", "offloaded"), [("always", 2), ("auto", 0), ("never", 0)])
def test_numpy_goes_where_the_mode_says(daemon, python, mode, offloaded):
    before = preload.problems(daemon)
    outcome = run("check(); check(dtype=np.float32)", daemon.endpoint, python, mode=mode)
    assert (outcome.reports, outcome.warnings) == ([(offloaded, 2, 0)], [])
    assert preload.problems(daemon) - before == offloaded


def test_scipy_adds_to_c(daemon):
    outcome = run(ACCUMULATE + "accumulate(); accumulate(blas.sgemm, np.float32)", daemon.endpoint)
    assert outcome.reports == [(2, 2, 0)]


def test_single_precision_keeps_all_its_bits(daemon):
    program = """
a = random.random((256, 256), np.float32)
assert np.array_equal(a @ np.eye(256, dtype=np.float32), a)
"""
    assert run(program, daemon.endpoint).reports == [(1, 1, 0)]


@pytest.mark.skipif(DEVICE != "cpu", reason="the daemon has a GPU")
def test_auto_leaves_a_daemon_without_a_gpu_alone(daemon):
    program = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    program += "assert (np.ones((1500, 1500)) @ np.ones((1500, 1500)) == 1500).all()"
    assert run(program, daemon.endpoint, mode="auto").reports == [(0, 1, 0)]


def test_an_absent_daemon_gets_one_warning(tmp_path):
    outcome = run("check(); check()", f"ipc://{tmp_path}/absent", GEMMD_TIMEOUT="0.2")
    (warning,) = outcome.warnings
    assert f"{tmp_path}/absent" in warning
    assert outcome.reports == [(0, 2, 2)]


def test_a_misspelt_mode_is_named_and_nothing_else_is_printed(daemon):
    outcome = run("check(); check()", daemon.endpoint, mode="allways", GEMMD_BLAS_VERBOSE="0")
    (warning,) = outcome.warnings
    assert "allways" in warning
    assert outcome.reports == []


def test_c_is_intact_when_the_daemon_dies_in_a_call(own_daemon):
    program = f"""
import signal, threading
accumulate()
os.kill({own_daemon.process.pid}, signal.SIGSTOP)
threading.Timer(0.2, os.kill, ({own_daemon.process.pid}, signal.SIGKILL)).start()
accumulate()
accumulate()
"""
    outcome = run(ACCUMULATE + program, own_daemon.endpoint, GEMMD_TIMEOUT="5")
    assert (outcome.reports, len(outcome.warnings)) == ([(1, 3, 2)], 1)


def test_a_refused_product_runs_locally_and_the_next_is_offloaded():
    with Daemon("[defaults]\nmax_flight_bytes = 1MiB\nmax_device_bytes = 1MiB\n") as small:
        program = "assert (np.ones((900, 800)) @ np.ones((800, 700)) == 800).all(); check()"
        assert run(program, small.endpoint).reports == [(1, 2, 1)]


def test_shared_memory_grows_with_the_products_up_to_its_limit(daemon):
    program = """
def shared_mib():
    spans = [line.split()[0].split("-") for line in open("/proc/self/maps") if "memfd:" in line]
    return sum(int(end, 16) - int(first, 16) for first, end in spans) / 2**20

check()
rest = shared_mib() - 1
for m, k, mib in (4, 30_000, 2), (700, 4, 4), (4, 150_000, 16), (2000, 4, 16), (4, 4, 16):
    a, b = random.integers(-3, 4, (2, m, k))
    assert np.array_equal(a.astype(float) @ b.astype(float).T, a @ b.T)
    assert shared_mib() - rest == mib
"""
    assert run(program, daemon.endpoint).reports == [(6, 6, 0)]


def test_threads(daemon):
    program = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(8) as pool:
    list(pool.map(check, range(2, 102)))
"""
    assert run(program, daemon.endpoint).reports == [(100, 100, 0)]


@pytest.mark.skipif(
    "GEMMD_TEST_ASAN" in os.environ,
    reason="AddressSanitizer's allocator stays locked in the child if another thread was inside it",
)
def test_fork_while_another_thread_multiplies(daemon):
    program = """
import threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
done = threading.Event()

def keep_multiplying(a=np.eye(30), b=np.ones((30, 30))):
    while not done.is_set():
        assert (a @ b == 1).all()

check()
thread = threading.Thread(target=keep_multiplying, daemon=True)
thread.start()
for _ in range(5):
    child = os.fork()
    check()
    if child == 0:
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
done.set()
thread.join()
"""
    outcome = run(program, daemon.endpoint)
    *children, (offloaded, calls, _) = outcome.reports
    assert (children, outcome.warnings) == ([(1, 1, 0)] * 5, [])
    assert offloaded == calls


def test_the_manuals_example_runs(daemon):
    environment = preload.environment(daemon.endpoint)
    library = environment.pop("LD_PRELOAD")
    example = code_blocks("docs/blas.md", "sh")[0].replace("libgemmd_blas.so", f"'{library}'")
    outcome = preload.run(["sh", "-c", re.sub("python3", sys.executable, example)], environment)
    assert outcome.reports == [(1, 1, 0)]


def test_an_installed_tree_offloads_and_needs_its_courier_only_for_that(daemon, tmp_path):
    install = ["cmake", "--install", BUILD, "--component", "client", "--prefix", tmp_path]
    subprocess.run(install, check=True, capture_output=True)
    (library,) = tmp_path.rglob("libgemmd_blas.so")
    environment = preload.environment(daemon.endpoint, library=library)
    command = [sys.executable, "-c", PRELUDE + "check()"]
    assert preload.run(command, environment).reports == [(1, 1, 0)]

    (library.parent / "gemmd/blas_courier.so").unlink()
    outcome = preload.run(command, environment)
    (warning,) = outcome.warnings
    assert "blas_courier.so" in warning
    assert outcome.reports == [(0, 1, 1)]
