"""Checkpoints with very many tensors, or more bytes than the client holds."""

import json
import os
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from programs import Daemon, save_entries

COUNT = 18867


def name_of(index):
    return f"model.layers.{index // 384}.mlp.experts.{index % 384}.down_proj.weight"


@pytest.fixture
def model():
    Path("model").mkdir()
    homes = {name_of(index): f"model-{index // 1200}.safetensors" for index in range(COUNT)}
    for first in range(0, COUNT, 1200):
        indices = range(first, min(first + 1200, COUNT))
        entries = {name_of(index): ("I32", [1], struct.pack("<i", index)) for index in indices}
        save_entries(Path("model", homes[name_of(first)]), entries)
    Path("model/model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return "model"


def assert_whole(daemon, name):
    listed = [line.split()[-1] for line in daemon.run("ls", name).splitlines()[1:]]
    assert listed == sorted(map(name_of, range(COUNT)))
    for index in (0, 12345, COUNT - 1):
        assert daemon.run("get", f"{name}:{name_of(index)}", "-o", "-") == f"{index}\n"


def test_a_large_checkpoint_is_loaded_put_and_kept(model):
    with Daemon("--state-dir", "state", "--load", f"qwen={model}") as daemon:
        assert_whole(daemon, "system/qwen")
        daemon.run("put", "copy", model)
        (version,) = {line.split()[-2] for line in daemon.run("ls").splitlines()[1:]}
    with Daemon("--state-dir", "state") as daemon:
        assert version in daemon.run("ls")
        assert_whole(daemon, "copy")


def save_zeros(path, name, count):
    entry = {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}
    text = json.dumps({name: entry}).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + 4 * count)


def save_index(folder):
    Path(folder).mkdir()
    homes = {name: f"{name}.safetensors" for name in "ab"}
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def test_shards_are_put_with_less_memory_than_one_of_them(daemon):
    save_index("big")
    for name in "ab":
        save_zeros(f"big/{name}.safetensors", name, (150 << 20) // 4)
    with subprocess.Popen(daemon.command("put", "big", "big")) as client:
        peak_kib = 0
        while client.poll() is None:
            status = Path(f"/proc/{client.pid}/status").read_text()
            peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.005)
    assert client.returncode == 0
    assert 0 < peak_kib < 140 << 10
    assert "300 MiB" in daemon.run("ls")
    daemon.run("rm", "big")


def rewrite(path):
    before = os.stat(path).st_ctime_ns
    while os.stat(path).st_ctime_ns == before:  # The clock of files is coarse.
        save_zeros(path, "b", 1000)


@pytest.mark.parametrize("flags", [[], ["--dtype", "f16"]])
@pytest.mark.parametrize("change", [rewrite, lambda path: os.truncate(path, 100)])
def test_a_shard_that_changes_fails_the_put(daemon, flags, change):
    """The first shard is read last, and as a pipe it holds gemmctl up until the change is made."""
    save_index("model")
    save_zeros("a", "a", 1000)
    save_zeros("model/b.safetensors", "b", 1000)
    os.mkfifo("model/a.safetensors")
    command = daemon.command("put", *flags, "changing", "model")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        with open("model/a.safetensors", "wb") as pipe:
            change("model/b.safetensors")
            pipe.write(Path("a").read_bytes())
        assert re.search("has changed|shrank", client.stderr.read())
    assert client.returncode == 1
    assert "changing" not in daemon.run("ls")
