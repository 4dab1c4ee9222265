"""Quantised weights wherever a weight stands. Each result has the bits that its values give."""

import itertools
import os
import pickle

import numpy as np
import pytest
from checks import code_blocks
from quantized_reference import BF16, FORMATS, sample

import gemmd

SEED = int(os.environ.get("GEMMD_TEST_SEED", "1"))
_names = itertools.count()


@pytest.fixture
def random():
    return np.random.default_rng(SEED)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def assert_same(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert np.isfinite(expected.astype(np.float32)).all()
    assert result.tobytes() == expected.tobytes()


def in_set(gpu, plane):
    return gpu.put(plane, name=f"plane-{os.getpid()}-{next(_names)}")


def any_place(gpu, random):
    places = (
        lambda plane: plane,
        lambda plane: np.array(plane, order="F"),
        lambda plane: np.flip(np.flip(plane).copy()),
        lambda plane: np.stack([plane] * 2, -1)[..., 1],
        gpu.put,
        lambda plane: gpu.put(plane.T).T,
        lambda plane: in_set(gpu, plane),
    )
    return lambda plane: pick(random, *places)(np.asarray(plane))


def any_slice(random, length, *steps):
    if random.integers(2):
        return slice(None)
    start, stop = sorted(random.integers(0, length + 1, 2).tolist())
    step = pick(random, *steps)
    return slice(start, stop, step) if step > 0 else slice(stop, start, step)


def any_side(random):
    return int(pick(random, 1, random.integers(2, 40), random.integers(40, 300), 257, 530))


def any_options(random):
    return {
        "block": pick(random, (128, 128), (1, 128), (1, 1000), (1000, 1000), (7, 50)),
        "group": pick(random, 32, 64, 128, 24, 1000),
        "is_ordered": pick(random, True, False),
        "has_zeros": pick(random, True, False),
    }


def any_epilogue(random, m, n, dtype):
    options = {
        "alpha": 0.25,
        "bias": random.normal(size=n).astype(np.float32),
        "c": random.normal(size=(m, n)).astype(dtype),
        "scale_a": random.random(m).astype(np.float32),
        "scale_b": random.random(n).astype(np.float32),
        "activation": "silu",
    }
    return {name: value for name, value in options.items() if random.integers(3) == 0}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", ["dense", "stack", "list"])
def test_random_shapes_groups_views_places_and_epilogues(gpu, format, kind):
    random = np.random.default_rng([SEED, FORMATS.index(format), len(kind), ord(kind[0])])
    for _ in range(8):
        n, k, dtype = any_side(random), any_side(random), pick(random, BF16, np.float16)
        options, place = any_options(random), any_place(gpu, random)
        key = any_slice(random, n, 1, 2, 3, -1, -2), any_slice(random, k, 1)
        flip = pick(random, lambda w: w.mT, lambda w: w.mT, lambda w: w)
        if kind == "dense":
            given = sample(random, format, n, k, **options)
            weight, values = flip(given.weight(place)[key]), flip(given.values[key])
        else:
            given = sample(random, format, 4, n, k, **options)
            key = pick(random, slice(None), slice(1, 3), slice(None, None, -2)), *key
            weight, values = flip(given.weight(place)[key]), flip(given.values[key])
        assert weight.shape == values.shape
        m = int(pick(random, 1, 5, 33, 260))
        x = (random.normal(size=(m, values.shape[-2])) / 16).astype(dtype)
        epilogue = any_epilogue(random, m, values.shape[-1], dtype)
        if kind == "dense":
            assert_same(
                gpu.matmul(x, weight, **epilogue), gpu.matmul(x, values.astype(dtype), **epilogue)
            )
            continue
        sizes = random.multinomial(m, [1 / (len(values) + 1)] * (len(values) + 1))[:-1]
        assert_same(
            gpu.ragged_matmul(x, list(weight) if kind == "list" else weight, sizes, **epilogue),
            gpu.ragged_matmul(x, values.astype(dtype), sizes, **epilogue),
        )


@pytest.mark.parametrize("format", ["fp8", "gptq"])
def test_a_product_that_is_cut_into_slices(gpu, random, format):
    given = sample(random, format, 2, 520, 9000, group=128, is_ordered=False)
    weight, values = given.weight(gpu.put), given.values.astype(BF16)
    x = random.normal(size=(3, 9000)).astype(BF16)
    assert_same(gpu.matmul(x, weight[1].T), gpu.matmul(x, values[1].T))
    assert_same(gpu.ragged_matmul(x, weight.mT, [1, 2]), gpu.ragged_matmul(x, values.mT, [1, 2]))


def test_grouped_batched_and_ragged_k(gpu, random):
    given = [sample(random, format, 24, 72) for format in FORMATS]
    x = random.normal(size=(2, 3, 72)).astype(BF16)
    outs = [np.empty((2, 3, 24), BF16) for _ in given]
    gpu.grouped_matmul([x] * len(given), [each.weight().T for each in given], out=outs)
    for out, each in zip(outs, given, strict=True):
        weight, values = each.weight().T, each.values.T.astype(BF16)
        assert_same(out, gpu.matmul(x, values))
        assert_same(gpu.matmul(x[0, 0], weight), gpu.matmul(x[0, 0], values))
        assert_same(
            gpu.ragged_matmul(x[0], weight, [5, 0, 60], ragged="k"),
            gpu.ragged_matmul(x[0], values, [5, 0, 60], ragged="k"),
        )


@pytest.mark.parametrize("format", FORMATS)
def test_an_mlp_with_gate_and_up_as_halves(gpu, random, format):
    fused, down = sample(random, format, 144, 40), sample(random, format, 40, 72)
    x = (random.normal(size=(5, 40)) / 8).astype(BF16)

    def mlp(fused, down):
        return gpu.mlp(x, fused[72:].T, down.T, gate=fused[:72].T, activation="silu")

    values = fused.values.astype(BF16), down.values.astype(BF16)
    assert_same(mlp(fused.weight(gpu.put), down.weight()), mlp(*values))
    assert_same(mlp(fused.weight(), values[1]), mlp(*values))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("form", [lambda stack: stack, list], ids=["stacks", "lists"])
def test_an_expert_layer_with_gate_and_up_in_alternate_rows(gpu, random, format, form):
    fused = sample(random, format, 6, 96, 64, is_ordered=False)
    down = sample(random, format, 6, 64, 48)
    x = (random.normal(size=(9, 64)) / 8).astype(BF16)
    routing = random.integers(-1, 7, (9, 2)), random.random((9, 2)).astype(np.float32)
    options = {"activation": "quick_gelu", "limit": 7, "up_offset": 1}
    options["down_bias"] = random.normal(size=(6, 64)).astype(BF16)

    def moe(fused, down):
        up, gate = form(fused[:, 1::2].mT), form(fused[:, ::2].mT)
        return gpu.moe(x, *routing, up, form(down.mT), gate=gate, **options)

    expected = moe(fused.values.astype(BF16), down.values.astype(BF16))
    assert_same(moe(fused.weight(lambda p: in_set(gpu, p)), down.weight(gpu.put)), expected)
    assert_same(moe(fused.weight(), down.weight()), expected)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("n", "k"), [(0, 32), (8, 0), (0, 0)])
def test_a_side_may_be_0(gpu, random, format, n, k):
    weight = sample(random, format, n, k).weight()
    assert_same(gpu.matmul(np.ones((2, k), BF16), weight.T), np.zeros((2, n), BF16))


def test_there_may_be_no_experts(gpu, random):
    none = sample(random, "mxfp4", 0, 8, 32).weight()
    assert_same(gpu.ragged_matmul(np.ones((2, 32), BF16), none.mT, []), np.zeros((2, 8), BF16))


def test_it_is_pickled_with_its_tensors(gpu, daemon, random):
    given, x = sample(random, "awq", 2, 16, 64), random.normal(size=(3, 64)).astype(BF16)
    expected = gpu.matmul(x, given.values[1, ::2].T.astype(BF16))
    for weight in (given.weight(), given.weight(lambda plane: in_set(gpu, plane))):
        with gemmd.connect(daemon.endpoint) as other:
            assert_same(other.matmul(x, pickle.loads(pickle.dumps(weight[1, ::2].T))), expected)
    with pytest.raises(gemmd.InvalidError, match="anonymous tensor cannot be pickled"):
        pickle.dumps(given.weight(gpu.put))


def test_it_sees_what_is_written_to_its_tensors(gpu):
    data = gpu.put(np.ones((2, 4), np.int8))
    weight, x = gemmd.Quantized("int8", data, 0.5), np.ones((1, 4), BF16)
    assert gpu.matmul(x, weight.T).tolist() == [[2, 2]]
    gpu.put(np.full((2, 4), 3, np.int8), out=data)
    assert gpu.matmul(x, weight.T).tolist() == [[6, 6]]


def test_the_manual_runs(daemon, monkeypatch):
    monkeypatch.setenv("GEMMD_ENDPOINT", daemon.endpoint)
    exec("\n".join(code_blocks("docs/quantized.md", "python")), page := {})
    page["gpu"].close()
