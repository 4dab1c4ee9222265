"""Runs gemmd and gemmctl, and reads and writes safetensors without their help."""

import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

BIN = Path(os.environ["GEMMD_TEST_BIN"])
TIMEOUT_S = 120
TYPES = {"F16": "f2", "F32": "f4", "F64": "f8", "I8": "i1", "I32": "i4", "I64": "i8", "BOOL": "b1"}


class Daemon:
    """A private gemmd for one `with` block. `log` has what it said until it was ready."""

    def __init__(self, *flags, config="/dev/null", prefix=(), device="cpu"):
        self.folder = tempfile.TemporaryDirectory()
        self.endpoint = f"ipc://{self.folder.name}/sock"
        own = ["--config", config, "--listen", self.endpoint, "--device", device]
        command = [*prefix, BIN / "gemmd", *own, *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.log = ""
        while not self.log.endswith("gemmd: ready\n"):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        rest = self.process.communicate(timeout=TIMEOUT_S)[1]
        self.folder.cleanup()
        assert self.process.returncode == 0, rest

    def command(self, *words):
        return [BIN / "gemmctl", "-e", self.endpoint, "--timeout", str(TIMEOUT_S), *words]

    def run(self, *words, **options):
        """Expects a quiet success, and gives what it printed."""
        done = run(self.command(*words), **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def warn(self, *words, **options):
        """Expects a success, and gives its warnings."""
        done = run(self.command(*words), **options)
        assert done.returncode == 0, done.stderr
        return [line.removeprefix("gemmctl: warning: ") for line in done.stderr.splitlines()]

    def fail(self, *words, **options):
        """Expects a failure that changes no file, and gives its message."""
        before = files_here()
        done = run(self.command(*words), **options)
        assert (done.returncode, done.stdout) == (1, ""), done.stderr
        assert files_here() == before
        return done.stderr

    def get(self, name):
        self.run("get", name, "-o", "got.safetensors")
        return load_safetensors("got.safetensors")


def run(command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False, **options
    )


def files_here():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def save_entries(path, entries, metadata=None):
    """Each entry is a type, a shape and bytes."""
    header, data = {"__metadata__": metadata or {"format": "pt"}}, b""
    for name, (dtype, shape, content) in entries.items():
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += content
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def load_entries(path):
    content = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        name: (entry["dtype"], entry["shape"], content[start:][slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


def save_safetensors(path, tensors):
    names = {np.dtype(code): dtype for dtype, code in TYPES.items()}
    save_entries(path, {n: (names[a.dtype], a.shape, a.tobytes()) for n, a in tensors.items()})


def load_safetensors(path):
    """BF16 comes as its bits."""
    return {
        name: np.frombuffer(data, {**TYPES, "BF16": "u2"}[dtype]).reshape(shape)
        for name, (dtype, shape, data) in load_entries(path).items()
    }


def integers(*shape, dtype="f4", seed=0):
    """Small enough that every type holds them, and their products' sums, exactly."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def assert_same(got, expected):
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        for name, array in expected.items():
            assert_same(got[name], array)
    else:
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert np.array_equal(got, expected)
