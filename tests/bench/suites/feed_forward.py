"""A gated layer, with experts or without: its operands, and how gemmd and PyTorch run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

import gemmd

from .harness.bench import Bench, fetch
from .harness.calls import Packed, graphed, waiter
from .harness.sides import Side, check_rows, looped

TURNS = 4  # The routing changes with each call, so that one token does not find its experts cached.
ALLOWANCE = 1 / 32  # PyTorch rounds to bf16 seven times.


@dataclass(frozen=True)
class Shape:
    width: int
    hidden: int
    experts: int = 0  # None in an MLP.
    slots: int = 0

    def scaled(self, bench: Bench) -> "Shape":
        width, hidden = bench.scaled(self.width, self.hidden)
        return Shape(width, hidden, self.experts, self.slots)


QWEN3, OSS, MLP = Shape(2048, 768, 128, 8), Shape(2880, 2880, 32, 4), Shape(4096, 14336)

# Gate and up as the halves of one weight, and down. Each is n×k, or a stack of them.
Weights = Sequence[Any]


@dataclass
class Batch:
    inputs: list[Tensor]  # The tokens; in an expert layer, also their choices and weights.
    expected: Tensor

    def to(self, place: str) -> "Batch":
        return Batch([each.to(place) for each in self.inputs], self.expected.to(place))


def draw_weights(shape: Shape, place: str) -> Weights:
    """The same for the same shape and device, in any process."""
    generator = torch.Generator(place).manual_seed(2)
    stack = (shape.experts,) if shape.experts else ()
    return [
        torch.empty(*stack, n, k, dtype=torch.bfloat16, device=place).normal_(
            0, k**-0.5, generator=generator
        )
        for n, k in ((2 * shape.hidden, shape.width), (shape.width, shape.hidden))
    ]


def mlp(gate_up: Tensor, down: Tensor, x: Tensor) -> Tensor:
    gate, up = (x @ gate_up.T).chunk(2, -1)
    return (silu(gate) * up) @ down.T


def moe(gate_up: Tensor, down: Tensor, experts: Tensor, numbers: Tensor, *inputs: Tensor) -> Tensor:
    """Nothing in it waits for the device. `experts` and `numbers` count those and all the slots."""
    x, choices, weights = inputs
    chosen, order = choices.flatten().sort()
    ends = torch.searchsorted(chosen, experts, right=True, out_int32=True)
    rows = x.index_select(0, order // choices.shape[1])
    gate, up = torch._grouped_mm(rows, gate_up.mT, offs=ends).chunk(2, -1)
    results = torch._grouped_mm(silu(gate) * up, down.mT, offs=ends)
    places = torch.empty_like(order).scatter_(0, order, numbers)
    return (results.index_select(0, places).view(*choices.shape, -1) * weights[..., None]).sum(1)


def reference(stored: Weights, x: Tensor, *routing: Tensor) -> Tensor:
    """In f32, an expert at a time."""
    if not routing:
        return mlp(*(each.float() for each in stored), x.float())
    (choices, weights), y = routing, torch.zeros_like(x, dtype=torch.float32)
    for expert in choices.unique().tolist():
        tokens, slots = (choices == expert).nonzero(as_tuple=True)
        results = reference([each[expert] for each in stored], x[tokens])
        y.index_add_(0, tokens, results * weights[tokens, slots, None])
    return y


def draw_batches(shape: Shape, stored: Weights, tokens: int, count: int = TURNS) -> list[Batch]:
    """Each token chooses different experts, all with the same chance."""
    total, place = count * tokens, stored[0].device
    inputs = [torch.randn(total, shape.width, dtype=torch.bfloat16, device=place)]
    if shape.experts:
        scores, choices = torch.randn(total, shape.experts, device=place).topk(shape.slots)
        inputs += choices.int(), scores.softmax(1).bfloat16()
    pieces = (each.split(tokens) for each in (*inputs, reference(stored, *inputs)))
    return [
        Batch([each.clone() for each in own], expected.clone())
        for *own, expected in zip(*pieces, strict=True)
    ]


def in_turns(
    batches: Sequence[Batch], runs: Sequence[Callable[[], Any]], read: Callable[[int, Any], Tensor]
) -> Side:
    """Each run waits for its batch. `read` gives a result from its turn and what its run gave."""

    def verify(results: list[Any]) -> None:
        for turn, batch in enumerate(batches):
            check_rows(batch.expected, read(turn, results[turn]), ALLOWANCE)

    return looped(lambda: [run() for run in runs], verify, len(runs))


def on_gemmd(
    gpu: gemmd.Connection, stored: Weights, batches: Sequence[Batch], from_host: bool = False
) -> Side:
    """Inputs and results are resident, or else in regions."""
    gate_up, down = stored
    stack, hidden = (slice(None),) * (len(down.shape) - 2), down.shape[-1]
    gate, up = (gate_up[(*stack, half)].mT for half in (slice(hidden), slice(hidden, None)))

    def place(tensor: Tensor) -> Any:
        if from_host:
            return gpu.empty(tensor.shape, tensor.dtype).copy_(tensor)
        return gpu.put(tensor.cpu())

    create, runs = gpu.empty if from_host else gpu.tensor, []
    outs = [create(batch.expected.shape, torch.bfloat16) for batch in batches]
    for batch, out in zip(batches, outs, strict=True):
        inputs = [place(each) for each in batch.inputs]
        runs.append(
            Packed.layer(gpu, inputs, up, down.mT, gate=gate, activation="silu", out=out).run
        )
    return in_turns(
        batches, runs, lambda turn, _: outs[turn] if from_host else fetch(gpu, outs[turn])
    )


def on_device(batches: Sequence[Batch], enqueues: Sequence[Callable[[], Tensor]]) -> Side:
    wait = waiter(str(batches[0].expected.device))

    def run(enqueue: Callable[[], Tensor]) -> Tensor:
        result = enqueue()
        wait()
        return result

    return in_turns(batches, [partial(run, each) for each in enqueues], lambda _, result: result)


def with_copies(batch: Batch, enqueue: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """The batch comes from pinned memory, and the result goes there."""
    x = batch.inputs[0]
    *sources, out = (
        torch.empty(each.shape, dtype=each.dtype, pin_memory=x.is_cuda).copy_(each)
        for each in (*batch.inputs, x)
    )

    def enqueue_all() -> Tensor:
        for target, source in zip(batch.inputs, sources, strict=True):
            target.copy_(source, non_blocking=True)
        return out.copy_(enqueue(), non_blocking=True)

    return enqueue_all


def on_pytorch(stored: Weights, batches: Sequence[Batch], from_host: bool = False) -> Side:
    """With a CUDA graph for each batch."""
    place, layer = str(stored[0].device), partial(mlp, *stored)
    if stored[0].ndim == 3:
        experts = torch.arange(len(stored[0]), dtype=torch.int32, device=place)
        numbers = torch.arange(batches[0].inputs[1].numel(), device=place)
        layer = partial(moe, *stored, experts, numbers)
    enqueues = [graphed(partial(layer, *batch.inputs), place) for batch in batches]
    return on_device(batches, [*map(with_copies, batches, enqueues)] if from_host else enqueues)
