"""The servers that a benchmark starts: a daemon, and MPS. None outlives it, however it ends."""

import contextlib
import ctypes
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .sides import MissingError

START_POLL_S = 0.01
PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def die_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


@dataclass
class Daemon:
    local: str  # Its endpoints.
    tcp: str | None
    pid: int
    start_s: float  # How long it took to be ready.

    def peak_mib(self) -> float:
        """Of its resident memory."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextlib.contextmanager
def daemon(
    program: Path, device: str, parent: Path, tcp: bool = False, config: str = ""
) -> Iterator[Daemon]:
    """Its files are in a new folder in `parent`. If it ends by itself, its log is printed."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    endpoint, log = f"ipc://{folder}/gemmd.sock", folder / "log"
    (folder / "config").write_text(config)
    command = [program, "--config", folder / "config", "--device", device, "--listen", endpoint]
    command += ["--listen", "tcp://127.0.0.1:*", "--insecure"] if tcp else []
    with log.open("w") as file:
        process = subprocess.Popen(command, stderr=file, preexec_fn=die_with_parent)
    start = time.perf_counter()
    try:
        while "gemmd: ready" not in (text := log.read_text()):
            if process.poll() is not None:
                raise RuntimeError(f"the daemon ended with status {process.returncode}")
            time.sleep(START_POLL_S)
        tcp_endpoint = found[1] if (found := re.search(r"listening on (tcp://\S+)", text)) else None
        yield Daemon(endpoint, tcp_endpoint, process.pid, time.perf_counter() - start)
    finally:
        if process.poll() is not None:
            sys.stderr.write(log.read_text())
        process.kill()
        process.wait()


@contextlib.contextmanager
def mps(script: Path) -> Iterator[dict[str, str]]:
    """Gives the variable that its clients need. End them first."""
    pipe = subprocess.PIPE
    with subprocess.Popen([script], stdin=pipe, stdout=pipe, text=True) as keeper:
        name, _, value = keeper.stdout.readline().strip().partition("=")
        if not value:
            raise MissingError("nvidia-cuda-mps-control does not start")
        yield {name: value}


def gpu_memory_mib(device: str) -> int:
    """What all programs together have in use."""
    if device == "cpu" or not shutil.which("nvidia-smi"):
        return 0
    query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(["nvidia-smi", *query]).split()))
