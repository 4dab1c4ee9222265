"""Futures, threads, fork, and a daemon that goes away."""

import asyncio
import concurrent.futures
import subprocess
import sys

import numpy as np
import pytest
from checks import assert_equal, endless_product, integers, paused, run_in_process

import gemmd

X = integers(8, 8)


@pytest.mark.parametrize("shared_memory", [True, False])
def test_ping_and_a_large_product_on_each_transport(daemon, shared_memory):
    a, b = integers(1500, 700), integers(700, 3)
    with gemmd.connect(daemon.endpoint, shared_memory=shared_memory, device=0) as gpu:
        info = gpu.ping()
        assert (info.release, info.shared_memory) == (gemmd.__version__, shared_memory)
        assert_equal(gpu.matmul(a, b), a @ b)


def test_every_call_has_a_future(gpu):
    tensor = gpu.put_async(X, name="future").result()
    futures = [
        gpu.get_async(tensor),
        gpu.matmul_async(X, tensor),
        gpu.grouped_matmul_async([X], [tensor]),
        gpu.ragged_matmul_async(X, [tensor], [8]),
    ]
    assert not concurrent.futures.wait(futures, timeout=60).not_done
    got, dense, (grouped,), ragged = (future.result() for future in futures)
    assert_equal(got, X)
    assert_equal(np.stack([dense, grouped, ragged]), [X @ X] * 3)


def test_many_futures_keep_their_temporary_inputs(gpu):
    futures = [gpu.matmul_async(X * scale, X) for scale in range(1500)]
    for scale, future in enumerate(futures):
        assert_equal(future.result(60), scale * X @ X)


def test_a_future_can_be_awaited_and_outlives_its_connection_object(daemon):
    async def multiply():
        return await asyncio.wrap_future(gemmd.connect(daemon.endpoint).matmul_async(X, X))

    assert_equal(asyncio.run(multiply()), X @ X)


def test_a_future_carries_the_error(gpu):
    future = gpu.ragged_matmul_async(X, [X], gpu.put(np.array([9])))
    assert isinstance(future.exception(60), gemmd.InvalidError)


def test_cancel_and_close_end_pending_futures(gpu):
    arguments = {name: values[:200] for name, values in endless_product(gpu).items()}
    first = gpu.grouped_matmul_async(**arguments)
    assert first.cancel()
    second = gpu.grouped_matmul_async(**arguments)
    gpu.close()
    assert second.cancelled()
    assert not concurrent.futures.wait([first, second], timeout=0).not_done
    with pytest.raises(gemmd.InvalidError, match="closed"):
        gpu.matmul(X, X)


def test_threads_share_a_connection(gpu):
    def multiply(scale):
        a = X * scale
        assert_equal(gpu.matmul(a, X) if scale % 2 else gpu.matmul_async(a, X).result(60), a @ X)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(multiply, range(400)))) == 400


def test_both_sides_of_a_fork_carry_on(gpu):
    weight, anonymous, region = gpu.put(X, name="forked"), gpu.put(X), [gpu.empty(4)]
    gpu.matmul_async(X, weight).result(60)

    def child():
        assert_equal(gpu.matmul(X, weight), X @ X)
        assert_equal(gpu.matmul_async(X, weight).result(60), X @ X)
        with pytest.raises(gemmd.Error):
            gpu.get(anonymous)
        region.clear()
        gpu.close()

    run_in_process("fork", child)
    assert_equal(gpu.matmul_async(anonymous, weight).result(60), X @ X)
    assert_equal(gpu.matmul(X[:4], weight[0], out=region[0]), X[:4] @ X[0])


def test_a_future_that_was_pending_at_a_fork_is_the_parents(own_daemon):
    def child():
        with pytest.raises(gemmd.StaleError):
            future.result()

    with gemmd.connect(own_daemon.endpoint, timeout=600) as gpu:
        with paused(own_daemon):
            future = gpu.matmul_async(X, X)
            run_in_process("fork", child)
        assert_equal(future.result(60), X @ X)


def test_a_killed_daemon_fails_futures_and_the_next_call_reconnects(own_daemon):
    with gemmd.connect(own_daemon.endpoint, timeout=60) as gpu:
        anonymous = gpu.put(X)
        with paused(own_daemon):
            future = gpu.matmul_async(X, X)
            own_daemon.kill()
        assert isinstance(future.exception(60), gemmd.DisconnectedError)
        own_daemon.start()
        assert_equal(gpu.matmul_async(X, X).result(60), X @ X)
        with pytest.raises(gemmd.StaleError):
            gpu.get(anonymous)


def test_an_absent_daemon_is_named(tmp_path):
    with pytest.raises(gemmd.DisconnectedError, match="absent"):
        gemmd.connect(f"ipc://{tmp_path}/absent", timeout=0.2)


def test_a_program_that_closes_nothing_exits_cleanly(daemon):
    program = f"""
import gemmd
gpu = gemmd.connect("{daemon.endpoint}")
x, w = gpu.empty((256, 256)), gpu.tensor((256, 256))
futures = [gpu.matmul_async(x, w) for _ in range(50)]
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
