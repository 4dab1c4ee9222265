import io
import json
import resource
from pathlib import Path

import numpy as np
import pytest
from programs import BIN, Daemon, assert_same, integers, run, save_safetensors

MODEL = {
    "embed.weight": integers(300, 1000),
    "fc.weight": integers(4, 3, dtype="f2"),
    "position_ids": np.arange(5, dtype="i8"),
    "mask": np.array([True, False, True]),
    "scale": np.array(0.5),
    "nothing": integers(0, 4),
}


def save_sharded(folder):
    Path(folder).mkdir()
    homes = {name: f"model-0000{i % 2 + 1}-of-00002.safetensors" for i, name in enumerate(MODEL)}
    for shard in set(homes.values()):
        save_safetensors(f"{folder}/{shard}", {n: MODEL[n] for n in MODEL if homes[n] == shard})
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def assert_round_trip(daemon, array, version=None):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    daemon.run("put", "array", "in.npy")
    daemon.run("get", "array", "-o", "out.npy")
    assert_same(np.load("out.npy"), array.astype(array.dtype.newbyteorder("=")))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (70, 3), (2, 3, 4), (2, 3, 4, 5, 2)])
def test_npy_versions_orders_and_ranks(daemon, version, order, shape):
    array = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    assert_round_trip(daemon, array.copy(order), version)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "code", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "c8"]
)
def test_npy_types_and_byte_orders(daemon, order, code):
    assert_round_trip(daemon, np.arange(6).reshape(2, 3).astype(order + code).T)


def test_bf16_saved_as_raw_bytes_needs_its_type(daemon):
    np.save("raw", np.array([0x3FC0, 0xC000], "u2").view("V2"))
    assert "--dtype bf16" in daemon.fail("put", "raw", "raw.npy")
    daemon.run("put", "raw", "raw.npy", "--dtype", "bf16")
    assert daemon.run("get", "raw", "-o", "-") == "1.5\n-2\n"


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda file: np.save(file, [1j]), "<c16"),
        (lambda file: np.save(file, np.array([None])), "|O"),
        (lambda file: np.save(file, np.zeros(2, [("x", "f4")])), "named fields"),
        (lambda file: [np.save(file, [1.0]), np.save(file, [2.0])], "more than one array"),
    ],
)
def test_other_things_that_numpy_saves_are_refused(daemon, save, message):
    file = io.BytesIO()
    save(file)
    Path("a.npy").write_bytes(file.getvalue())
    assert message in daemon.fail("put", "refused", "a.npy")


@pytest.mark.parametrize("path", ["m", "m/model.safetensors.index.json"])
def test_put_and_load_take_a_sharded_checkpoint(daemon, path):
    save_sharded("m")
    daemon.run("put", "sharded", path)
    assert_same(daemon.get("sharded"), MODEL)
    assert_same(daemon.get("sharded:fc.weight"), {"fc.weight": MODEL["fc.weight"]})
    with Daemon("--load", f"model={path}") as loaded:
        assert_same(loaded.get("system/model"), MODEL)
        assert "denied" in loaded.fail("rm", "system/model")


def test_a_missing_shard_fails_the_put_and_the_start(daemon):
    save_sharded("m")
    Path("m/model-00002-of-00002.safetensors").unlink()
    assert "00002-of-00002.safetensors: no such file" in daemon.fail("put", "partial", "m")
    assert "partial" not in daemon.run("ls")
    done = run(
        [BIN / "gemmd", "--config=/dev/null", "--device=cpu", "--listen=ipc://sock", "--load=m=m"]
    )
    assert done.returncode == 1
    assert "00002-of-00002.safetensors: no such file" in done.stderr


def test_dtype_leaves_a_checkpoints_integers_alone(daemon):
    save_safetensors("m.safetensors", MODEL)
    daemon.run("put", "wide", "m.safetensors", "--dtype", "f64")
    expected = {n: a.astype("f8") if a.dtype.kind == "f" else a for n, a in MODEL.items()}
    assert_same(daemon.get("wide"), expected)


def test_a_set_is_listed_kept_replaced_and_removed(daemon):
    def row():
        return next(line.split() for line in daemon.run("ls").splitlines() if "/life" in line)

    daemon.run("put", "life", "-", "--if-absent", input="1 2\n")
    daemon.run("put", "life", "-", "--if-absent", input="3 4\n")
    assert daemon.run("get", "life", "-o", "-") == "1 2\n"
    assert row()[:4] == ["1", "16", "B", "private"]
    daemon.run("put", "life", "-", "--publish", input="5 6 7\n")
    assert row()[:4] == ["1", "24", "B", "published"]
    assert daemon.run("ls", "life").splitlines()[1].split() == ["f64", "1x3", "24", "B"]
    daemon.run("rm", "life")
    assert "not_found" in daemon.fail("rm", "life")
    assert "not_found" in daemon.fail("get", "life", "-o", "out.npy")


def test_an_output_that_cannot_be_written_leaves_nothing(daemon):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    save_safetensors("m.safetensors", MODEL)
    daemon.run("put", "big", "m.safetensors")
    assert "holds one tensor" in daemon.fail("get", "big", "-o", "out.npy")
    assert "end the name in" in daemon.fail("get", "big", "-o", "out.npz")
    assert "No such file" in daemon.fail("get", "big", "-o", "gone/out.safetensors")
    assert "No space" in daemon.fail("get", "big", "-o", "/dev/full")
    assert "too large" in daemon.fail("get", "big", "-o", "m.safetensors", preexec_fn=limit_files)


def test_a_replaced_output_keeps_its_link_and_mode(daemon):
    Path("real.txt").touch(0o600)
    Path("link.txt").symlink_to("real.txt")
    daemon.run("matmul", "2,3", "4,5", "-o", "link.txt")
    assert Path("real.txt").read_text() == "23\n"
    assert Path("real.txt").stat().st_mode & 0o777 == 0o600
