"""Workers that each run a transformer encoder: on the CPU, on the CPU with their linear layers in
one daemon, and on the GPU with a CUDA context each."""

import argparse
import copy
import multiprocessing
import os
import subprocess
import time

import torch
from daemons import DEVICE, Daemon
from torch import nn

import gemmd
import gemmd.torch

FORK = multiprocessing.get_context("fork")
TOLERANCE = 1e-3  # Of outputs whose variance is 1.


def encoder(width, layers):
    def layer():
        return nn.TransformerEncoderLayer(
            width, width // 64, 4 * width, activation="gelu", batch_first=True
        )

    torch.manual_seed(0)
    return nn.Sequential(*(layer() for _ in range(layers))).eval()


def gpu_memory_mib():
    if DEVICE == "cpu":
        return 0
    query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(["nvidia-smi", *query]).split()))


def work(model, x, expected, device, threads, seconds, barrier, results):
    """Each pass goes from host memory back to host memory."""
    torch.set_num_threads(threads)
    model = model.to(device)
    with torch.no_grad():
        error = (model(x.to(device)).cpu() - expected).abs().max().item()
        barrier.wait()
        start, passes = time.perf_counter(), 0
        while time.perf_counter() < start + seconds:
            model(x.to(device)).cpu()
            passes += 1
    results.put((passes * len(x) / (time.perf_counter() - start), error))
    barrier.wait()  # Memory is read while every worker is still there.


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.model = encoder(options.width, options.layers)
        self.x = torch.randn(options.batch, options.tokens, options.width)
        with torch.no_grad():
            self.expected = self.model(self.x)
        self.idle_mib = gpu_memory_mib()

    def run(self, name, model, device, threads):
        count, seconds = self.options.workers, self.options.seconds
        barrier, results = FORK.Barrier(count + 1, timeout=300), FORK.Queue()
        arguments = (model, self.x, self.expected, device, threads, seconds, barrier, results)
        workers = [FORK.Process(target=work, args=arguments, daemon=True) for _ in range(count)]
        for worker in workers:
            worker.start()
        barrier.wait()
        rates, errors = zip(*(results.get(timeout=300) for _ in workers), strict=True)
        memory_mib = gpu_memory_mib() - self.idle_mib
        barrier.wait()
        for worker in workers:
            worker.join()
        print(
            f"{name:24}{threads:8}{sum(rates):13.1f}{memory_mib:10}{max(errors):15.1e}", flush=True
        )
        assert all(error < TOLERANCE for error in errors)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"workers": 8, "width": 768, "layers": 12, "batch": 1, "tokens": 128, "seconds": 5.0}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def main():
    options = parse_options()
    torch.set_num_threads(1)  # OpenMP's threads do not survive fork.
    benchmark, processors = Benchmark(options), len(os.sched_getaffinity(0))
    print(f"f32, {processors} processors,", ", ".join(f"{v} {k}" for k, v in vars(options).items()))
    print(f"{'':24}{'threads':>8}{'sequences/s':>13}{'GPU MiB':>10}{'largest error':>15}")
    benchmark.run("CPU only", benchmark.model, "cpu", max(1, processors // options.workers))
    with Daemon() as daemon, gemmd.connect(daemon.endpoint) as gpu:
        offloaded = copy.deepcopy(benchmark.model)
        gemmd.torch.offload(gpu, offloaded, "encoder")
        benchmark.run("one daemon", offloaded, "cpu", max(1, (processors - 1) // options.workers))
        stats = gpu.stats()
        print(
            f"  {stats['problems']} problems in {stats['launches']} launches on {gpu.ping().model}"
        )
    if DEVICE != "cpu":
        benchmark.run("a CUDA context each", benchmark.model, "cuda", 1)


if __name__ == "__main__":
    main()
