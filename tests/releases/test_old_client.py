"""The programs of release 0.1 meet what today's have left in a daemon, and in its files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from daemons import Daemon
from releases import NEW, OLD, output_of

import gemmd

ROWS = np.arange(12, dtype="f4").reshape(4, 3)


@pytest.fixture
def daemon(tmp_path):
    with Daemon(f"[daemon]\nstate_dir = {tmp_path}/state\n") as running:
        yield running


@pytest.fixture
def gpu(daemon):
    with gemmd.connect(daemon.endpoint, timeout=60) as connection:
        yield connection


def restart(daemon, release):
    daemon.kill()
    daemon.build = release.build
    daemon.start()


def got(release, daemon, name):
    release.gemmctl(daemon, "get", name, "-o", "got.npy")
    return np.load("got.npy")


def test_the_c_examples_run(daemon):
    assert "batch 2: 1 1 3 3 3 3 4 4 4 4" in output_of(OLD.run(daemon, "examples/ragged"))
    output_of(OLD.run(daemon, "examples/shared_weight", "3"))


def test_an_appended_set_is_one_tensor(daemon, gpu):
    gpu.append("grown", ROWS[:1])
    gpu.append("grown", ROWS[1:])
    assert np.array_equal(got(OLD, daemon, "grown"), ROWS)
    product = OLD.python(daemon, 'print(gpu.matmul(np.ones(4, "f4"), gpu.open("grown")).tolist())')
    assert product == f"{ROWS.sum(0).tolist()}\n"


def test_a_set_that_was_loaded_live_opens(daemon):
    np.save("rows.npy", ROWS)
    NEW.gemmctl(daemon, "load", "rows", "rows.npy")
    assert np.array_equal(got(OLD, daemon, "system/rows"), ROWS)


def test_a_set_opens_up_to_the_old_limit_and_is_refused_beyond_it(daemon, gpu):
    gpu.put({f"{i:255}": np.array([i]) for i in range(16384)}, "full")
    gpu.put({str(i): np.array([i]) for i in range(16385)}, "large")
    program = """
full = gpu.open("full")
assert len(full) == 16384 and gpu.get(full[f"{9876:255}"]) == [9876]
for name in ("large", "large:5"):
    with pytest.raises(gemmd.UnsupportedError, match="16385 tensors"):
        gpu.open(name)
print([each.tensor_count for each in gpu.sets()])
"""
    assert OLD.python(daemon, program) == "[16384, 16385]\n"


def test_a_new_type_is_refused_and_its_neighbours_open(daemon, gpu):
    gpu.put({"new": ROWS.astype("c8"), "old": ROWS}, "mixed")
    assert np.array_equal(got(OLD, daemon, "mixed:old"), ROWS)
    for name in ("mixed:new", "mixed"):
        ended = OLD.run(daemon, "bin/gemmctl", "get", name, "-o", "got.safetensors")
        assert ended.stderr.endswith("(unsupported)\n")


def test_an_old_pickle_opens(daemon, gpu):
    program = """
import pickle
stored = gpu.put({"w": np.arange(3.0)}, "pickled")
with open("pickle", "wb") as file:
    pickle.dump((stored, stored["w"][1:]), file)
"""
    OLD.python(daemon, program)
    stored, view = pickle.loads(Path("pickle").read_bytes())
    assert (gpu.get(stored["w"]).tolist(), gpu.get(view).tolist()) == ([0, 1, 2], [1, 2])


@pytest.mark.parametrize(("first", "second"), [(OLD, NEW), (NEW, OLD)], ids=["upgrade", "rollback"])
@pytest.mark.parametrize("count", [5, 5 << 20], ids=["short", "streamed"])
def test_a_put_outlasts_a_change_of_release_with_its_version(daemon, first, second, count):
    restart(daemon, first)
    program = f'gpu.put({{"z": np.ones(3, "i1"), "a": np.arange({count})}}, "s", publish=True)'
    first.python(daemon, program)
    listing = first.python(daemon, "print(gpu.sets())")
    restart(daemon, second)
    assert second.python(daemon, "print(gpu.sets())") == listing
    assert np.array_equal(got(second, daemon, "s:a"), np.arange(count))
    second.python(daemon, program)
    assert second.python(daemon, "print(gpu.sets())") == listing


def test_a_rollback_leaves_an_appended_set_for_the_next_upgrade(daemon):
    np.save("rows.npy", ROWS)
    restart(daemon, OLD)
    OLD.gemmctl(daemon, "put", "grown", "rows.npy")
    restart(daemon, NEW)
    NEW.gemmctl(daemon, "append", "grown", "rows.npy")
    restart(daemon, OLD)
    assert OLD.gemmctl(daemon, "ls") == ""
    assert OLD.run(daemon, "bin/gemmctl", "put", "grown", "rows.npy").stderr.endswith("(storage)\n")
    restart(daemon, NEW)
    assert np.array_equal(got(NEW, daemon, "grown"), np.concatenate([ROWS, ROWS]))
