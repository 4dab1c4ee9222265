"""Usage, exit statuses, the terminal, and the commands that move no tensors."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from programs import BIN, TIMEOUT_S, Daemon, run

COMMANDS = ["ping", "matmul", "put", "get", "ls", "rm", "stats", "top", "keygen"]
COMMANDS += ["load", "unload", "warm", "sessions", "end", "append", "topk"]


def gemmctl(line):
    return run([BIN / "gemmctl", *line.split()], env={**os.environ, "GEMMD_ENDPOINT": "ipc://none"})


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_and_the_manual_has_its_flags(command):
    done = gemmctl(f"{command} --help")
    assert done.returncode == 0
    assert re.search(rf"Examples?:\n  gemmctl {command}", done.stdout)
    manual = (Path(__file__).parents[3] / "docs/man/gemmctl.1").read_text().replace("\\-", "-")
    assert [flag for flag in re.findall(r"--[a-z0-9-]+", done.stdout) if flag not in manual] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a command"),
        ("multiply", "'multiply' is not a command"),
        ("ping --loud", "--loud is not an option"),
        ("ping -x", "-x is not an option"),
        ("ping --json", "ping takes no --json"),
        ("ping --timeout soon", "--timeout is 'soon'"),
        ("rm", "usage: gemmctl rm SET"),
        ("get w", "get needs --output"),
        ("get w -o", "-o needs a value"),
        ("get w -o a -o b", "given twice"),
        ("put w a --dtype f17", "f17"),
        ("put w a --skip-lines b=1", "'b', which is not an input"),
        ("matmul a b -o d --activation tanh", "relu, gelu, gelu_tanh, silu"),
        ("matmul a b -o d --beta 2", "--beta needs --add"),
        ("matmul a b -o d --ragged k", "--ragged needs --sizes"),
    ],
)
def test_wrong_usage_is_2(line, message):
    done = gemmctl(line)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_no_daemon_is_1():
    done = gemmctl("ping --timeout 0.2")
    assert done.returncode == 1
    assert "ipc://none" in done.stderr


def test_keygen_makes_keys_that_work_and_overwrites_none():
    server, client = (gemmctl(line).stdout.strip() for line in ("keygen", "keygen me.key"))
    secret = Path("me.key").read_text()
    assert Path("me.key").stat().st_mode & 0o777 == 0o600
    assert gemmctl("keygen me.key").returncode == 1
    assert Path("me.key").read_text() == secret

    config = f"[daemon]\nsecret_key_file = {Path.cwd()}/gemmd.key\n[tenant me]\nkey = {client}\n"
    Path("gemmd.conf").write_text(config)
    with Daemon("--listen", "tcp://127.0.0.1:*", config="gemmd.conf") as daemon:
        daemon.endpoint = re.search(r"listening on (tcp://\S+)", daemon.log)[1]
        assert "tenant me," in daemon.run("ping", "--key-file", "me.key", "--server-key", server)


def test_stats_and_top_count_the_work():
    with Daemon() as daemon:
        for _ in range(3):
            daemon.run("matmul", "1,2", "3,4", "-o", "-")
        stats = json.loads(daemon.run("stats", "--json"))
        assert (stats["problems"], stats["launches"], stats["tensor_bytes"]) == (3, 3, 0)
        assert re.search(r"s +3 +12 +0 .* uid-\d+\n", daemon.run("stats"))
        tables = daemon.run("top", "--interval", "0.01", "--count", "2")
        assert len(re.findall(r"0% +0/s +0/s +0/s +- .* uid-\d+\n", tables)) == 2
        assert "\033" not in tables


def test_a_terminal_shows_progress_and_an_interrupt_leaves_no_output():
    np.save("a", np.ones((3000, 3000), "f4"))
    terminal, client_end = pty.openpty()
    with Daemon() as daemon:
        command = daemon.command("matmul", "a.npy", "a.npy", "-o", "d.npy")
        with subprocess.Popen(command, stderr=client_end) as client:
            # With the daemon stopped once the output is open, the product cannot end first.
            while len(os.listdir()) == 1 and client.poll() is None:
                time.sleep(0.001)
            daemon.process.send_signal(signal.SIGSTOP)
            shown = select.select([terminal], [], [], TIMEOUT_S)[0] and os.read(terminal, 4096)
            client.terminate()
        daemon.process.send_signal(signal.SIGCONT)
    assert b"matmul: " in shown
    assert client.returncode == -signal.SIGTERM
    assert os.listdir() == ["a.npy"]
