"""A private daemon for tests and benchmarks in Python."""

import os
import re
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
    def __init__(self, config="", tcp=False, build=BUILD):
        self.build = build
        self.flags = ["--listen", "tcp://127.0.0.1:*", "--insecure"] if tcp else []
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

    @property
    def tcp_endpoint(self):
        return re.search(r"listening on (tcp://\S+)", self._log())[1]

    def start(self):
        command = [self.build / "bin/gemmd", "--config", self.folder / "gemmd.conf"]
        command += ["--listen", self.endpoint, "--device", DEVICE, *self.flags]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(lambda: "gemmd: ready" in self._log() or self.process.poll() is not None)
        assert self.process.poll() is None, self._log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _log(self):
        return (self.folder / "log").read_text()
