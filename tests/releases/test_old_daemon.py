"""Today's programs ask the daemon of release 0.1 for all that has been added since."""

import contextlib

import ml_dtypes
import numpy as np
import pytest
from daemons import Daemon
from releases import NEW, OLD, output_of

import gemmd
from gemmd import _jobs, _native, _transfers

RANDOM = np.random.default_rng(1)
X, W = RANDOM.integers(-3, 4, (2, 128, 128)).astype("f4")
STACK = np.stack([W, X, -W])
X8, ONES = X.astype(ml_dtypes.float8_e4m3fn), np.ones((128, 1), "f4")
X16, CHOICES = X.astype("f2"), np.zeros((128, 1), "i4")
INT8 = gemmd.Quantized("int8", W.astype("i1"), ONES)
INT8_STACK = gemmd.Quantized("int8", STACK.astype("i1"), np.stack([ONES] * 3))


@pytest.fixture(scope="module")
def daemon():
    with Daemon(tcp=True, build=OLD.build) as running:
        yield running


@pytest.fixture(params=["rings", "ipc", "tcp"])
def gpu(request, daemon):
    endpoint = daemon.tcp_endpoint if request.param == "tcp" else daemon.endpoint
    with gemmd.connect(endpoint, timeout=60, shared_memory=request.param == "rings") as connection:
        yield connection


def experts(gpu, count):
    stored = gpu.put({str(index): W for index in range(count)}, "experts")
    return list(stored.values())


def batch(gpu, count):
    """As the C API takes it, since Python would send this daemon each product alone."""
    a, d = np.ascontiguousarray(STACK[:count]), np.zeros((count, 128, 128), "f4")
    a_view, d_view = (
        _native.VIEW.pack(3, 0, 128, 128, 128, 1, count, 128 * 128, each.ctypes.data, 0, 0)
        for each in (a, d)
    )
    views = a_view, a_view, _native.NO_VIEW, d_view, *[_native.NO_VIEW] * 4
    problem = _native.PROBLEM.pack(_native.PROBLEM.size, *views, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0)
    gpu._ask(_native.lib.gemmd_matmul, problem, 1, None)
    return d


LACKING = {
    "append": lambda gpu: gpu.append("kept", X),
    "append to no set": lambda gpu: gpu.append_async("absent", X).result(),
    "replace a version": lambda gpu: gpu.put(X, "kept", if_version="0" * 32),
    "mlp": lambda gpu: gpu.mlp(X, W, W, gate=W, activation="silu"),
    "moe": lambda gpu: gpu.moe(X, CHOICES, ONES, STACK, STACK),
    "moe of a long list": lambda gpu: gpu.moe(X, CHOICES, ONES, *[experts(gpu, 128)] * 2),
    "take": lambda gpu: gpu.take(gpu.open("kept"), np.arange(3)),
    "topk": lambda gpu: gpu.topk(X, gpu.open("kept").T, 3),
    "add to an index": lambda gpu: gemmd.Index(gpu, "index", 128).add(X),
    "quantised": lambda gpu: gpu.matmul(X16, INT8.T),
    "quantised and ragged": lambda gpu: gpu.ragged_matmul(X16, INT8_STACK.mT, [100, 20, 8]),
    "scale_block": lambda gpu: gpu.matmul(
        X8, X8.T, scale_a=ONES, scale_b=ONES[:1], scale_block=128, out_dtype="f4"
    ),
    "row_invariant": lambda gpu: gpu.matmul(X, W, row_invariant=True),
    "row_invariant and small": lambda gpu: gpu.matmul(X[:1], gpu.open("kept"), row_invariant=True),
    "quick_gelu": lambda gpu: gpu.matmul(X, W, activation="quick_gelu"),
    "a batch": lambda gpu: batch(gpu, 3),
    "a large set": lambda gpu: gpu.put({str(i): ONES[0] for i in range(16385)}, "kept"),
    "long names": lambda gpu: gpu.put({f"{i:255}": ONES[0] for i in range(9000)}, "kept"),
    "a set of a new type": lambda gpu: gpu.put(X.astype("c8"), "kept"),
    "a tensor of a new type": lambda gpu: gpu.tensor(4, ml_dtypes.float8_e8m0fnu),
}


@pytest.mark.parametrize("call", LACKING)
def test_what_it_lacks_is_unsupported_and_harms_nothing(gpu, call):
    gpu.put(W, "kept")
    anonymous = gpu.put(X)  # It would not outlast its session.
    for _ in range(3):  # A repeated request may take a shorter form.
        with pytest.raises(gemmd.UnsupportedError):
            LACKING[call](gpu)
    assert np.array_equal(gpu.matmul(anonymous, gpu.open("kept")), X @ W)


def test_a_batch_of_one_is_a_product(gpu):
    assert np.array_equal(batch(gpu, 1)[0], W @ W)


def test_python_multiplies_a_batch_all_the_same(gpu):
    assert np.array_equal(gpu.matmul(STACK, STACK.mT), STACK @ STACK.mT)
    assert np.array_equal(gpu.matmul(STACK[:1], gpu.put(STACK)[1:2]), STACK[:1] @ X)
    assert np.array_equal(gpu.matmul(STACK[:, None], STACK), STACK[:, None] @ STACK)


def test_results_of_any_size_come_back(gpu):
    for rows in (1, 300, 20000) * 2:
        x = RANDOM.integers(-3, 4, (rows, 128)).astype("f4")
        assert np.array_equal(gpu.matmul(x, W), x @ W)


def test_the_largest_set_is_listed_and_opened_by_name(gpu):
    gpu.put({f"t{i}": np.array([i]) for i in range(16384)}, "full")
    assert sorted(gpu.open("full")) == sorted(f"t{i}" for i in range(16384))
    assert gpu.get("full:t12345") == [12345]
    assert gpu.get(gpu.open("full")["t7"]) == [7]
    assert "other" not in gpu.open("full")


def test_a_set_is_put_from_a_file(gpu):
    STACK.tofile("raw")
    with _transfers.SourceFile("raw") as file:
        job = _transfers.put_files(gpu._link, "filed", [("x", "f4", X.shape, file, W.nbytes)])
        stored = _jobs.run(gpu._link.session(), job)
    assert np.array_equal(gpu.get(stored["x"]), X)


@pytest.mark.parametrize(
    "command",
    [
        "append kept x.npy",
        "topk x.npy x.npy -k 1 -o ids.npy",
        "matmul x.npy x.npy --activation quick_gelu -o y.npy",
        "load model x.npy",
        "unload model",
        "warm kept",
        "sessions",
        "sessions --json",
        "end 1",
    ],
)
def test_gemmctl_says_what_is_unsupported(daemon, command):
    np.save("x.npy", X)
    ended = NEW.run(daemon, "bin/gemmctl", *command.split())
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.endswith("(unsupported)\n")


def test_gemmctl_streams_a_file_and_lists_as_json(daemon):
    long = np.arange(5 << 20, dtype="i4")
    np.save("long.npy", long)
    NEW.gemmctl(daemon, "put", "long", "long.npy")
    assert '"size_bytes": 20971520' in NEW.gemmctl(daemon, "ls", "--json")
    OLD.gemmctl(daemon, "get", "long", "-o", "got.npy")
    assert np.array_equal(np.load("got.npy"), long)


def test_the_c_examples_run_or_are_refused(daemon):
    assert "F(64) = 10610209857723" in output_of(NEW.run(daemon, "examples/event_loop"))
    assert "batch 2: 1 1 3 3 3 3 4 4 4 4" in output_of(NEW.run(daemon, "examples/ragged"))
    refused = NEW.run(daemon, "examples/expert_layer")
    assert refused.returncode == 1
    assert "too old" in refused.stderr


def test_the_drop_in_offloads_its_new_routines(daemon, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(NEW.build / "lib/libgemmd_blas.so"))
    monkeypatch.setenv("GEMMD_BLAS_OFFLOAD", "always")
    program = """
x = np.arange(12.0).reshape(3, 4)
before = gpu.stats()["problems"]
assert np.array_equal(x.T @ x, np.einsum("ki,kj", x, x))
assert np.array_equal((x * 1j) @ (x.T + 1j), np.einsum("ik,jk", x * 1j, x + 1j))
print(gpu.stats()["problems"] - before)
"""
    assert NEW.python(daemon, program) == "5\n"


@pytest.mark.parametrize("shared_memory", [True, False])
def test_a_connection_goes_on_when_the_daemon_is_rolled_back(tmp_path, shared_memory):
    with (
        Daemon(f"[daemon]\nstate_dir = {tmp_path}/state\n") as daemon,
        gemmd.connect(daemon.endpoint, timeout=60, shared_memory=shared_memory) as gpu,
    ):
        listed = experts(gpu, 128)
        unlisted = gpu.open("experts")
        for _ in range(3):
            gpu.moe(X, CHOICES, ONES, listed, listed)
            gpu.matmul(X[:1], listed[5])
        daemon.kill()
        daemon.build = OLD.build
        daemon.start()
        with contextlib.suppress(gemmd.DisconnectedError):  # It may learn of the loss only now.
            gpu.ping()

        assert np.array_equal(gpu.matmul(X[:1], listed[5]), X[:1] @ W)
        assert np.array_equal(gpu.matmul(STACK, STACK), STACK @ STACK)
        assert np.array_equal(gpu.get(unlisted["77"]), W)
        with pytest.raises(gemmd.UnsupportedError):
            gpu.moe(X, CHOICES, ONES, listed, listed)
