"""Eight workers each run a 12-layer, 768-wide f32 transformer encoder on 128 tokens at a time: on
the CPU, on the CPU with their linear layers in one daemon, and on the GPU with a context each."""

import copy
import multiprocessing
import os
from functools import partial
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier

import torch
from torch import nn

import gemmd.torch

from .harness.processes import die_with_parent, gpu_memory_mib
from .harness.sides import WrongError, time_window
from .harness.study import Figures, Site, Study

FORK = multiprocessing.get_context("fork")  # This process never starts CUDA.
WORKERS, WIDTH, HEAD_WIDTH, LAYERS, TOKENS, WINDOW_S = 8, 768, 64, 12, 128, 1.5
TOLERANCE = 1e-3  # Of outputs whose variance is 1.


class Encoder:
    def __init__(self, site: Site) -> None:
        options = site.options
        with site.daemon() as (_, gpu):
            self.device = gpu.ping().device_name
        self.idle_mib = gpu_memory_mib(self.device)
        torch.set_num_threads(1)  # OpenMP's threads do not survive fork.
        torch.manual_seed(0)
        heads = max(WIDTH // HEAD_WIDTH // options.scale, 1)
        width = heads * HEAD_WIDTH
        layer = partial(nn.TransformerEncoderLayer, activation="gelu", batch_first=True)
        self.model = nn.Sequential(*(layer(width, heads, 4 * width) for _ in range(LAYERS))).eval()
        self.x = torch.randn(1, TOKENS, width)
        with torch.no_grad():
            self.expected = self.model(self.x)
        self.options, self.count = options, options.clients or WORKERS

    @torch.no_grad()
    def _work(
        self, model: nn.Module, place: str, threads: int, barrier: Barrier, results: Queue
    ) -> None:
        """Each pass goes from host memory back to host memory."""
        die_with_parent()
        torch.set_num_threads(threads)
        model = model.to(place)
        error = (model(self.x.to(place)).cpu() - self.expected).abs().max().item()
        barrier.wait()
        window_s = WINDOW_S / self.options.scale
        results.put((1 / time_window(lambda: model(self.x.to(place)).cpu(), 1, window_s), error))
        barrier.wait()  # Memory is read while every worker is still there.

    def run(self, model: nn.Module, place: str, processors: int) -> Figures:
        barrier, results = FORK.Barrier(self.count + 1), FORK.Queue()
        arguments = model, place, max(processors // self.count, 1), barrier, results
        workers = [FORK.Process(target=self._work, args=arguments) for _ in range(self.count)]
        for worker in workers:
            worker.start()
        try:
            barrier.wait()
            rates, errors = zip(*(results.get() for _ in workers), strict=True)
            memory_mib = gpu_memory_mib(self.device) - self.idle_mib
        finally:
            for worker in workers:
                worker.kill()
                worker.join()
        if not all(error < TOLERANCE for error in errors):
            raise WrongError(f"WRONG by {max(errors):g}")
        yield "Sequences a second", sum(rates)
        yield "GPU memory, MiB", memory_mib
        yield "Largest difference from the plain model", max(errors)


def on_cpu(site: Site) -> Figures:
    encoder = Encoder(site)
    yield from encoder.run(encoder.model, "cpu", len(os.sched_getaffinity(0)))


def offloaded(site: Site) -> Figures:
    encoder = Encoder(site)
    with site.daemon() as (_, gpu):
        model = copy.deepcopy(encoder.model)
        gemmd.torch.offload(gpu, model, "encoder")
        yield from encoder.run(model, "cpu", len(os.sched_getaffinity(0)) - 1)


def on_gpu(site: Site) -> Figures:
    encoder = Encoder(site)
    yield from encoder.run(encoder.model, encoder.device, 1)


STUDIES = [Study("cpu", on_cpu, 3), Study("offloaded", offloaded, 3), Study("contexts", on_gpu, 3)]
