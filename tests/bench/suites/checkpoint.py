"""Loads and warms a checkpoint of 20 GB with the names and shapes of Qwen3-30B-A3B, while another
client works. It is made in TMPDIR, and is dropped from the page cache before each step. --extras
also puts it in a state directory, which takes as much of the disk again."""

import itertools
import json
import math
import multiprocessing
import os
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import gemmd

from .harness.processes import Daemon, die_with_parent
from .harness.study import Figures, Site, Study, seconds

SIZE_BYTES = 20 * 10**9
POOL_BYTES = 64 << 20
IDLE_S = 1
SHARD_BYTES = 4 * 10**9
WIDTH = 2048
READERS = 3  # As many as a warming has.
Tensors = list[tuple[str, tuple[int, ...]]]


def qwen3_tensors() -> Iterator[tuple[str, tuple[int, ...]]]:
    for layer in itertools.count():
        start = f"model.layers.{layer}"
        for name, rows in [("q", 4096), ("k", 512), ("v", 512)]:
            yield f"{start}.self_attn.{name}_proj.weight", (rows, WIDTH)
        yield f"{start}.self_attn.o_proj.weight", (WIDTH, 4096)
        for name in ("self_attn.q_norm", "self_attn.k_norm"):
            yield f"{start}.{name}.weight", (128,)
        for name in ("input_layernorm", "post_attention_layernorm"):
            yield f"{start}.{name}.weight", (WIDTH,)
        yield f"{start}.mlp.gate.weight", (128, WIDTH)
        for expert in range(128):
            yield f"{start}.mlp.experts.{expert}.gate_proj.weight", (768, WIDTH)
            yield f"{start}.mlp.experts.{expert}.up_proj.weight", (768, WIDTH)
            yield f"{start}.mlp.experts.{expert}.down_proj.weight", (WIDTH, 768)


def write_shard(path: Path, tensors: Tensors) -> None:
    """The bytes come from random places in a random pool, so that no disk stores them in less."""
    header, end = {}, 0
    for name, shape in tensors:
        first, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [first, end]}
    text, generator = json.dumps(header).encode(), np.random.default_rng()
    pool = memoryview(generator.bytes(POOL_BYTES))
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for _, shape in tensors:
            size_bytes = 2 * math.prod(shape)
            start = generator.integers(POOL_BYTES - size_bytes)
            file.write(pool[start : start + size_bytes])


def write_model(folder: Path, size_bytes: int) -> int:
    """Gives the number of its tensors."""
    shards: dict[str, Tensors] = {}
    done_bytes = 0
    for name, shape in qwen3_tensors():
        if done_bytes >= size_bytes:
            break
        shard = f"model-{done_bytes // SHARD_BYTES + 1:05}.safetensors"
        shards.setdefault(shard, []).append((name, shape))
        done_bytes += 2 * math.prod(shape)
    for shard, tensors in shards.items():
        write_shard(folder / shard, tensors)
    homes = {name: shard for shard, tensors in shards.items() for name, _ in tensors}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return len(homes)


def drop_from_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_share(files: list[Path], share: int) -> None:
    buffer = bytearray(1 << 20)
    for path in files:
        steps = range(0, path.stat().st_size, len(buffer))
        with path.open("rb", buffering=0) as file:
            for at in steps[share * len(steps) // READERS : (share + 1) * len(steps) // READERS]:
                os.preadv(file.fileno(), [buffer], at)


def read_all(files: list[Path]) -> None:
    with ThreadPoolExecutor(READERS) as pool:
        list(pool.map(lambda share: read_share(files, share), range(READERS)))


def work(endpoint: str, pipe: Connection) -> None:
    """Small products, one after another. Each message gets their times since the last, in ms."""
    die_with_parent()
    with gemmd.connect(endpoint, timeout=60) as gpu:
        x, w = np.ones((16, 256), np.float32), gpu.put(np.ones((256, 256), np.float32))
        times = []
        while True:
            times.append(1000 * seconds(lambda: gpu.matmul(x, w)))
            if pipe.poll():
                pipe.recv()
                pipe.send(times)
                times = []


def latencies(pipe: Connection) -> list[float]:
    pipe.send(None)
    return pipe.recv()


def watch(name: str, action: Callable[[], float], daemon: Daemon, pipe: Connection) -> Figures:
    latencies(pipe)
    taken_s = action()
    p99, most = np.percentile(latencies(pipe), [99, 100])
    yield f"{name}: time, s", taken_s
    yield f"{name}: the other client's p99, ms", p99
    yield f"{name}: its longest wait, ms", most
    yield f"{name}: the daemon's peak so far, MiB", daemon.peak_mib()


def serve(site: Site, model: Path, files: list[Path]) -> Figures:
    steps = [("load", "qwen", model), ("warm", "system/qwen")]
    steps += [("put", "qwen", model)] if site.options.extras else []
    with site.daemon(site.durable()) as (daemon, _):
        pipe, far_end = multiprocessing.Pipe()
        other = multiprocessing.get_context("fork").Process(
            target=work, args=(daemon.local, far_end)
        )
        other.start()
        far_end.close()
        try:
            latencies(pipe)
            time.sleep(IDLE_S)
            yield "The other client's p99 alone, ms", np.percentile(latencies(pipe), 99)
            for words in steps:
                drop_from_cache(files)
                action = partial(site.control, daemon, *words)
                yield from watch(f"`gemmctl {words[0]}`", action, daemon, pipe)
        finally:
            other.kill()
            other.join()
    if site.options.extras:
        with site.daemon(site.durable()) as (daemon, _):
            yield "Restart with the stored set, s", daemon.start_s


def measure(site: Site) -> Figures:
    model = site.folder / "model"
    model.mkdir()
    yield "Tensors", write_model(model, SIZE_BYTES // site.options.scale)
    files = sorted(model.glob("*.safetensors"))
    drop_from_cache(files)
    yield "Size, GB", sum(path.stat().st_size for path in files) / 1e9
    yield f"Reading the files alone, with {READERS} readers, s", seconds(lambda: read_all(files))
    yield from serve(site, model, files)


STUDIES = [Study("qwen3-30b", measure, 1)]
