"""Times products as one client gets them from a daemon, against cuBLAS and CUTLASS."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from .cublas_grouped import CublasGrouped
from .harness.bench import Bench, Matrix
from .harness.calls import PRODUCTS, Packed, in_turn
from .harness.case import Case, Target
from .harness.sides import OURS, Side, Sides, check_product, looped

MIXED_COUNT, MIXED_SEED, MIXED_MULTIPLE = 256, 1, 64


@dataclass
class Product:
    a: Matrix
    b: Matrix
    d: Matrix

    @classmethod
    def random(cls, bench: Bench, m: int, n: int, k: int) -> "Product":
        return cls(bench.normal(m, k), bench.weight(n, k), bench.zeros(m, n))


def packed(bench: Bench, products: Sequence[Product], sizes: Any = None) -> Packed:
    operands = [(one.a.resident, one.b.resident, {"out": one.d.resident}) for one in products]
    return Packed.products(bench.gpu, operands, sizes)


def on_gemmd(
    bench: Bench, run: Callable[[], object], products: Sequence[Product], count: int = PRODUCTS
) -> Side:
    def verify(_: object) -> None:
        for product in products:
            check_product(bench.fetch(product.a), product.b.local, bench.fetch(product.d))

    return looped(run, verify, count)


def on_cublas(
    bench: Bench, run: Callable[[], object], products: Sequence[Product], count: int = PRODUCTS
) -> Side:
    def verify(_: object) -> None:
        for product in products:
            check_product(product.a.local, product.b.local, product.d.local)

    bench.require_cuda()
    return looped(run, verify, count)


def multiply_each(products: Sequence[Product]) -> None:
    for product in products:
        torch.mm(product.a.local, product.b.local, out=product.d.local)
    torch.cuda.synchronize()


def dense(bench: Bench, shape: tuple[int, int, int]) -> Sides:
    m, n, k = bench.scaled(*shape)
    sets = [Product.random(bench, m, n, k) for _ in range(bench.sets(2 * (m + n) * k))]
    return {
        OURS: partial(on_gemmd, bench, packed(bench, in_turn(sets)).run, sets),
        "cuBLAS": partial(on_cublas, bench, partial(multiply_each, in_turn(sets)), sets),
    }


def group_sizes(rows: int, groups: int) -> list[int]:
    """As in the kernels suite."""
    weights = [(37 * group % groups + 1) ** -0.7 for group in range(groups)]
    others = [math.floor(rows * weight / sum(weights)) for weight in weights[1:]]
    return [rows - sum(others), *others]


def ragged(bench: Bench, groups: int, shape: tuple[int, int, int]) -> Sides:
    m, n, k = bench.scaled(*shape)
    sets = [
        Product(bench.normal(m, k), bench.weight(groups, n, k), bench.zeros(m, n))
        for _ in range(bench.sets(2 * (m + groups * n) * k))
    ]
    sizes = group_sizes(m, groups)
    offsets = torch.tensor(list(itertools.accumulate(sizes)), dtype=torch.int32, device=bench.place)

    def side(run: Callable[[], object], result: Callable[[Matrix], torch.Tensor]) -> Side:
        def verify(_: object) -> None:
            for one in sets:
                blocks = one.a.local.split(sizes), one.b.local, result(one.d).split(sizes)
                for a, b, d in zip(*blocks, strict=True):
                    check_product(a, b, d)

        return looped(run, verify, PRODUCTS)

    def run_cutlass() -> None:
        bench.require_cuda()
        for product in in_turn(sets):
            product.d.local = torch._grouped_mm(product.a.local, product.b.local, offs=offsets)
        torch.cuda.synchronize()

    call = packed(bench, in_turn(sets), bench.gpu.put(np.array(sizes, np.int32)))
    return {
        OURS: partial(side, call.run, bench.fetch),
        "CUTLASS": partial(side, run_cutlass, lambda d: d.local),
    }


def mixed_shapes() -> list[tuple[int, int, int]]:
    """The kernels suite's `mixed-small`, from the same Mersenne twister."""
    words = np.random.RandomState(MIXED_SEED).randint(0, 2**32, (MIXED_COUNT, 3), np.uint32)
    return [
        (1 + m % 64, MIXED_MULTIPLE * (1 + n % 16), MIXED_MULTIPLE * (1 + k % 16))
        for m, n, k in words.tolist()
    ]


def mixed(bench: Bench) -> Sides:
    """A whole list counts as a product. Its inputs alone are three times the L2 cache."""
    products = [Product.random(bench, *bench.scaled(*shape)) for shape in mixed_shapes()]

    def grouped() -> Side:
        bench.require_cuda()
        call = CublasGrouped(*([getattr(one, name).local for one in products] for name in "abd"))
        return on_cublas(bench, partial(call.repeat, PRODUCTS), products)

    run = partial(packed(bench, products).repeat, PRODUCTS)
    return {OURS: partial(on_gemmd, bench, run, products), "cuBLAS grouped": grouped}


def chain(bench: Bench) -> Sides:
    (width,) = bench.scaled(1024)
    chains = []
    for _ in range(bench.sets(2 * PRODUCTS * width**2)):
        rows = [bench.normal(1, width), *(bench.zeros(1, width) for _ in range(PRODUCTS))]
        chains.append(
            [Product(a, bench.weight(width, width), d) for a, d in itertools.pairwise(rows)]
        )
    lists = [[[getattr(link, name).resident for link in one] for name in "abd"] for one in chains]
    links = list(itertools.chain(*chains))

    def run_ours() -> None:
        for a, b, d in lists:
            bench.gpu.grouped_matmul(a, b, out=d)

    def run_cublas() -> None:
        for one in chains:
            multiply_each(one)

    return {
        OURS: partial(on_gemmd, bench, run_ours, links, len(links)),
        "cuBLAS": partial(on_cublas, bench, run_cublas, links, len(links)),
    }


def array(bench: Bench, rows: int) -> Sides:
    m, width = bench.scaled(rows, 4096)
    sets = range(bench.sets(4 * (m + width) * width))
    inputs = [torch.randn(m, width, device=bench.place) for _ in sets]
    weights = [torch.randn(width, width, device=bench.place) * width**-0.5 for _ in sets]
    residents = [bench.gpu.put(weight.cpu().numpy()).T for weight in weights]

    def side(arrays: list[Any], options: list[dict[str, Any]]) -> Side:
        def multiply(turn: int) -> Any:
            return bench.gpu.matmul(arrays[turn], residents[turn], **options[turn])

        def run() -> None:
            for turn in sets:
                multiply(turn)

        def verify(_: object) -> None:
            for turn in sets:
                check_product(inputs[turn], weights[turn].T, multiply(turn), allowance=1e-3)

        return looped(run, verify, len(sets))

    def with_regions() -> Side:
        regions = [bench.gpu.empty((m, width)) for _ in sets]
        for region, values in zip(regions, inputs, strict=True):
            region[...] = values.cpu().numpy()
        return side(regions, [{"out": bench.gpu.empty((m, width))} for _ in sets])

    ordinary = [np.array(values.cpu().numpy()) for values in inputs]
    return {OURS: partial(side, ordinary, [{} for _ in sets]), "regions": with_regions}


DENSE, RAGGED = Target("served-dense", 0.97), Target("served-ragged", mean=1.10)
ARRAY = Target("array", 0.4)


def layer(name: str, groups: int, *shape: int) -> Case:
    return Case(f"served-{name}", partial(ragged, groups=groups, shape=shape), ["CUTLASS"], RAGGED)


CASES = [
    Case("served-8192", partial(dense, shape=(8192, 8192, 8192)), ["cuBLAS"], DENSE),
    Case("served-4096", partial(dense, shape=(4096, 4096, 4096)), ["cuBLAS"], DENSE),
    Case("served-4096x4096x1024", partial(dense, shape=(4096, 4096, 1024)), ["cuBLAS"], DENSE),
    layer("mixtral-up", 8, 8192, 28672, 4096),
    layer("dsv3-up", 32, 8192, 4096, 7168),
    layer("qwen3-up", 128, 32768, 1536, 2048),
    layer("qwen3-down", 128, 32768, 2048, 768),
    Case("served-mixed-small", mixed, ["cuBLAS grouped"], Target("served-mixed-small", 1.0)),
    Case("served-chain", chain, ["cuBLAS"], Target("served-chain", 1.0)),
    Case("array-128", partial(array, rows=128), ["regions"], ARRAY),
    Case("array-4096", partial(array, rows=4096), ["regions"], ARRAY),
]
