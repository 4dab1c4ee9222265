"""The manual's commands and configs, as they are written."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from programs import BIN, Daemon, assert_same, integers, run, save_safetensors

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


@pytest.fixture
def daemon():
    """The examples' sets end with the test."""
    with Daemon(device=os.environ.get("GEMMD_TEST_DEVICE", "cpu")) as own:
        yield own


def shell(daemon, script):
    path = f"{BIN}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GEMMD_ENDPOINT": daemon.endpoint}
    return run(["bash", "-ec", f"exec 2>&1\n{script}"], env=environment)


def succeed(daemon, script):
    done = shell(daemon, script)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize("page", ["gemmctl.md", "files.md"])
def test_a_transcript_prints_what_it_shows(daemon, page):
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
    assert steps
    for command, printed in steps:
        assert shell(daemon, command).stdout == printed


def test_the_recipes_run(daemon):
    tokens, dy, corpus = integers(8, 16), integers(8, 4), integers(30, 16)
    inputs = {"x": integers(2, 64), "w": integers(64, 4), "experts": integers(3, 16, 4)}
    inputs |= {"tokens": tokens, "dy": dy, "monday": corpus, "queries": tokens}
    for name, array in inputs.items():
        np.save(name, array)
    bert = {"fc.weight": integers(4, 64), "fc.bias": integers(4)}
    awq = {"fc.qweight": np.full((64, 1), 0x33333333, "i4"), "fc.qzeros": np.zeros((1, 1), "i4")}
    awq["fc.scales"] = np.ones((1, 8), "f2")
    for folder, tensors in {"models/bert": bert, "awq": awq}.items():
        Path(folder).mkdir(parents=True)
        save_safetensors(f"{folder}/model.safetensors", tensors)

    (recipes,) = blocks("gemmctl.md", "sh")
    assert "fc.weight" in succeed(daemon, recipes)
    assert_same(np.load("dw.npy")[2], tokens[3:].T @ dy[3:])
    assert_same(np.load("y.npy"), (inputs["x"] @ np.full((64, 8), 3)).astype("f2"))
    assert_same(np.load("ids.npy"), np.argsort(-tokens @ corpus.T, kind="stable")[:, :10])


def test_the_operator_loads_warms_and_unloads(daemon):
    save_safetensors("model.safetensors", {"w": integers(4, 4)})
    (script,) = (block for block in blocks("operations.md", "sh") if "gemmctl load" in block)
    succeed(daemon, re.sub(r"/srv/\S+", str(Path.cwd()), script))
    assert "qwen" not in daemon.run("ls")
    assert json.loads(daemon.run("stats", "--json"))["devices"][0]["set_copied_bytes"] > 0


@pytest.mark.parametrize("page", ["operations.md", "security.md"])
def test_a_config_is_valid(page):
    keys = [run([BIN / "gemmctl", "keygen", name]).stdout for name in ("server.key", "client.key")]
    (config,) = blocks(page, "ini")
    config = config.replace("/etc/gemmd/", "").replace("CLIENT_PUBLIC_KEY", keys[1].strip())
    Path("config").write_text(config)
    done = run([BIN / "gemmd", "--check-config", "--config", "config"])
    assert done.returncode == 0, done.stderr
