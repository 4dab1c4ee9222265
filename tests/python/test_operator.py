"""An operator's calls. A local client is an administrator here, and one over tcp is not."""

import signal

import numpy as np
import pytest
from checks import assert_equal, integers
from daemons import Daemon, wait_until

import gemmd


@pytest.fixture
def admin(own_daemon):
    with gemmd.connect(own_daemon.endpoint, timeout=60) as connection:
        yield connection


def test_a_checkpoint_is_loaded_warmed_and_unloaded(admin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("w", weight := integers(4, 8))
    admin.load("relative", "w.npy")
    admin.load("absolute", tmp_path / "w.npy")
    admin.warm("system/relative")
    assert admin.stats()["devices"][0]["set_copied_bytes"] == weight.nbytes
    assert_equal(admin.get("system/absolute"), weight)
    admin.unload("relative")
    assert [info.name for info in admin.sets()] == ["system/absolute"]
    with pytest.raises(gemmd.NotFoundError, match="absent"):
        admin.load("other", "absent")
    with pytest.raises(gemmd.InvalidError, match="absolute"):
        admin.load("other", "")


def test_their_futures_do_not_wait_for_the_daemon(own_daemon, admin, tmp_path):
    np.save(tmp_path / "w", integers(4, 8))
    admin.put(integers(2), "own")
    own_daemon.process.send_signal(signal.SIGSTOP)
    futures = [admin.load_async(name, tmp_path / "w.npy") for name in ("a", "b")]
    futures += [admin.unload_async("a"), admin.warm_async("own")]
    own_daemon.process.send_signal(signal.SIGCONT)
    assert [future.result() for future in futures] == [None] * 4
    assert [info.name for info in admin.sets() if info.published] == ["system/b"]


def test_only_an_administrator_sees_and_ends_the_sessions_of_others():
    with (
        Daemon(tcp=True) as daemon,
        gemmd.connect(daemon.endpoint, timeout=60) as admin,
        gemmd.connect(daemon.tcp_endpoint, timeout=60) as other,
    ):
        held = other.put(integers(4))
        (own,) = other.sessions()
        assert (own["tenant"], own["tensor_bytes"]) == ("anonymous", held.dtype.itemsize * 4)
        assert len(admin.sessions()) == 2
        with pytest.raises(gemmd.DeniedError, match="administrator"):
            other.end_session(admin.sessions()[0]["session"])
        with pytest.raises(gemmd.InvalidError, match="no session can have"):
            admin.end_session(2**64 + own["session"])
        admin.end_session(own["session"])
        wait_until(lambda: own["session"] not in [each["session"] for each in admin.sessions()])
