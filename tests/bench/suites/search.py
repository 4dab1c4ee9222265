"""Times exact searches of 2^20 f16 vectors of 768 through a daemon, against the faster of PyTorch
and FlashLib, and over tcp against faiss-cpu."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import gemmd

from .harness.bench import Bench
from .harness.calls import waiter
from .harness.case import CROWDED, Case, Target
from .harness.sides import OURS, Side, Sides, WrongError, looped

VECTORS, WIDTH, PIECES, CLIENTS = 2**20, 768, 1000, 14
MOST_K = 1024
ALLOWANCE = 2**-9  # Of a query's length. A peer may round its scores to f16.
SET_NAME = "corpus"


def unit_vectors(count: int, width: int, place: str) -> Tensor:
    """The same for the same shape and device, in any process."""
    generator = torch.Generator(place).manual_seed(count)
    vectors = torch.randn(count, width, dtype=torch.float16, device=place, generator=generator)
    return vectors.div_(vectors.norm(dim=1, keepdim=True))


def draw_corpus(bench: Bench) -> Tensor:
    return unit_vectors(max(VECTORS // bench.scale, 2 * MOST_K), *bench.scaled(WIDTH), bench.place)


def all_scores(queries: Tensor, corpus: Tensor) -> Tensor:
    return torch.cat([queries.float() @ piece.float().T for piece in corpus.split(2**16)], 1)


@dataclass
class Search:
    queries: Tensor
    k: int
    scores: Tensor

    @classmethod
    def of(cls, queries: Tensor, k: int, corpus: Tensor) -> "Search":
        return cls(queries, k, all_scores(queries, corpus))

    def check(self, ids: Any) -> None:
        """Each place must hold a vector of its own, with about the score that belongs there."""
        ids = torch.as_tensor(ids).long()
        if ids.min() < 0 or ids.max() >= self.scores.shape[1]:
            raise WrongError(f"WRONG: its ids run from {ids.min()} to {ids.max()}")
        ids, lengths = ids.to(self.scores.device), self.queries.float().norm(dim=1, keepdim=True)
        errors = (self.scores.gather(1, ids) - self.scores.topk(self.k).values).abs() / lengths
        if not errors.max() <= ALLOWANCE or (ids.sort().values.diff() == 0).any():
            raise WrongError(f"WRONG by up to {errors.max():g} in a score, or an id stands twice")

    def side(self, find: Callable[[], Any], count: int = 1, place: str = "cpu") -> Side:
        """`find` gives the values and the ids, and may only enqueue its work on that device."""
        wait = waiter(place)
        return looped(lambda: (find(), wait())[0], lambda found: self.check(found[1]), count)

    def on_gemmd(self, gpu: gemmd.Connection) -> Side:
        """The queries and results are on the device, as a peer's are."""
        a, b, shape = gpu.put(self.queries.cpu()), gpu.open(SET_NAME).T, (len(self.queries), self.k)
        out = gpu.tensor(shape, torch.float32), gpu.tensor(shape, torch.int64)
        find = partial(gpu.topk, a, b, self.k, out=out)
        return looped(find, lambda _: self.check(gpu.get(out[1])))

    def on_pytorch(self, corpus: Tensor) -> Side:
        queries, b = self.queries.to(corpus.device), corpus.T
        return self.side(lambda: (queries @ b).topk(self.k), place=str(corpus.device))

    def on_flashlib(self, bench: Bench, corpus: Tensor) -> Side:
        """It finds the nearest by distance, which for a corpus of unit vectors are the same."""
        bench.require_cuda()
        flash_knn = importlib.import_module("flashlib").flash_knn
        return self.side(partial(flash_knn, self.queries, corpus, self.k), place=bench.place)


def draw_queries(count: int, corpus: Tensor, order: str = "") -> Tensor:
    """For a rising corpus they all point one way, so that it rises for each of them."""
    width, place = corpus.shape[1], str(corpus.device)
    if order != "rising":
        return unit_vectors(count, width, place)
    return (
        torch.linspace(1, 2, count, device=place)[:, None] * unit_vectors(1, width, place)
    ).half()


def store_corpus(bench: Bench, order: str) -> Tensor:
    corpus = draw_corpus(bench)
    if order == "rising":
        corpus = corpus[all_scores(draw_queries(1, corpus, order), corpus)[0].argsort()]
    if order == "appended":
        for piece in corpus.cpu().tensor_split(max(PIECES // bench.scale, 2)):
            bench.gpu.append(SET_NAME, piece)
    else:
        bench.gpu.put(corpus.cpu(), SET_NAME)
    return corpus


def alone(bench: Bench, count: int, k: int, order: str) -> Sides:
    corpus = bench.keep(store_corpus, order)
    search = Search.of(draw_queries(*bench.scaled(count), corpus, order), *bench.scaled(k), corpus)
    return {
        OURS: partial(search.on_gemmd, bench.gpu),
        "PyTorch": partial(search.on_pytorch, corpus),
        "FlashLib": partial(search.on_flashlib, bench, corpus),
    }


def gemmd_client(endpoint: str, search: Search) -> Side:
    return search.on_gemmd(gemmd.connect(endpoint, timeout=60))


def pytorch_client(shape: tuple[int, int], place: str, search: Search) -> Side:
    torch.cuda.set_device(place)
    return search.on_pytorch(unit_vectors(*shape, place))


def shared(bench: Bench) -> Sides:
    corpus = bench.keep(store_corpus, "")
    queries = draw_queries(bench.options.clients or CLIENTS, corpus)
    pairs = zip(queries.split(1), all_scores(queries, corpus).split(1), strict=True)
    searches = [Search(query.cpu(), 10, scores.cpu()) for query, scores in pairs]

    def crowd(kind: str, client: Callable[[Search], Side]) -> Side:
        recipes = [partial(client, search) for search in searches]
        return bench.start_crowd(bench.for_case, kind, recipes).side()

    return {
        OURS: partial(crowd, OURS, partial(gemmd_client, bench.endpoint)),
        "MPS": partial(crowd, "MPS", partial(pytorch_client, tuple(corpus.shape), bench.place)),
    }


class Remote:
    """The corpus in a daemon that is reached over tcp, and in FAISS."""

    def __init__(self, bench: Bench) -> None:
        endpoint = bench.start_daemon(bench.while_kept, tcp=True).tcp
        self.gpu = bench.while_kept.enter_context(gemmd.connect(endpoint, timeout=60))
        self.corpus = draw_corpus(bench)
        self.resident = self.gpu.put(self.corpus.cpu(), SET_NAME)

    @functools.cached_property
    def index(self) -> Any:
        """It has f32, and all the processors."""
        faiss = importlib.import_module("faiss")
        faiss.omp_set_num_threads(len(os.sched_getaffinity(0)))
        index = faiss.IndexFlatIP(self.corpus.shape[1])
        index.add(self.corpus.float().cpu().numpy())
        return index


def remote(bench: Bench, count: int) -> Sides:
    """Queries and results are in the client's memory."""
    far = bench.keep(Remote)
    search = Search.of(draw_queries(count, far.corpus), 10, far.corpus)
    queries = search.queries.cpu().numpy()
    return {
        OURS: lambda: search.side(partial(far.gpu.topk, queries, far.resident.T, search.k), count),
        "faiss-cpu": lambda: search.side(
            partial(far.index.search, queries.astype("f4"), search.k), count
        ),
    }


def top(k: int, count: int, must: float, order: str = "") -> Case:
    name, make = (
        f"top{k}-{count}-{order}".rstrip("-"),
        partial(alone, count=count, k=k, order=order),
    )
    return Case(name, make, ["PyTorch", "FlashLib"], Target(name, must))


# Cases with the same corpus stand together. FlashLib may hang on a large k, so those come last.
CASES = [
    top(10, 64, 1.0, "rising"),
    top(10, 64, 1.0, "appended"),
    top(10, 1, 1.0),
    top(10, 64, 1.5),
    top(10, 1024, 3.0),
    Case("top10-shared", shared, ["MPS"], Target("top10-shared", 5), "1/s", CROWDED),
    top(100, 64, 1.0),
    top(MOST_K, 64, 1.0),
    Case("remote-1", partial(remote, count=1), ["faiss-cpu"], unit="1/s"),
    Case("remote-64", partial(remote, count=64), ["faiss-cpu"], unit="1/s"),
]
