"""An operator's commands."""

import json
from pathlib import Path

from programs import Daemon, assert_same, integers, save_safetensors


def test_a_set_is_loaded_listed_warmed_and_unloaded():
    tensors = {'a "b"': integers(2, 3), "é": integers(5, dtype="i8")}
    save_safetensors("model.safetensors", tensors)
    with Daemon() as daemon:
        assert json.loads(daemon.run("ls", "--json")) == []
        daemon.run("load", "m", f"../{Path.cwd().name}/model.safetensors")
        assert_same(daemon.get("system/m"), tensors)
        (listed,) = json.loads(daemon.run("ls", "--json"))
        assert len(listed.pop("version")) == 32
        assert listed == {
            "name": "system/m",
            "published": True,
            "tensor_count": 2,
            "size_bytes": 64,
        }
        assert json.loads(daemon.run("ls", "--json", "system/m")) == [
            {"name": 'a "b"', "type": "f32", "shape": [2, 3], "size_bytes": 24},
            {"name": "é", "type": "int64", "shape": [5], "size_bytes": 40},
        ]
        daemon.run("warm", "system/m")
        assert json.loads(daemon.run("stats", "--json"))["devices"][0]["set_copied_bytes"] == 64
        daemon.run("unload", "m")
        assert "not_found" in daemon.fail("ls", "--json", "system/m")


def test_sessions_are_listed_and_named_by_number():
    with Daemon() as daemon:
        (own,) = json.loads(daemon.run("sessions", "--json"))
        assert (own["session"], own["origin"][:4]) == (1, "pid ")
        row = daemon.run("sessions").splitlines()[-1].split()
        assert (row[0], row[-1]) == ("2", own["tenant"])
        assert "there is no session 99" in daemon.fail("end", "99")
        assert "not a number" in daemon.fail("end", "1x")
