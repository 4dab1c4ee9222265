import os

import numpy as np
import pytest
import torch
from checks import assert_equal, integers, wide
from daemons import DEVICE, Daemon
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from quantized_reference import FORMATS, sample

import gemmd

SEED = int(os.environ.get("GEMMD_TEST_SEED", "1"))
TYPES = (np.float16, bfloat16, np.float32, np.float64, np.int8, float8_e4m3fn, float8_e5m2)


def assert_best(found, scores, k, largest=True):
    """NumPy's stable sort puts NaN last, and takes both zeros as equal."""
    values, ids = found
    expected = np.argsort(-scores if largest else scores, axis=-1, kind="stable")[..., :k]
    assert_equal(ids, expected, np.int64)
    assert values.dtype == scores.dtype
    assert np.array_equal(values, np.take_along_axis(scores, expected, -1), equal_nan=True)


class Search:
    """A random search whose scores are exact on any device, and have many ties."""

    def __init__(self, gpu, seed):
        self.gpu, self.random = gpu, np.random.default_rng([SEED, seed])
        dtype = self.pick(*TYPES)
        self.dtype = np.float64 if dtype is np.float64 else np.float32
        m, n = self.pick(
            *((self.size(), self.size()) for _ in range(12)),
            (self.pick(1, 3), self.random.integers(65000, 140000)),
            (self.random.integers(1, 20), self.random.integers(2000, 9000)),
            (self.random.integers(257, 600), self.size()),
        )
        depth = self.size() if m * n < 20000 else self.random.integers(1, 9)
        self.k = min(n, self.pick(0, 1, 10, 2048, *self.random.integers(2, [40, 40, 300, 2048])))
        self.a, self.b = (self.random.integers(-3, 4, (r, depth)).astype(dtype) for r in (m, n))
        self.options = {"alpha": self.pick(1, 1, 1, -0.5, 2, 0), "largest": self.pick(True, False)}
        self.vectors = {
            "scale_a": self.pick(None, self.powers(1), self.powers(m)),
            "scale_b": self.pick(None, self.powers(1), self.powers(n)),
            "bias": self.pick(None, self.bias(n), self.bias(n)),
        }

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return self.pick(0, 1, 64, 300, *self.random.integers(2, 90, 12))

    def powers(self, count):
        return self.random.choice(np.float32([-1, 0.25, 1, 2]), count)

    def bias(self, n):
        rising = np.arange(n, dtype=self.dtype)
        bias = self.pick(rising, -rising, 0 * rising, self.random.permutation(rising))
        is_special = self.random.random(n) < self.pick(0, 0.01, 0.99)
        special = self.random.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0], n)
        return np.where(is_special, special, bias).astype(self.dtype)

    def scores(self):
        scale_a, scale_b, bias = self.vectors.values()
        scores = wide(self.a) @ wide(self.b).T * self.options["alpha"]
        scores *= 1 if scale_a is None else scale_a[:, None]
        scores *= 1 if scale_b is None else scale_b
        return (scores + (0 if bias is None else bias)).astype(self.dtype)

    def placed(self, array, places=("memory", "region", "tensor", "set")):
        if array.ndim == 2 and self.pick(True, False):
            return self.placed_in_rows(np.ascontiguousarray(array.T), self.pick(*places)).T
        return self.placed_in_rows(array, self.pick(*places))

    def placed_in_rows(self, array, place):
        if place == "region":
            region = self.gpu.empty(array.shape, array.dtype)
            region[...] = array
            return region
        if place == "memory":
            return array
        return self.gpu.put(array, "topk-operand" if place == "set" else None)

    def out(self, dtype):
        array = np.full((len(self.a), self.k), 7, dtype)
        return self.pick(None, self.placed(array, ("memory", "region", "tensor")))

    def run(self):
        vectors = {name: self.placed(v) for name, v in self.vectors.items() if v is not None}
        a, b, out = self.placed(self.a), self.placed(self.b.T), map(self.out, (self.dtype, "i8"))
        found = self.gpu.topk(a, b, self.k, out=tuple(out), **self.options, **vectors)
        return [self.gpu.get(each) if isinstance(each, gemmd.Tensor) else each for each in found]


def test_random_searches_agree_with_a_stable_sort(each_gpu):
    for seed in range(60):
        search = Search(each_gpu, seed)
        assert_best(search.run(), search.scores(), search.k, search.options["largest"])


@pytest.mark.parametrize("dtype", [bfloat16, np.float64])
def test_it_is_exact_for_the_scores_that_a_product_gives(gpu, dtype):
    random = np.random.default_rng(SEED)
    queries, corpus = (random.standard_normal((rows, 24)).astype(dtype) for rows in (5, 70001))
    resident, wanted = gpu.put(corpus).T, np.float64 if dtype is np.float64 else np.float32
    scores = gpu.matmul(queries, resident, alpha=0.3, out_dtype=wanted, row_invariant=True)
    for k, largest in ((10, True), (2048, False)):
        assert_best(gpu.topk(queries, resident, k, alpha=0.3, largest=largest), scores, k, largest)


@pytest.mark.parametrize("format", FORMATS)
def test_a_quantised_corpus_gives_what_its_values_give(gpu, format):
    random = np.random.default_rng(SEED)
    n = 66000 if format == "gptq" else 300
    corpus = sample(random, format, n, 32, group=16, is_ordered=False)
    queries = random.standard_normal((3, 32)).astype(bfloat16)
    scores = gpu.matmul(
        queries, corpus.values.astype(bfloat16).T, out_dtype="f32", row_invariant=True
    )
    assert_best(gpu.topk(queries, corpus.weight(gpu.put).T, 100), scores, 100)


@pytest.mark.parametrize(("m", "n", "depth"), [(300, 130, 130), (2, 66000, 2)])
def test_scales_in_blocks_follow_the_rounds_and_the_blocks(gpu, m, n, depth):
    a, b = integers(m, depth, dtype=float8_e4m3fn), integers(n, depth, dtype=float8_e4m3fn).T
    blocks = -(-depth // 128)
    scales = {"scale_a": integers(m, blocks), "scale_b": integers(blocks, -(-n // 128))}
    scores = gpu.matmul(a, b, **scales, scale_block=128)
    assert_best(gpu.topk(a, b, 100, **scales, scale_block=128), scores, 100)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_kind_of_number_has_its_place_and_keeps_its_sign(gpu, dtype, largest):
    limits = np.finfo(dtype)
    magnitudes = [np.nan, np.inf, limits.max, 1 + limits.eps, 1, limits.smallest_subnormal, 0]
    scores = np.array([[sign * each for each in magnitudes for sign in (-1, 1, -1)]], dtype)
    a, b = np.zeros((1, 1), dtype), np.ones((1, scores.size), dtype)
    values, ids = gpu.topk(a, b, scores.size, alpha=-1, bias=scores, largest=largest)
    assert_best((values, ids), scores, scores.size, largest)
    assert np.array_equal(np.signbit(values[:, :-3]), np.signbit(scores[0, ids[:, :-3]]))


@pytest.mark.parametrize("k", [5, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_odd_numbers_at_the_last_place_of_a_long_row(gpu, dtype, k):
    """A row is nearly all of one kind, so that kind decides what is worth keeping."""
    random, tiny, n = np.random.default_rng(SEED), np.finfo(dtype).smallest_subnormal, 20003
    kinds = np.array([np.nan, np.inf, 0, tiny, -np.nan, -np.inf, -0.0, -tiny], dtype)
    a, b = np.zeros((1, 1), dtype), np.ones((1, n), dtype)
    for kind in kinds[:4]:
        scores = kind * random.choice(np.array([-1, 1, 2], dtype), (1, n))
        scores[0, random.choice(n, 9)] = random.choice(kinds, 9)
        for largest in (True, False):
            found = gpu.topk(a, b, k, alpha=-1, bias=scores, largest=largest)
            assert_best(found, scores, k, largest)


@pytest.mark.parametrize("k", [1, 2048])
def test_sorted_and_equal_scores_over_several_blocks(gpu, k):
    a, corpus = np.float32([[1], [-1], [0]]), np.arange(200000, dtype=np.float32)[None]
    assert_best(gpu.topk(a, corpus, k), a @ corpus, k)


@pytest.mark.parametrize(
    ("dtype", "m", "k"),
    [(bfloat16, 250, 3), (np.int8, 37, 10), (float8_e4m3fn, 9, 300), (np.float32, 131, 2)],
)
def test_few_of_a_long_corpus_beat_the_best_so_far(gpu, dtype, m, k):
    random = np.random.default_rng(SEED)
    a, b = (random.integers(-15, 16, (rows, 8)).astype(dtype) for rows in (m, 50021))
    for largest in (True, False):
        found = gpu.topk(a, b.T, k, largest=largest)
        assert_best(found, a.astype(np.float32) @ b.T.astype(np.float32), k, largest)


def test_a_deep_product_is_cut_in_k_too(gpu):
    a, corpus = integers(3, 70000, dtype=np.int8), integers(260, 70000, dtype=np.int8)
    assert_best(gpu.topk(a, corpus.T, 5), a.astype(np.float32) @ corpus.T.astype(np.float32), 5)


def test_large_results_arrive_whole(either):
    a, b = integers(301, 2), integers(2, 1100)
    out = np.empty((301, 1001), np.float32), np.empty((1001, 301), np.int64).T
    assert_best(either.topk(a, b, 1001, out=out), a @ b, 1001)


def test_the_scores_need_not_fit_the_device():
    a, b = np.ones((256, 1), np.float32), np.zeros((1, 70000), np.float32)
    b[0, [5, 69999]] = 1, 2
    quota = "[defaults]\nmax_device_bytes = 48MiB\n"
    with Daemon(quota) as daemon, gemmd.connect(daemon.endpoint) as gpu:
        assert gpu.topk(a, b, 3)[1].tolist() == [[69999, 5, 0]] * 256
        with pytest.raises(gemmd.QuotaError):
            gpu.matmul(a, b)


@pytest.mark.skipif(DEVICE == "cpu", reason="rows are invariant on a GPU")
def test_a_query_finds_the_same_alone_and_among_many(gpu):
    random = np.random.default_rng(SEED)
    queries, corpus = (random.standard_normal((r, 4096)).astype(bfloat16) for r in (700, 3000))
    resident = gpu.put(corpus).T
    alone, among = gpu.topk(queries[333], resident, 100), gpu.topk(queries, resident, 100)
    assert [each.tobytes() for each in alone] == [each[333].tobytes() for each in among]


def test_leading_axes_and_torch_tensors_are_kept(gpu):
    a, b = torch.from_numpy(integers(3, 2, 4)).transpose(0, 1), integers(4, 9)
    values, ids = gpu.topk_async(a, b, np.int32(5)).result()
    assert_best((values.numpy(), ids.numpy()), a.numpy() @ b, 5)
    assert_best(
        gpu.topk(a[0, 0].numpy(), b, 2, bias=list(range(9))),
        a[0, 0].numpy() @ b + np.arange(9, dtype=np.float32),
        2,
    )


def test_its_ids_feed_a_take_without_leaving_the_daemon(gpu):
    queries, corpus = integers(6, 8), integers(500, 8)
    resident, ids = gpu.put(corpus), gpu.tensor((6, 3), np.int64)
    search = gpu.topk_async(queries, resident.T, 3, out=(None, ids))
    rows = gpu.take(resident, ids)
    assert_equal(np.einsum("qd,qkd->qk", queries, rows), search.result()[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 2049}, "k is 2049, but must be from 0 to 2048"),
        ({"k": -1}, "k is -1, but must be from 0 to 2048"),
        ({"k": 6}, "k is 6, but b has 5 columns"),
        ({"b": integers(5, 4)}, r"a has shape \(3, 4\) but b has shape \(5, 4\); did you mean"),
        ({"b": integers(2, 4, 5)}, r"b has shape \(2, 4, 5\), but must be a matrix"),
        ({"b": integers(4, 5, dtype=np.float16)}, "A is f32 but B is f16"),
        ({"bias": integers(2)}, "bias is 1x2, but must be a vector of 5"),
        ({"scale_b": integers(5, 1)}, r"scale_b has shape \(5, 1\)"),
        ({"out": integers(3, 2)}, "out must be a pair"),
        ({"out": (integers(3, 3), None)}, r"out has shape \(3, 3\) but the result has"),
        ({"out": (integers(3, 2, dtype=np.float16), None)}, "top-k of f32 are f32, but D is f16"),
        ({"out": (None, integers(3, 2, dtype=np.int32))}, "ids are int32 3x2, but must be int64"),
    ],
)
def test_a_search_that_does_not_fit_together_is_refused(gpu, change, message):
    with pytest.raises(gemmd.InvalidError, match=message):
        gpu.topk(**{"a": integers(3, 4), "b": integers(4, 5), "k": 2} | change)


def test_outputs_may_overlap_neither_each_other_nor_an_input(gpu):
    a, b = integers(3, 2, dtype=np.float64), integers(2, 5, dtype=np.float64)
    with pytest.raises(gemmd.InvalidError, match="ids overlaps D"):
        gpu.topk(a, b, 2, out=(both := a.copy(), both.view(np.int64)))
    with pytest.raises(gemmd.InvalidError, match="ids overlaps A"):
        gpu.topk(a, b, 2, out=(None, a.view(np.int64)))
    with pytest.raises(gemmd.InvalidError, match="D overlaps A"):
        gpu.topk(resident := gpu.put(a), b, 2, out=(resident, None))


def test_a_refused_search_fails_the_writes_of_both_outputs(gpu):
    out = gpu.tensor((3, 2), np.float32), gpu.tensor((3, 2), np.int64)
    with pytest.raises(gemmd.InvalidError, match="A is f32 but B is f16"):
        gpu.topk(integers(3, 4), integers(4, 5, dtype=np.float16), 2, out=out)
    for tensor in out:
        with pytest.raises(gemmd.Error, match="last write failed"):
            gpu.get(tensor)
    gpu.topk(a := integers(3, 4), b := integers(4, 5), 2, out=out)
    assert_best([gpu.get(tensor) for tensor in out], a @ b, 2)
