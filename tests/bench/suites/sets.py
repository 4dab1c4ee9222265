"""How time and memory grow with the tensors in a set. The checkpoint has the names of a mixture of
experts, and 1 KiB in each tensor."""

import json
import os
import statistics
import struct
from functools import partial
from pathlib import Path

from .harness.sides import WrongError
from .harness.study import Figures, Site, Study, seconds

SIDE = 16
TENSOR_BYTES = 4 * SIDE * SIDE
SHARD_TENSORS = 1200


def name_of(index: int) -> str:
    return f"model.layers.{index // 384}.mlp.experts.{index % 384}.down_proj.weight"


def write_model(folder: Path, count: int) -> None:
    homes = {}
    for first in range(0, count, SHARD_TENSORS):
        shard, header = f"model-{first // SHARD_TENSORS:05}.safetensors", {}
        for place, index in enumerate(range(first, min(first + SHARD_TENSORS, count))):
            offsets = [place * TENSOR_BYTES, (place + 1) * TENSOR_BYTES]
            header[name_of(index)] = {
                "dtype": "F32",
                "shape": [SIDE, SIDE],
                "data_offsets": offsets,
            }
            homes[name_of(index)] = shard
        text = json.dumps(header).encode()
        data = bytes(len(header) * TENSOR_BYTES)
        (folder / shard).write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def measure_loaded(site: Site, model: Path, count: int) -> Figures:
    with site.daemon() as (daemon, gpu):
        yield "`gemmctl load`, s", site.control(daemon, "load", "model", model)
        yield "The daemon's peak after that, MiB", daemon.peak_mib()
        yield "`gemmctl ls`, s", site.control(daemon, "ls", "system/model")
        one = f"system/model:{name_of(count // 2)}"
        times = [seconds(lambda: gpu.open(one)) for _ in range(200)]
        yield "Open one by name from Python, ms", 1000 * statistics.median(times)
        yield "Open all from Python, s", seconds(lambda: dict(gpu.open("system/model")))


def measure_stored(site: Site, model: Path, count: int) -> Figures:
    """The quota has room for the set's copies, or for one tensor of their size."""
    size_bytes = count * TENSOR_BYTES
    config = f"{site.durable()}[tenant uid-{os.getuid()}]\nmax_device_bytes = {size_bytes}\n"
    with site.daemon(config) as (daemon, gpu):
        yield "`gemmctl put`, s", site.control(daemon, "put", "model", model)
        yield "`gemmctl warm`, s", site.control(daemon, "warm", "model")
        evicting_s = seconds(lambda: gpu.tensor(size_bytes, "int8"))
        if gpu.stats()["devices"][0]["set_evictions"] != count:
            raise WrongError("not every copy was dropped")
        yield "Evict all, s", evicting_s
    with site.daemon(config) as (daemon, _):
        yield "Restart with that set, s", daemon.start_s
        yield "The daemon's peak after the restart, MiB", daemon.peak_mib()


def measure(site: Site, count: int) -> Figures:
    model, count = site.folder / "model", max(count // site.options.scale, 1)
    model.mkdir()
    write_model(model, count)
    yield from measure_loaded(site, model, count)
    yield from measure_stored(site, model, count)


STUDIES = [
    Study(f"tensors-{count}", partial(measure, count=count), 3) for count in (14000, 44000, 140000)
]
