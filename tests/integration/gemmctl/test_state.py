"""The state directory, as an operator meets it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from programs import Daemon, assert_same, integers, load_safetensors, run

SMALL, LARGE = integers(8, 8), integers(600, 600)


def put(daemon, name, array):
    np.save("array", array)
    daemon.run("put", name, "array.npy")


def assert_large_put_keeps_the_old_value(daemon, message):
    put(daemon, "w", SMALL)
    np.save("large", LARGE)
    assert message in daemon.fail("put", "w", "large.npy")
    assert_same(daemon.get("w"), {"": SMALL})
    put(daemon, "after", SMALL)


def test_the_first_format_still_opens():
    """state-1 is what release 0.1.0 wrote. It is never made again."""
    shutil.copytree(Path(__file__).parent / "state-1", "state")
    with Daemon("--state-dir", "state") as daemon:
        rows = [line.split() for line in daemon.run("ls").splitlines()[1:]]
        assert [(row[-1], row[3]) for row in rows] == [
            ("alice/..", "private"),
            ("alice/größe", "private"),
            ("bob/model", "published"),
        ]
        assert daemon.run("get", "alice/..:__metadata__", "-o", "-") == "7\n"
        assert_same(daemon.get("alice/größe"), {"": np.array([[1.5, -2], [3, 4]])})
        model = {"w": np.array([[0x3F80, 0x4000, 0x4040]], "u2"), "ids": np.array([5, 6], "i8")}
        assert_same(daemon.get("bob/model"), model)


def test_the_second_format_still_opens():
    """state-2 is what release 0.2.0 writes: sets with two appends, one and none. It is never made
    again, and its versions are those that every daemon must give the same history."""
    shutil.copytree(Path(__file__).parent / "state-2", "state")
    index = {
        "flags": np.array([1, 0, 1], "i1"),
        "ids": np.array([5, 6, 7], "i8"),
        "w": np.array([[1.5, -2], [3, 4], [5, 6], [7, 8]], "f4"),
    }
    for _ in ("with no digests", "with them"):
        with Daemon("--state-dir", "state") as daemon:
            rows = [line.split()[-3:] for line in daemon.run("ls").splitlines()[1:]]
            assert rows == [
                ["private", "c995b522ad61", "alice/log"],
                ["private", "42c3255b809b", "alice/plain"],
                ["published", "faa516dc5d99", "bob/index"],
            ]
            assert_same(daemon.get("alice/log"), {"": np.array([1, 2, 3], "i4")})
            plain = {"a": np.array([0.5]), "z": np.array([1, 2, 3], "i1")}
            assert_same(daemon.get("alice/plain"), plain)
            assert_same(daemon.get("bob/index"), index)


def test_a_restart_keeps_puts_and_removals():
    with Daemon("--state-dir", "state") as daemon:
        for name, array in [("kept", SMALL), ("kept", LARGE), ("removed", SMALL)]:
            put(daemon, name, array)
        daemon.run("rm", "removed")
        listed = daemon.run("ls")
    (file,) = Path("state/sets").iterdir()
    assert_same(load_safetensors(file), {"": LARGE})
    with Daemon("--state-dir", "state") as daemon:
        assert daemon.run("ls") == listed
        assert_same(daemon.get("kept"), {"": LARGE})


def test_a_damaged_file_is_set_aside_and_the_rest_load():
    with Daemon("--state-dir", "state") as daemon:
        put(daemon, "bad", SMALL)
        put(daemon, "good", SMALL)
    (file,) = Path("state/sets").glob("*@bad-*")
    file.write_bytes(file.read_bytes()[:-1])
    with Daemon("--state-dir", "state") as daemon:
        assert f"{file} is damaged" in daemon.log
        assert Path("state/damaged", file.name).exists()
        assert "not_found" in daemon.fail("ls", "bad")
        assert_same(daemon.get("good"), {"": SMALL})


def test_the_quota_fails_the_put():
    Path("gemmd.conf").write_text("[daemon]\nmax_state_bytes = 1MiB\n")
    with Daemon("--state-dir", "state", config="gemmd.conf") as daemon:
        assert_large_put_keeps_the_old_value(daemon, "(quota)")


def test_a_full_disk_fails_the_put():
    Path("state").mkdir()
    mount = 'mount -t tmpfs -o size=1m none state && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if run([*on_small_disk, "true"]).returncode != 0:
        pytest.skip("this host lets a test mount no disk of its own")
    with Daemon("--state-dir", "state", prefix=on_small_disk) as daemon:
        assert_large_put_keeps_the_old_value(daemon, "No space left on device (storage)")


@pytest.mark.parametrize(
    "change", [("put", "w", "large.npy"), ("put", "new", "large.npy"), ("rm", "w")]
)
def test_a_folder_that_cannot_be_synced_keeps_what_the_catalog_has(change):
    """Files can be renamed in a folder that cannot be read, but it cannot be opened to sync it."""
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    np.save("large", LARGE)
    with Daemon("--state-dir", "state", prefix=as_a_user if os.getuid() == 0 else ()) as daemon:
        put(daemon, "w", SMALL)
        listed = daemon.run("ls")
        Path("state/sets").chmod(0o300)
        assert "cannot sync its folder" in daemon.fail(*change)
        Path("state/sets").chmod(0o700)
        assert daemon.run("ls") == listed
    assert len(list(Path("state/sets").iterdir())) == 1
    with Daemon("--state-dir", "state") as daemon:
        assert daemon.run("ls") == listed
