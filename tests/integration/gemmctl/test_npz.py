import io
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from programs import TIMEOUT_S, Daemon, assert_same, integers

ARRAYS = {
    "w": integers(3, 4),
    "layers/0.größe:1": integers(70, 3, 2, dtype="f8").T,
    "ids": np.arange(5),
    "zeros": np.zeros((1000, 1000), "f2"),
    "scalar": np.array(0.5),
    "nothing": integers(0, 4),
}


def npy_bytes(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_is_a_checkpoint(daemon: Daemon, save) -> None:
    save("m.npz", **ARRAYS)
    daemon.run("put", "archive", "m.npz")
    assert_same(daemon.get("archive"), ARRAYS)
    for name, array in ARRAYS.items():
        daemon.run("put", "member", f"m.npz:{name}")
        assert_same(daemon.get("member"), {name: array})
    with Daemon("--load=m=m.npz") as loaded:
        assert_same(loaded.get("system/m"), ARRAYS)


def test_members_are_operands_whatever_the_others_hold(daemon: Daemon) -> None:
    a, b = integers(2, 3), integers(3, 4)
    np.savez("m.npz", a, b.astype(">f4"), note="text")
    daemon.run("matmul", "m.npz:arr_0", "m.npz:arr_1", "-o", "d.npy")
    assert_same(np.load("d.npy"), a @ b)
    assert "note.npy: gemmd has no type for NumPy's '<U4'" in daemon.fail("put", "m", "m.npz")
    assert "no tensor 'arr'" in daemon.fail("put", "m", "m.npz:arr")


def test_an_archive_may_come_through_a_pipe(daemon: Daemon) -> None:
    np.savez_compressed("m.npz", **ARRAYS)
    content = Path("m.npz").read_bytes()
    subprocess.run(
        daemon.command("put", "piped", "-"), input=content, timeout=TIMEOUT_S, check=True
    )
    assert_same(daemon.get("piped"), ARRAYS)


def test_a_damaged_archive_is_refused(daemon: Daemon) -> None:
    np.savez("m.npz", w=np.frombuffer(b"intact", "u1"))
    content = Path("m.npz").read_bytes()
    Path("m.npz").write_bytes(content.replace(b"intact", b"broken"))
    assert "w.npy: cannot unpack it: CRC error" in daemon.fail("put", "m", "m.npz")
    Path("m.npz").write_bytes(content[:-30])
    assert "cut short" in daemon.fail("put", "m", "m.npz")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "no tensors"),
        ({"model/data.pkl": b"\x80\x02 and a pickle"}, "PyTorch's .pt"),
        ({"w.npy": npy_bytes(np.ones(4))[:-1]}, "w.npy: the file is cut short"),
        ({"w.npy": npy_bytes(np.ones(4)), "w": npy_bytes(np.ones(4))}, "two tensors are named"),
    ],
)
def test_another_archive_is_refused(daemon: Daemon, members: dict, message: str) -> None:
    with zipfile.ZipFile("m.npz", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert message in daemon.fail("put", "m", "m.npz")
