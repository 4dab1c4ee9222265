"""A private daemon for tests and benchmarks in Python."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ["GEMMD_TEST_BUILD"])
DEVICE = os.environ.get("GEMMD_TEST_DEVICE") or "cpu"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.01)


class Daemon:
    def __init__(self, config=""):
        self.folder = Path(tempfile.mkdtemp(prefix="gemmd-"))
        self.endpoint = f"ipc://{self.folder}/gemmd.sock"
        (self.folder / "gemmd.conf").write_text(config)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.kill()
            log = self._log()
            shutil.rmtree(self.folder)
        assert status in (0, -signal.SIGKILL), log

    def start(self):
        command = [BUILD / "bin/gemmd", "--config", self.folder / "gemmd.conf"]
        command += ["--listen", self.endpoint, "--device", DEVICE]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(lambda: "gemmd: ready" in self._log() or self.process.poll() is not None)
        assert self.process.poll() is None, self._log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _log(self):
        return (self.folder / "log").read_text()
