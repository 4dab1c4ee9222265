"""Times whole expert layers and MLPs through a daemon, against PyTorch in a CUDA graph.
--extras adds Liger's Triton layer, which first tunes itself for minutes; raise --timeout."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

import gemmd

from . import feed_forward
from .feed_forward import MLP, OSS, QWEN3, TURNS, Batch, Shape, Weights
from .harness.bench import Bench
from .harness.case import CROWDED, Case, Target
from .harness.sides import OURS, Side, Sides

CLIENTS, CLIENT_TOKENS = 14, 32
SET_NAME = "layer"


def open_weights(gpu: gemmd.Connection) -> Weights:
    return [gpu.open(f"{SET_NAME}:{name}") for name in ("gate_up", "down")]


@dataclass
class Layer:
    shape: Shape
    local: Weights


def make_layer(bench: Bench, shape: Shape) -> Layer:
    """Its weights are also put in the daemon."""
    shape = shape.scaled(bench)
    gate_up, down = local = feed_forward.draw_weights(shape, bench.place)
    bench.gpu.put({"gate_up": gate_up.cpu(), "down": down.cpu()}, SET_NAME)
    return Layer(shape, local)


def on_liger(bench: Bench, layer: Layer, batches: list[Batch]) -> Side:
    """It waits for the device halfway, so it cannot be a graph."""
    bench.require_cuda()
    fused = importlib.import_module("liger_kernel.ops.fused_moe").LigerFusedMoEFunction.apply
    enqueues = [partial(fused, each.inputs[0], *layer.local, *each.inputs[1:]) for each in batches]
    return feed_forward.on_device(batches, enqueues)


def alone(bench: Bench, shape: Shape, tokens: int, from_host: bool = False) -> Sides:
    layer = bench.keep(make_layer, shape)
    batches = feed_forward.draw_batches(layer.shape, layer.local, *bench.scaled(tokens))
    sides: Sides = {
        OURS: partial(
            feed_forward.on_gemmd, bench.gpu, open_weights(bench.gpu), batches, from_host
        ),
        "PyTorch": partial(feed_forward.on_pytorch, layer.local, batches, from_host),
    }
    if bench.options.extras and shape.experts and not from_host:
        sides["Liger"] = partial(on_liger, bench, layer, batches)
    return sides


def gemmd_client(endpoint: str, batches: list[Batch]) -> Side:
    gpu = gemmd.connect(endpoint, timeout=60)
    return feed_forward.on_gemmd(gpu, open_weights(gpu), batches)


def pytorch_client(shape: Shape, place: str, batches: list[Batch]) -> Side:
    torch.cuda.set_device(place)
    weights = feed_forward.draw_weights(shape, place)
    return feed_forward.on_pytorch(weights, [batch.to(place) for batch in batches])


def shared(bench: Bench) -> Sides:
    layer, count = bench.keep(make_layer, QWEN3), bench.options.clients or CLIENTS
    drawn = feed_forward.draw_batches(layer.shape, layer.local, CLIENT_TOKENS, count * TURNS)
    shares = [[batch.to("cpu") for batch in drawn[index::count]] for index in range(count)]

    def crowd(kind: str, client: Callable[[list[Batch]], Side]) -> Side:
        recipes = [partial(client, batches) for batches in shares]
        return bench.start_crowd(bench.for_case, kind, recipes).side()

    return {
        OURS: partial(crowd, OURS, partial(gemmd_client, bench.endpoint)),
        "MPS": partial(crowd, "MPS", partial(pytorch_client, layer.shape, bench.place)),
    }


def sized(name: str, shape: Shape, heights: list[int], target: Target) -> list[Case]:
    return [
        Case(f"{name}-{tokens}", partial(alone, shape=shape, tokens=tokens), ["PyTorch"], target)
        for tokens in heights
    ]


MOE = Target("moe", 1.15, 1.5)
FROM_HOST = partial(alone, shape=QWEN3, tokens=4096, from_host=True)

# Cases with the same weights stand together.
CASES = [
    *sized("moe-oss", OSS, [1, 32, 4096], MOE),
    *sized("moe-qwen3", QWEN3, [1, 32, 4096], MOE),
    Case("moe-host", FROM_HOST, ["PyTorch"], Target("moe-host", 1.3)),
    Case("moe-shared", shared, ["MPS"], Target("moe-shared", 3), "1/s", CROWDED),
    *sized("mlp", MLP, [1, 4096], Target("mlp", 1.0)),
]
