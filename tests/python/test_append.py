"""Sets that grow."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_equal, integers

import gemmd


def test_appended_rows_are_one_tensor_to_every_call(each_gpu, name):
    gpu, pieces = each_gpu, [integers(rows, 37) for rows in (5, 0, 1, 9000, 64)]
    versions = [gpu.append(name, piece) for piece in pieces]
    whole, x = np.concatenate(pieces), integers(3, 37)
    assert_equal(gpu.get(name), whole)
    assert_equal(gpu.get(versions[-1][4:9010:3, 1]), whole[4:9010:3, 1])
    for tensor, rows in zip(versions, (5, 5, 6, 9006, 9070), strict=True):
        assert_equal(gpu.matmul(x, tensor.T), x @ whole[:rows].T)


def test_a_dict_grows_its_tensors_together_and_leaves_the_rest(each_gpu, name):
    gpu, first = each_gpu, {"a": integers(2, 3, 4), "b": np.arange(5), "c": integers(1)}
    old = gpu.put(first, name, publish=True)
    new = gpu.append(name, {"b": np.arange(5, 7), "a": first["a"][::-1]})
    assert {key: tensor.shape[0] for key, tensor in new.items()} == {"a": 4, "b": 7, "c": 1}
    assert_equal(gpu.get(new["a"][2:]), first["a"][::-1])
    assert_equal(gpu.get(old["b"]), np.arange(5), np.int64)
    assert_equal(gpu.get(gpu.append(f"{name}:b", [7])), np.arange(8), np.int64)
    (info,) = (info for info in gpu.sets() if info.name == new.name)
    assert (info.published, info.size_bytes) == (True, 4 * 12 * 4 + 8 * 8 + 4)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({"a": integers(1, 5)}, ["4", "5"]),
        ({"a": integers(4)}, ["'a'"]),
        ({"a": integers(1, 4, dtype=np.float16)}, ["f16", "f32"]),
        ({"a": integers(1, 4), "absent": integers(1, 4)}, ["'absent'"]),
        ({"a": integers(1, 4), "number": integers()}, ["'number'"]),
        ({}, ["at least one"]),
    ],
)
def test_rows_that_do_not_fit_change_nothing(gpu, name, rows, words):
    before = gpu.put({"a": integers(2, 4), "number": integers()}, name)
    with pytest.raises((gemmd.InvalidError, gemmd.NotFoundError)) as refusal:
        gpu.append(name, rows)
    assert [word for word in words if word not in str(refusal.value)] == []
    assert gpu.open(name).version == before.version


def test_a_dict_does_not_go_with_a_tensors_name(gpu):
    with pytest.raises(gemmd.InvalidError, match="give 'set', not 'set:a'"):
        gpu.append("set:a", {"a": integers(1)})


def test_an_expected_version_lets_one_writer_through(each_gpu, name):
    gpu, rows = each_gpu, {"a": integers(1, 4)}
    with pytest.raises(gemmd.StaleError):
        gpu.append(name, rows, if_version="0" * 32)
    first = gpu.append(name, rows)
    futures = [gpu.append_async(name, rows, if_version=first.version) for _ in range(3)]
    assert [type(future.exception()) for future in futures] == [type(None), *[gemmd.StaleError] * 2]
    assert gpu.open(name)["a"].shape == (2, 4)


def test_a_put_may_expect_a_version_too(gpu, name):
    first, second = {"a": integers(1, 4)}, {"a": integers(2, 4)}
    with pytest.raises(gemmd.StaleError, match="no set"):
        gpu.put(first, name, if_version="0" * 32)
    version = gpu.put(first, name).version
    gpu.put_async(second, name, if_version=version).result()
    with pytest.raises(gemmd.StaleError, match="other content"):
        gpu.put(first["a"], name, if_version=version)
    with pytest.raises(gemmd.InvalidError, match="absent"):
        gpu.put(first, name, if_version=version, if_absent=True)
    with pytest.raises(gemmd.InvalidError, match="need a name"):
        gpu.put(first["a"], if_version=version)
    assert_equal(gpu.get(f"{name}:a"), second["a"])


@pytest.mark.parametrize("count", [2, 5_000_000], ids=["in memory", "through a file"])
def test_an_append_publishes_only_a_set_that_it_makes(durable_daemon, count):
    rows = np.arange(count, dtype=np.int32)
    with gemmd.connect(durable_daemon.endpoint, timeout=60) as gpu:
        gpu.append("open", rows, publish=True)
        gpu.append("open", rows)
        gpu.append_async("open", rows, publish=True).result()
        gpu.append("closed", rows)
        with pytest.raises(gemmd.InvalidError, match="not published"):
            gpu.append("closed", rows, publish=True)
        before = gpu.sets()
        durable_daemon.kill()
        durable_daemon.start()
    with gemmd.connect(durable_daemon.endpoint, timeout=60) as gpu:
        assert gpu.sets() == before
    sizes = [(info.published, info.size_bytes) for info in before]
    assert sizes == [(False, rows.nbytes), (True, 3 * rows.nbytes)]


def test_a_sessions_appends_take_effect_in_the_order_sent(each_gpu, name):
    pieces = [np.full(1 if i % 3 else 400_000, i, np.int32) for i in range(12)]
    for future in [each_gpu.append_async(name, piece) for piece in pieces]:
        future.result()
    assert_equal(each_gpu.get(name), np.concatenate(pieces), np.int32)


def test_writers_of_one_set_lose_nothing(daemon, gpu, name):
    def write(writer):
        with gemmd.connect(daemon.endpoint, timeout=60) as own:
            for turn in range(50):
                own.append(name, {"who": [writer], "turn": [turn]})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    who, turn = gpu.get(f"{name}:who"), gpu.get(f"{name}:turn")
    assert [turn[who == writer].tolist() for writer in range(4)] == [list(range(50))] * 4


def test_a_handle_to_an_appended_set_outlasts_a_restart(durable_daemon):
    with gemmd.connect(durable_daemon.endpoint, timeout=60) as gpu:
        rows = integers(30, 8)
        gpu.put(rows[:10], "grown")
        earlier, latest = gpu.append("grown", rows[10:20]), gpu.append("grown", rows[20:])
        durable_daemon.kill()
        durable_daemon.start()
        assert_equal(gpu.get(latest), rows)
        with pytest.raises(gemmd.StaleError):
            gpu.get(earlier)
