"""Eight workers generate at once from one checkpoint with gpt-oss-20b's shapes in MXFP4, of 13 GB.
It fails if a worker has 1.5 GiB of private memory, or if the device holds more than one copy."""

from functools import partial

from . import generated
from .harness.crowd import NO_CUDA, Crowd
from .harness.processes import gpu_memory_mib
from .harness.sides import WrongError
from .harness.study import Figures, Site, Study, seconds
from .model_worker import Worker

WORKERS, PROMPT, TOKENS = 8, 256, 32
PRIVATE_MIB = 1536
SPARE_SHARE, SPARE_MIB = 0.1, 2048  # For alignment; and for the context and the staging.


def measure(site: Site) -> Figures:
    options, folder = site.options, site.folder / "gpt-oss"
    idle_mib = gpu_memory_mib(options.device)
    recipes = [partial(Worker, folder, max(PROMPT // options.scale, 1))]
    recipes *= options.clients or WORKERS
    # Not forked, so that none of a worker's memory is hidden as its parent's.
    with site.daemon() as (daemon, gpu), Crowd(recipes, NO_CUDA, "spawn") as crowd:
        config = generated.configure("gpt-oss-20b", options.scale)
        size_mib = generated.write(folder, config) / 2**20
        yield "The checkpoint, MiB", size_mib
        streaming_s = seconds(lambda: recipes[0]().load_in_daemon(daemon.local))
        yield "Streaming it to the daemon, s", streaming_s
        loading_s = seconds(lambda: crowd.ask("load_in_daemon", daemon.local))
        first_s = seconds(lambda: crowd.ask("generate", 1))
        yield "Then until every worker has a token, s", loading_s + first_s
        texts, times = zip(*crowd.ask("generate", TOKENS), strict=True)
        yield "Tokens a second, with the prompt", len(texts) * TOKENS / max(times)
        resident, private = map(max, zip(*crowd.ask("memory_mib"), strict=True))
        held_mib = gpu.stats()["device_bytes"] / 2**20
        gpu_mib = gpu_memory_mib(options.device) - idle_mib
    yield "The largest worker's resident memory, MiB", resident
    yield "The largest worker's private memory, MiB", private
    yield "What the daemon holds on its device, MiB", held_mib
    yield "The GPU's memory in use, MiB", gpu_mib

    most_mib = (1 + SPARE_SHARE) * size_mib
    if texts.count(texts[0]) != len(texts):
        raise WrongError("the workers generate different tokens")
    if private >= PRIVATE_MIB:
        raise WrongError(f"a worker has over {PRIVATE_MIB} MiB of private memory")
    if held_mib >= most_mib or gpu_mib >= most_mib + SPARE_MIB:
        raise WrongError("the device holds more than one copy")


STUDIES = [Study("gpt-oss-20b", measure, 1)]
