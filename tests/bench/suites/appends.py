"""How time, disk and memory grow with the appends to a set. Each adds 16 rows of 384 f32 to a set
in a state directory."""

from functools import partial
from pathlib import Path

import numpy as np

import gemmd

from .harness.sides import WrongError
from .harness.study import Figures, Site, Study, seconds

ROWS = np.ones((16, 384), np.float32)
MIB = 1 << 20


def grow(gpu: gemmd.Connection, count: int) -> None:
    for _ in range(count):
        gpu.append("corpus", ROWS)


def grow_and_multiply(gpu: gemmd.Connection, count: int) -> None:
    """The product is with the new rows, so that its own time does not grow with the set."""
    for _ in range(count):
        corpus = gpu.append("used", ROWS)
        if gpu.matmul(ROWS[0], corpus[-len(ROWS) :].T)[-1] != ROWS.shape[1]:
            raise WrongError("a product is wrong")


def written_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["wchar"]) / MIB


def copied_mib(gpu: gemmd.Connection) -> float:
    return gpu.stats()["devices"][0]["set_copied_bytes"] / MIB


def measure(site: Site, count: int) -> Figures:
    count = max(count // site.options.scale, 1)
    with site.daemon(site.durable()) as (daemon, gpu):
        idle_mib = daemon.peak_mib()
        yield "Append, s", seconds(lambda: grow(gpu, count))
        yield "Written, MiB", written_mib(daemon.pid)
        files = (site.folder / "state").rglob("*")
        yield "On disk, MiB", sum(512 * file.stat().st_blocks for file in files) / MIB
        yield "The daemon's peak above idle, MiB", daemon.peak_mib() - idle_mib
    with site.daemon(site.durable()) as (daemon, gpu):
        yield "Restart, s", daemon.start_s
        corpus = gpu.open("corpus")
        yield "The first product with all rows, s", seconds(lambda: gpu.matmul(ROWS, corpus.T))
        before_mib = copied_mib(gpu)
        yield "Append, with a product after each, s", seconds(lambda: grow_and_multiply(gpu, count))
        yield "Copied to the device for the second set, MiB", copied_mib(gpu) - before_mib
        yield "The daemon's peak above idle after that, MiB", daemon.peak_mib() - idle_mib


STUDIES = [
    Study(f"appends-{count}", partial(measure, count=count), 3) for count in (1000, 3000, 10000)
]
