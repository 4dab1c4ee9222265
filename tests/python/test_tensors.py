import gc
import pickle

import ml_dtypes
import numpy as np
import pytest
from checks import assert_equal, integers, run_in_process
from daemons import wait_until

import gemmd
from gemmd._native import lib


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float64, np.uint16, np.bool_])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 1, 4)])
@pytest.mark.parametrize("name", [None, "round-trip"])
def test_what_is_put_comes_back(gpu, dtype, shape, name):
    array = integers(*shape, dtype=dtype).T
    tensor = gpu.put(array, name)
    assert (tensor.shape, tensor.dtype) == (array.shape, array.dtype)
    assert_equal(gpu.get(tensor), array, dtype)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[1],
        lambda x: x[-1, 2, 3],
        lambda x: x[..., ::-2],
        lambda x: x[:, None, 1:3, 4],
        lambda x: x[1:1],
        lambda x: x[1:].reshape(-1, 10),
    ],
)
def test_views_follow_numpy(gpu, view):
    array = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    assert_equal(gpu.get(view(gpu.put(array))), view(array))


def test_a_tensor_of_an_unknown_type_fails_alone(gpu, monkeypatch):
    gpu.put({"a": integers(2), "b": integers(3)}, "of-a-later-release")

    def refusing(function):
        def call(session, handle, which, tensor):
            if which in (0, b"a"):
                return lib.gemmd_set_put(session, b"a", None, 0, 1 << 63, None, None)  # Unsupported
            return function(session, handle, which, tensor)

        return call

    for name in ("gemmd_set_tensor", "gemmd_set_tensor_at"):
        monkeypatch.setattr(lib, name, refusing(getattr(lib, name)))
    opened = gpu.open("of-a-later-release")
    assert (len(opened), opened["b"].shape, "c" in opened) == (2, (3,), False)
    with pytest.raises(gemmd.UnsupportedError):
        opened["a"]
    with pytest.raises(gemmd.UnsupportedError):
        dict(opened)


def test_get_and_put_take_out(gpu):
    array, tensor = integers(3, 4), gpu.tensor((2, 3, 4))
    out = np.full((4, 3, 2), np.nan, np.float32).T
    gpu.put(array, out=tensor[1])
    assert gpu.get(tensor, out=out) is out
    assert_equal(out, [np.zeros((3, 4)), array])
    with pytest.raises(gemmd.InvalidError, match="float64"):
        gpu.get(tensor, out=np.empty((2, 3, 4)))


def test_a_chain_stays_in_the_daemon_and_needs_no_wait(gpu):
    x, w, hidden = integers(3, 4), integers(2, 4, 4), gpu.tensor((3, 4))
    weights = gpu.put(w)
    first = gpu.matmul_async(x, weights.mT[0], out=hidden)
    assert_equal(gpu.matmul(hidden, weights[1]), x @ w[0].T @ w[1])
    assert first.result() is hidden


def test_a_dict_is_a_set(gpu):
    arrays = {"w": integers(4, 4), "a:b": integers(4)}
    stored = gpu.put(arrays, name="model", publish=True)
    assert sorted(gpu.open("model")) == ["a:b", "w"]
    assert "other" not in stored
    assert_equal(gpu.get("model:a:b"), arrays["a:b"])
    assert_equal(gpu.get(stored["w"].name), arrays["w"])
    assert gemmd.SetInfo(stored.name, stored.version, 80, 2, True) in gpu.sets()
    gpu.remove("model")
    with pytest.raises(gemmd.NotFoundError, match="model") as raised:
        gpu.open("model")
    assert raised.value.code == "not_found"


def test_a_handle_keeps_its_version(gpu):
    old, new = integers(4, 4), integers(4, 4)
    handle = gpu.put(old, name="versions")
    assert_equal(gpu.get(gpu.put(new, name="versions", if_absent=True)), old)
    pickled = pickle.dumps(handle)
    gpu.put(new, name="versions")
    assert_equal(gpu.get("versions"), new)
    assert_equal(gpu.get(handle), old)
    handle.close()
    with pytest.raises(gemmd.StaleError):
        gpu.get(pickle.loads(pickled))


def multiply_elsewhere(endpoint, x, view, expected):
    with gemmd.connect(endpoint, timeout=60) as gpu:
        assert_equal(gpu.matmul(x, view), expected)


def test_a_view_of_a_set_survives_pickling(gpu, daemon):
    x, w = integers(2, 4), integers(5, 4)
    view = gpu.put({"w": w}, name="pickled")["w"][1:].T
    run_in_process("spawn", multiply_elsewhere, daemon.endpoint, x, view, x @ w[1:].T)


def test_an_anonymous_tensor_stays_with_its_connection(gpu, daemon):
    tensor = gpu.tensor(3)
    with pytest.raises(gemmd.InvalidError, match="anonymous"):
        pickle.dumps(tensor)
    with gemmd.connect(daemon.endpoint) as other, pytest.raises(gemmd.Error, match="anonymous"):
        other.get(tensor)


def test_a_name_is_not_cut_at_a_nul(gpu):
    with pytest.raises(gemmd.InvalidError, match="NUL"):
        gpu.put(integers(1), name="a\0b")


def test_the_last_reference_frees_a_tensor(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        view = gpu.tensor((256, 256))[1:]
        assert gpu.stats()["tensor_bytes"] >= 256 * 256 * 4
        del view
        wait_until(lambda: gpu.stats()["tensor_bytes"] == 0)


def test_regions_are_used_and_outlive_their_connection(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as watcher:
        with gemmd.connect(own_daemon.endpoint) as gpu:
            before = gpu.stats()["region_bytes"]
            x, y = gpu.empty((512, 512)), gpu.empty((512, 3))
            assert gpu.stats()["region_bytes"] >= before + x.nbytes
            x[...], w = integers(512, 512), gpu.put(integers(512, 3))
            gpu.matmul(x, w, out=y)
            expected = x @ gpu.get(w)
        wait_until(lambda: watcher.stats()["tensor_bytes"] == 0)
        assert_equal(y, expected)
        del x, y
        gc.collect()
        wait_until(lambda: watcher.stats()["sessions"] == 1)
