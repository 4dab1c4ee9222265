"""Times products with quantised weights through a daemon, against Humming, PyTorch and our bf16."""

import functools
import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import gemmd

from . import feed_forward
from .harness.bench import Bench
from .harness.calls import PRODUCTS, Packed, graphed, in_turn, waiter
from .harness.case import Case, Target
from .harness.sides import OURS, Side, Sides, check_product, check_rows, looped
from .quantised_weights import BLOCK, FORMATS, MX_BLOCK, Stored, fp8, mxfp4

N, K, HEIGHTS = 14336, 4096, (1, 16, 128, 4096)
ALLOWANCE = 1 / 32
HUMMING, SCALED_MM, CUBLAS, OUR_BF16 = "Humming", "PyTorch", "cuBLAS in bf16", "gemmd in bf16"
HUMMING_CONFIGS = {
    "int4": {"dtype": "uint4", "group_size": BLOCK},
    "mxfp4": {"dtype": "float4e2m1", "group_size": MX_BLOCK, "scale_dtype": "float8e8m0"},
}


class Weight:
    """Each side has so many copies of it that none is found in the cache."""

    def __init__(self, bench: Bench, format: str) -> None:
        self.bench, self.format = bench, format
        self.n, self.k = bench.scaled(N, K)
        self.stored = FORMATS[format](self.n, self.k, bench.place)
        planes, count = self.stored.planes(), bench.sets(self.stored.data.nbytes)
        self.copies = [bench.gpu.put(planes, f"weight-{index}") for index in range(count)]

    @functools.cached_property
    def humming_layers(self) -> list[Any]:
        layer_type = importlib.import_module("humming.layer").HummingLayer
        config, layers = HUMMING_CONFIGS[self.format], []
        for _ in self.copies:
            layers.append(layer_type(self.n, self.k, {**config}, torch_dtype=torch.bfloat16).cuda())
            layers[-1].load_from_unquantized(self.stored.values.bfloat16())
            layers[-1].transform()
        return layers

    def on_gemmd(self, a: Any, a_values: Tensor, b: Callable[[gemmd.Set], dict[str, Any]]) -> Side:
        """`b` gives the keywords for a copy, and its B among them."""
        bench, products = self.bench, []
        outs = [bench.zeros(len(a_values), self.n) for _ in self.copies]
        for copy, out in zip(self.copies, outs, strict=True):
            options = b(copy) | {"out": out.resident}
            products.append((a, options.pop("b"), options))

        def verify(_: object) -> None:
            for out in outs[0], outs[-1]:
                check_product(a_values, self.stored.values.T, bench.fetch(out), ALLOWANCE)

        return looped(Packed.products(bench.gpu, in_turn(products)).run, verify, PRODUCTS)

    def on_peer(
        self, products: list[Callable[[], Tensor]], verify: Callable[[Tensor], None]
    ) -> Side:
        """As many products as ours has in a call are in one CUDA graph."""
        replay = graphed(lambda: [each() for each in in_turn(products)][-1], self.bench.place)
        wait = waiter(self.bench.place)
        return looped(lambda: (replay(), wait())[0], verify, PRODUCTS)

    def on_humming(self, x: Tensor) -> Side:
        """It quantises the values anew, so its result need only be near theirs."""
        self.bench.require_cuda()
        verify = partial(check_rows, x.float() @ self.stored.values.T, allowance=1 / 4)
        return self.on_peer([partial(layer, x) for layer in self.humming_layers], verify)

    def on_cublas(self, x: Tensor) -> Side:
        self.bench.require_cuda()
        copies = [self.stored.values.bfloat16().T for _ in self.copies]
        verify = partial(check_product, x, copies[0])
        return self.on_peer([partial(torch.mm, x, copy) for copy in copies], verify)

    def on_scaled_mm(self, x: Stored) -> Side:
        """It needs A's scales in columns."""
        self.bench.require_cuda()
        columns, (data, scales, values) = x.scales.T.contiguous().T, self.stored
        multiply = partial(torch._scaled_mm, x.data, out_dtype=torch.bfloat16)
        products = [
            partial(multiply, data.clone().T, columns, scales.clone().T) for _ in self.copies
        ]
        return self.on_peer(
            products, partial(check_product, x.values, values.T, allowance=ALLOWANCE)
        )


def weight_only(bench: Bench, m: int, format: str) -> Sides:
    def b(copy: gemmd.Set) -> dict[str, Any]:
        return {"b": gemmd.Quantized(format, copy["data"], copy["scales"]).T}

    weight = bench.keep(Weight, format)
    x = bench.normal(*bench.scaled(m), weight.k)
    name, peer = (CUBLAS, weight.on_cublas) if format == "fp8" else (HUMMING, weight.on_humming)
    return {OURS: partial(weight.on_gemmd, x.resident, x.local, b), name: partial(peer, x.local)}


def both_in_fp8(bench: Bench, m: int) -> Sides:
    """The peer has m padded to a multiple of 4."""
    weight, (m,) = bench.keep(Weight, "fp8"), bench.scaled(m)
    x = fp8(-(-m // 4) * 4, weight.k, bench.place, block_rows=1, deviation=1)
    a, scale_a = (bench.gpu.put(each[:m]) for each in x.planes().values())

    def b(copy: gemmd.Set) -> dict[str, Any]:
        scales = {"scale_a": scale_a, "scale_b": copy["scales"].T, "scale_block": BLOCK}
        return {"b": copy["data"].T, **scales}

    return {
        OURS: partial(weight.on_gemmd, a, x.values[:m], b),
        SCALED_MM: partial(weight.on_scaled_mm, x),
    }


class Experts:
    """The weights of the layers suite's `moe-oss` in MXFP4, and with the same values in bf16."""

    def __init__(self, bench: Bench) -> None:
        self.shape = shape = feed_forward.OSS.scaled(bench)
        self.local, self.quantised, self.plain = [], [], []
        sides = {"gate_up": (2 * shape.hidden, shape.width), "down": (shape.width, shape.hidden)}
        for name, (n, k) in sides.items():
            drawn = [mxfp4(n, k, bench.place) for _ in range(shape.experts)]
            stack = Stored(*map(torch.stack, zip(*drawn, strict=True)))
            self.local.append(stack.values.bfloat16())
            coded = bench.gpu.put(stack.planes(), name)
            self.quantised.append(gemmd.Quantized("mxfp4", coded["data"], coded["scales"]))
            self.plain.append(bench.gpu.put(self.local[-1].cpu(), f"{name}-bf16"))


def moe_oss(bench: Bench, tokens: int) -> Sides:
    experts = bench.keep(Experts)
    batches = feed_forward.draw_batches(experts.shape, experts.local, *bench.scaled(tokens))
    return {
        name: partial(feed_forward.on_gemmd, bench.gpu, weights, batches)
        for name, weights in ((OURS, experts.quantised), (OUR_BF16, experts.plain))
    }


def own_target(name: str, make: Callable[[Bench], Sides], peer: str, must: float) -> Case:
    return Case(name, make, [peer], Target(name, must) if must else None)


FOUR_BITS, FP8_BLOCKS = Target("4-bit", 0.85, 1.0), Target("fp8-blocks", 0.85, 1.0)

CASES = [
    *(
        Case(f"{format}-{m}", partial(weight_only, m=m, format=format), [HUMMING], FOUR_BITS)
        for format in HUMMING_CONFIGS
        for m in HEIGHTS
    ),
    *(Case(f"fp8-blocks-{m}", partial(both_in_fp8, m=m), [SCALED_MM], FP8_BLOCKS) for m in HEIGHTS),
    *(
        own_target(f"fp8-weight-{m}", partial(weight_only, m=m, format="fp8"), CUBLAS, must)
        for m, must in zip(HEIGHTS, (1.5, 1.5, 0, 0.9), strict=True)
    ),
    *(
        own_target(f"moe-oss-mxfp4-{tokens}", partial(moe_oss, tokens=tokens), OUR_BF16, must)
        for tokens, must in ((1, 2.0), (32, 2.5), (4096, 0.9))
    ),
]
