"""Large results lie in regions that are used again, and behave as any other array."""

import ctypes
import os
import pickle
import signal

import numpy as np
import pytest
import torch
from daemons import Daemon, wait_until

import gemmd

SIDE = 512
RESULT_BYTES = SIDE * SIDE * 4
COLUMN = np.arange(SIDE, dtype=np.float32)[:, None]
ROW = np.arange(SIDE, dtype=np.float32)[None] % 7
EXPECTED = COLUMN * ROW


def address(array):
    return array.data_ptr() if torch.is_tensor(array) else array.ctypes.data


def is_shared(array):
    with open("/proc/self/maps") as maps:
        for line in maps:
            span, access = line.split()[:2]
            first, end = (int(part, 16) for part in span.split("-"))
            if first <= address(array) < end:
                return access.endswith("s")
    raise AssertionError("the array is not mapped")


def lent(gpu, kind=np.asarray):
    """The first results of a size are ordinary, while a region is being made."""
    results = []

    def attempt():
        results[:] = [gpu.matmul(kind(COLUMN), kind(ROW))]
        return is_shared(results[0])

    wait_until(attempt, 20)
    return results.pop()


def region_bytes(gpu):
    return sum(tenant["region_bytes"] for tenant in gpu.stats()["tenants"])


@pytest.fixture(params=[np.asarray, torch.from_numpy], ids=["numpy", "torch"])
def kind(request):
    return request.param


def test_memory_is_used_again_only_when_no_view_is_left(gpu, kind):
    result = lent(gpu, kind)
    first, view = address(result), result[3:].T
    del result
    other = lent(gpu, kind)
    assert address(other) != first
    other[...] = -1
    assert np.array_equal(view, EXPECTED[3:].T)
    del view
    assert address(gpu.matmul(kind(COLUMN), kind(ROW))) == first


def test_a_result_is_the_next_input_with_no_copy(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        result = lent(gpu)
        before = region_bytes(gpu)
        square = gpu.matmul(result, result, out=gpu.tensor((SIDE, SIDE)))
        assert region_bytes(gpu) == before  # Two copies would need a larger bounce region.
        assert np.allclose(gpu.get(square), EXPECTED @ EXPECTED, rtol=1e-4)


def test_an_array_is_ordinary(gpu):
    result = lent(gpu)
    assert type(result) is np.ndarray
    assert result.flags.c_contiguous
    result.flags.writeable = False
    result.flags.writeable = True
    assert np.array_equal(pickle.loads(pickle.dumps(result)), EXPECTED)


def test_a_tensor_is_ordinary(gpu):
    result = lent(gpu, torch.from_numpy)
    assert type(result) is torch.Tensor
    assert result._base is None
    assert result.untyped_storage().nbytes() == RESULT_BYTES
    assert np.array_equal(pickle.loads(pickle.dumps(result)), EXPECTED)
    assert np.array_equal(result.share_memory_(), EXPECTED)


def test_another_connection_reads_and_writes_it(gpu, own_daemon):
    result = lent(gpu)
    with gemmd.connect(own_daemon.endpoint) as other:
        other.matmul(COLUMN, ROW, c=result, out=result)
    assert np.array_equal(result, 2 * EXPECTED)


def test_it_outlasts_its_connection_and_keeps_no_session(own_daemon, kind):
    with gemmd.connect(own_daemon.endpoint) as watcher:
        with gemmd.connect(own_daemon.endpoint) as gpu:
            result = lent(gpu, kind)
        wait_until(lambda: region_bytes(watcher) == 0, 3)
    result += 1
    assert np.array_equal(result, EXPECTED + 1)


def test_it_outlasts_the_daemon(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        result = lent(gpu)
        own_daemon.kill()
        own_daemon.start()
        assert np.array_equal(gpu.matmul(result, np.ones(SIDE, np.float32)), EXPECTED.sum(1))
        assert np.array_equal(lent(gpu), result)


def fork_and_diverge(fork, result, in_parent):
    """The child looks once the parent has written, and then writes too."""
    reader, writer = os.pipe()
    if (child := fork()) == 0:
        os.read(reader, 1)
        is_intact = np.array_equal(result, EXPECTED)
        result[...] = -2
        os._exit(0 if is_intact else 1)
    try:
        in_parent()
        result[: SIDE // 2] = -1
    finally:
        os.write(writer, b"!")
        os.close(reader)
        os.close(writer)
    assert os.waitpid(child, 0)[1] == 0
    assert (result[: SIDE // 2] == -1).all()
    assert np.array_equal(result[SIDE // 2 :], EXPECTED[SIDE // 2 :])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fork", [os.fork, ctypes.PyDLL(None).fork], ids=["python", "c"])
def test_it_is_private_after_a_fork(gpu, fork):
    result = lent(gpu)
    fork_and_diverge(fork, result, lambda: lent(gpu).fill(-3))
    assert gpu.matmul(result, np.ones(SIDE, np.float32))[0] == -SIDE


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_is_private_after_a_fork_during_a_call(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        result = lent(gpu)
        own_daemon.process.send_signal(signal.SIGSTOP)
        future = gpu.matmul_async(result, np.ones(SIDE, np.float32))

        def finish():
            own_daemon.process.send_signal(signal.SIGCONT)
            assert np.array_equal(future.result(), EXPECTED.sum(1))

        fork_and_diverge(os.fork, result, finish)


def test_results_that_are_kept_take_a_bounded_number_of_regions(gpu):
    kept = [lent(gpu) for _ in range(32)]
    for _ in range(10):
        kept.append(gpu.matmul(COLUMN, ROW))
        gpu.ping()
    assert sum(map(is_shared, kept)) == 32
    assert all(np.array_equal(result, EXPECTED) for result in kept)


def test_regions_go_back_when_the_connection_is_idle(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu, gemmd.connect(own_daemon.endpoint) as watcher:
        result = lent(gpu)
        wait_until(lambda: region_bytes(watcher) == 0)
        assert np.array_equal(result, EXPECTED)


def test_a_programs_own_regions_get_the_whole_quota():
    config = "[defaults]\nmax_region_bytes = 4MiB\n"
    with Daemon(config) as daemon, gemmd.connect(daemon.endpoint) as gpu:
        kept = [lent(gpu), lent(gpu)]
        own = gpu.empty(4 << 20, np.uint8)
        assert is_shared(own)
        kept += [gpu.matmul(COLUMN, ROW) for _ in range(3)]
        assert all(np.array_equal(result, EXPECTED) for result in kept)
