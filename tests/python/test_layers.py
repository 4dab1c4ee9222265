import os
import subprocess

import layer_reference as reference
import numpy as np
import pytest
import torch
from checks import assert_equal, code_blocks, integers, wide
from daemons import BUILD, DEVICE, Daemon
from layer_reference import assert_within
from ml_dtypes import bfloat16

import gemmd

SEED = int(os.environ.get("GEMMD_TEST_SEED", "1"))


class Layer:
    """A random layer: plain arrays for the reference, and the same as a checkpoint has it."""

    def __init__(self, gpu, seed, experts):
        self.gpu, self.random = gpu, np.random.default_rng([SEED, seed])
        self.dtype = self.pick(np.float16, bfloat16, np.float32)
        self.tokens, k, h, self.n = (self.size() for _ in range(4))
        stack = () if experts is None else (experts,)
        self.x = self.values(self.tokens, k)
        self.plain = {"up": self.values(*stack, k, h), "down": self.values(*stack, h, self.n)}
        self.options = {"activation": self.pick(*reference.ACTIVATIONS)}
        if self.pick(True, True, False):
            self.plain["gate"] = self.values(*stack, k, h)
            self.options |= self.pick({}, {"limit": 0.25, "up_offset": 1})
        for name in [name for name in self.plain if self.pick(True, False)]:
            bias = self.values(*stack, self.plain[name].shape[-1])
            self.plain[f"{name}_bias"] = bias.astype(self.pick(self.dtype, np.float32))
        self.out_dtype = self.pick(self.dtype, np.float32)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return self.pick(0, 1, 8, 64, 300, *self.random.integers(2, 90, 12))

    def values(self, *shape):
        return (self.random.standard_normal(shape) / 3).astype(self.dtype)

    def placed(self, array):
        place = self.pick("memory", "region", "tensor", "set")
        if place == "region":
            region = self.gpu.empty(array.shape, array.dtype)
            region[...] = array
            return region
        if place == "memory":
            return array
        return self.gpu.put(array, "layer" if place == "set" else None)

    def stored(self, array):
        if array.ndim > 1 and self.pick(True, False):
            return self.placed(np.ascontiguousarray(array.mT)).mT
        return self.placed(array)

    def gate_and_up(self):
        gate, up, h = self.plain["gate"], self.plain["up"], self.plain["up"].shape[-1]
        if self.pick(True, False):
            both = self.stored(np.concatenate([gate, up], -1))
            return {"gate": both[..., :h], "up": both[..., h:]}
        both = self.stored(np.stack([gate, up], -1).reshape(*up.shape[:-1], 2 * h))
        return {"gate": both[..., 0::2], "up": both[..., 1::2]}

    def given(self, lists):
        joined = self.gate_and_up() if "gate" in self.plain and self.pick(True, False) else {}
        apart = {
            name: [*map(self.stored, array)] if lists and self.pick(0, 1) else self.stored(array)
            for name, array in self.plain.items()
            if name not in joined
        }
        out = self.stored(np.full((self.tokens, self.n), np.nan, self.out_dtype))
        writable = isinstance(out, np.ndarray) or out.name is None
        output = {"out": out} if writable else {"out_dtype": self.out_dtype}
        return joined | apart | self.options | output

    def fetched(self, result):
        return self.gpu.get(result) if isinstance(result, gemmd.Tensor) else result


def test_random_mlps_keep_to_the_bounds(either):
    for seed in range(150):
        layer = Layer(either, seed, None)
        result = layer.fetched(either.mlp(layer.stored(layer.x), **layer.given(lists=False)))
        expected = reference.mlp(layer.x, **layer.plain, **layer.options)
        assert_within(result, expected, layer.out_dtype)


def test_random_expert_layers_keep_to_the_bounds(either):
    for seed in range(200):
        experts = (0, 1, 2, 3, 5, 9, 17)[seed % 7]
        layer = Layer(either, seed, experts)
        shape = layer.tokens, layer.pick(0, 1, 2, 2, 4, 8)
        choices = layer.random.integers(-1, layer.pick(experts + 1, experts + 1, 1), shape)
        choices = choices.astype(layer.pick(np.int32, np.int64))
        weights = layer.values(*shape).astype(layer.pick(layer.dtype, np.float32, np.float64))
        routed = map(layer.stored, (layer.x, choices, weights))
        result = layer.fetched(either.moe(*routed, **layer.given(lists=experts > 0)))
        expected = reference.moe(
            layer.x, choices, weights, columns=layer.n, **layer.plain, **layer.options
        )
        assert_within(result, expected, layer.out_dtype)


def exact_moe(x, choices, weights, up, down):
    return wide(reference.moe(x, choices, weights, up, down, down.shape[-1])[0])


@pytest.mark.parametrize(("tokens", "slots", "k", "h"), [(50001, 3, 4, 5), (700, 4, 600, 520)])
def test_many_rounds_and_long_products_give_the_whole_result(gpu, tokens, slots, k, h):
    x, up, down = integers(tokens, k), integers(6, k, h), np.sign(integers(6, h, 7))
    choices, weights = integers(tokens, slots, dtype=np.int64) + 3, integers(tokens, slots)
    expected = exact_moe(x, choices, weights, up, down)
    assert_equal(gpu.moe(x, choices, weights, up, down), expected)
    twice = np.concatenate([x, x])
    assert_equal(gpu.mlp(twice, up[0], down[0]), wide(twice) @ up[0] @ down[0])


@pytest.mark.parametrize(("token", "bad"), [(0, -2), (3, 5), (20000, 2**40)])
@pytest.mark.parametrize("tokens", [20001, 40001])
def test_a_bad_choice_is_named_and_fails_only_its_own_request(gpu, tokens, token, bad):
    x, up, down = integers(tokens, 2), gpu.put(integers(4, 2, 3)), gpu.put(integers(4, 3, 2))
    good, weights = np.ones((tokens, 2), np.int64), np.ones((tokens, 2), np.float32)
    choices, out = good.copy(), gpu.empty((tokens, 2))
    choices[token:, 1], out[...] = bad, 7
    failing = gpu.moe_async(x, choices, weights, up, down, out=out)
    passing = gpu.moe_async(x, good, weights, up, down)
    with pytest.raises(gemmd.InvalidError, match=f"token {token}, slot 1 chooses expert {bad}, "):
        failing.result()
    assert np.all(out == 7)
    assert_equal(passing.result(), 2 * wide(x) @ gpu.get(up)[1] @ gpu.get(down)[1])


def test_what_reads_the_result_of_a_failed_layer_fails(gpu):
    y, weight = gpu.tensor((2, 3)), integers(1, 3, 3)
    for x, choices in ((integers(2, 3), [[0], [9]]), (integers(2, 4), [[0], [0]])):
        gpu.put(integers(2, 3), out=y)
        failing = gpu.moe_async(x, choices, [[1], [1]], weight, weight, out=y)
        with pytest.raises(gemmd.DependencyError):
            gpu.matmul(y, weight[0])
        assert isinstance(failing.exception(), gemmd.InvalidError)


def test_layers_on_resident_results_run_in_order(gpu):
    x, swap = integers(5, 4), np.eye(4, dtype=np.float32)[[1, 2, 3, 0]]
    here, there, weight = gpu.put(x), gpu.tensor((5, 4)), gpu.put(swap)
    for _ in range(21):
        gpu.mlp_async(here, weight, weight, out=there)
        gpu.matmul_async(there, weight, out=here)
    assert_equal(gpu.get(here), x @ np.linalg.matrix_power(swap, 63))


def test_a_nan_stays_in_its_row_and_what_is_not_chosen_is_not_read(gpu):
    x, up, down = integers(4, 6), integers(3, 6, 5), integers(3, 5, 6)
    choices, weights = np.array([[0, 1], [1, 1], [0, -1], [3, 0]]), np.ones((4, 2), np.float32)
    expected = exact_moe(x, choices, weights, up, down)
    x[1, 2] = up[2] = down[2] = weights[2, 1] = weights[3, 0] = np.nan
    result = gpu.moe(x, choices, weights, up, down)
    assert np.isnan(result[1]).all()
    assert_equal(result[[0, 2, 3]], expected[[0, 2, 3]])
    assert np.isnan(gpu.mlp(x, up[0], down[0], gate=up[1], limit=1)[1]).all()


def test_leading_axes_and_torch_tensors_are_kept(gpu):
    x = torch.from_numpy(integers(3, 2, 4)).transpose(0, 1)
    up, down = torch.from_numpy(integers(2, 4, 5)), torch.from_numpy(integers(2, 5, 6))
    out = torch.empty(3, 2, 6).transpose(0, 1)
    assert gpu.mlp(x, up[0], down[0], out=out) is out
    assert torch.equal(out, x @ up[0] @ down[0])
    assert torch.equal(gpu.mlp(x[0, 0], up[0], down[0]), x[0, 0] @ up[0] @ down[0])
    result = gpu.moe(x, torch.ones(2, 3, 1, dtype=torch.int64), torch.ones(2, 3, 1), up, down)
    assert torch.equal(result, x @ up[1] @ down[1])


def test_only_tokens_and_routing_cross_the_bus(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        up, down = gpu.put(integers(8, 64, 96), "up"), gpu.put(integers(8, 96, 64), "down")
        x, choices, weights = integers(100, 64), np.ones((100, 4), np.int32), integers(100, 4)
        before = gpu.stats()["tenants"][0]["moved_bytes"]
        gpu.moe(x, choices, weights, up, down, gate=up)
        moved = gpu.stats()["tenants"][0]["moved_bytes"] - before
    assert moved == 2 * x.nbytes + choices.nbytes + weights.nbytes


@pytest.mark.skipif(DEVICE == "cpu", reason="rows are invariant on a GPU")
def test_a_row_has_the_same_bits_alone_and_among_many(gpu):
    random = np.random.default_rng(SEED)
    x, weight = (random.standard_normal(s).astype(bfloat16) for s in ((300, 14336), (1024, 14336)))
    resident = gpu.put(weight).T
    alone, among = (gpu.matmul(a, resident, row_invariant=True) for a in (x[7:8], x))
    assert alone.tobytes() == among[7].tobytes()


def test_the_new_keywords_of_a_product(gpu):
    a, b = integers(5, 7), integers(7, 3)
    assert_equal(gpu.matmul(a, b, row_invariant=True), a @ b)
    result = gpu.matmul(a, b, activation="quick_gelu", alpha=0.125)
    assert np.allclose(result, reference.ACTIVATIONS["quick_gelu"](wide(a @ b) / 8), 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"up": integers(2, 5, 4)}, "up is 5x4, but its input has 4 columns; did you mean"),
        ({"gate": integers(2, 4, 6)}, "gate is 4x6, but must be 4x5"),
        ({"down": integers(3, 5, 4)}, "down is a stack of 3, but this layer needs one of 2"),
        ({"down": [integers(5, 4), integers(5, 3)]}, r"down\[1\] is f32 5x3 but down\[0\]"),
        ({"up": integers(4, 5)}, r"up has shape \(4, 5\), but must be \(experts, k, n\)"),
        ({"up": integers(2, 4, 5, dtype=np.float16)}, "x is f32 but up is f16"),
        ({"x": integers(3, 4, dtype=np.float64)}, "x is f64, but a layer takes"),
        ({"up_bias": integers(2, 4)}, "up_bias is 2 of 1x4, but must be a row of 5"),
        ({"gate_bias": integers(2, 5)}, "gate_bias is given, but there is no gate"),
        ({"limit": 7}, "limit and up_offset are for a layer with a gate"),
        ({"limit": 0}, "limit is 0.0, but must be positive"),
        ({"choices": integers(3, 2)}, "choices are f32, but must be int32 or int64"),
        ({"choices": [[0, 1]]}, r"choices has shape \(1, 2\), but must be \(3, slots\)"),
        ({"weights": integers(3, 1)}, "choices are 3x2 and weights are 3x1"),
        ({"out_dtype": np.float16}, "y is f16, but must be f32"),
        ({"activation": "tanh"}, "activation is 'tanh', not one of"),
        ({name: [integers(1, 1)] * 6000 for name in ("up", "gate", "down")}, "limit is 16384"),
    ],
)
def test_a_layer_that_does_not_fit_together_is_refused(gpu, change, message):
    arguments = {"x": integers(3, 4), "choices": [[0, 1]] * 3, "weights": integers(3, 2)}
    arguments |= {"up": integers(2, 4, 5), "down": integers(2, 5, 4)}
    with pytest.raises(gemmd.Error, match=message):
        gpu.moe(**arguments | change)


def test_an_output_that_overlaps_an_input_is_refused(gpu):
    for x in (integers(4, 4), gpu.put(integers(4, 4))):
        with pytest.raises(gemmd.InvalidError, match="y overlaps x"):
            gpu.mlp(x, integers(4, 4), integers(4, 4), out=x)


@pytest.mark.parametrize("dtype", [np.uint8, bfloat16, np.float32, np.int64])
def test_take_gives_the_rows_of_any_view(either, dtype):
    table = np.arange(40 * 1100).reshape(40, 1100).astype(dtype)
    resident, ids = either.put(table, "table"), (integers(3, 4, dtype=np.int32) + 3).T
    for key in (np.s_[:], np.s_[::-2, 1::3], np.s_[:, 5], np.s_[:, :0]):
        assert_equal(either.take(resident[key], ids), table[key][ids], dtype)
    assert_equal(either.take(table.T, either.put(ids)), table.T[ids], dtype)
    assert_equal(either.take(resident, 39), table[39], dtype)
    assert_equal(either.take(resident, []), table[:0], dtype)


def test_take_of_many_ids_names_the_first_bad_one(gpu):
    table, ids = integers(9, 2), np.arange(150001) % 9
    assert_equal(gpu.take(table, ids), table[ids])
    for bad in (9, -1):
        ids[140000:] = bad
        with pytest.raises(gemmd.InvalidError, match=f"id 140000 is {bad}, but the table has 9"):
            gpu.take(table, ids)
    with pytest.raises(gemmd.InvalidError, match="id 0 is 0, but the table has 0 rows"):
        gpu.take(table[:0], [0])


def test_the_manuals_page_and_the_c_example_run_over_tcp(monkeypatch):
    with Daemon(tcp=True) as remote:
        monkeypatch.setenv("GEMMD_ENDPOINT", remote.tcp_endpoint)
        exec("\n".join(code_blocks("docs/layers.md", "python")), page := {})
        page["gpu"].close()
        printed = subprocess.check_output(BUILD / "examples/expert_layer", text=True)
    assert printed.splitlines() == ["token 0: 2.5", "token 1: 6", "token 2: 15", "token 3: 0"]
