"""Quantised weights in a checkpoint, as ls and matmul find them."""

import json

import numpy as np
import pytest
from programs import assert_same, integers, run, save_entries

N, K = 16, 64
E4M3_TWO = 0x40


def filled(kind, dtype, shape, value):
    return kind, list(shape), np.full(shape, value, dtype).tobytes()


def codes(*shape, value=0x33):
    return filled("U8", "u1", shape, value)


def words(*shape, nibble):
    return filled("I32", "u4", shape, nibble * 0x11111111)


def floats(*shape, value=2):
    return filled("F32", "f4", shape, value)


def fp8(*shape):
    return filled("F8_E4M3", "u1", shape, E4M3_TWO)


GPTQ = {
    "qweight": words(K // 8, N, nibble=9),
    "scales": floats(2, N),
    "qzeros": words(2, N // 8, nibble=5),
    "g_idx": filled("I32", "i4", [K], 1),
}
INT4 = {
    "weight_packed": words(N, K // 8, nibble=9),
    "weight_scale": floats(N, 2),
    "weight_zero_point": words(N // 8, 2, nibble=2),
    "weight_shape": ("I64", [2], np.array([N, K]).tobytes()),
}
NVFP4 = {"weight_scale": fp8(N, K // 16)}

# The format, the value of each element, and the tensors, of which the first has the codes.
WEIGHTS = [
    ("fp8", 6, {"weight": fp8(N, K), "weight_scale_inv": floats(1, 1, value=3)}),
    ("fp8", 4, {"weight": fp8(N, K), "weight_scale": floats()}),
    ("int8", -6, {"weight": filled("I8", "i1", [N, K], -3), "weight_scale": floats(N)}),
    ("mxfp4", 3, {"up_blocks": codes(N, 2, 16), "up_scales": codes(N, 2, value=128)}),
    ("nvfp4", 6, {"weight": codes(N, K // 2), **NVFP4, "weight_scale_2": floats()}),
    ("nvfp4", 6, {"weight": ("F4", [N, K], codes(N, 32)[2]), **NVFP4, "weight_scale_2": floats()}),
    ("nvfp4", 1.5, {"weight_packed": codes(N, K // 2), **NVFP4, "weight_global_scale": floats(1)}),
    ("int4", 14, INT4),
    (
        "awq",
        8,
        {"qweight": words(K, 2, nibble=9), "scales": floats(2, N), "qzeros": GPTQ["qzeros"]},
    ),
]


def put(daemon, tensors):
    """Gives the name of the codes."""
    save_entries("model.safetensors", {f"fc.{name}": entry for name, entry in tensors.items()})
    daemon.run("put", "model", "model.safetensors")
    return f"fc.{next(iter(tensors))}"


def recognised(daemon):
    rows = json.loads(daemon.run("ls", "--json", "model"))
    return {row["name"]: row["quantized"] for row in rows if "quantized" in row}


def command(weight, *flags, k=K):
    np.save("x.npy", integers(3, k))
    return "matmul", "x.npy", weight, "--transpose-b", "--out-dtype=f32", "-o", "y.npy", *flags


def assert_values(daemon, value, weight, *flags, k=K):
    daemon.run(*command(weight, "--dtype=bf16", *flags, k=k))
    assert_same(np.load("y.npy"), integers(3, k) @ np.full((k, N), value, "f4"))


@pytest.mark.parametrize(("format", "value", "tensors"), WEIGHTS)
def test_a_weight_is_recognised_in_a_set_and_in_a_file(daemon, format, value, tensors):
    name = put(daemon, tensors)
    assert recognised(daemon) == {name: {"format": format, "shape": [N, K]}}
    lines = [line.split() for line in daemon.run("ls", "model").splitlines()]
    assert [format, f"{N}x{K}", "=", "a", "quantised", "weight"] in lines
    assert_values(daemon, value, f"@model:{name}")
    assert_values(daemon, value, f"model.safetensors:{name}")


def test_a_flag_settles_the_kind_of_gptq(daemon):
    weight = f"@model:{put(daemon, GPTQ)}"
    assert "give --format gptq, or gptq_v2" in daemon.run("ls", "model")
    assert recognised(daemon)["fc.qweight"].keys() == {"shape", "doubt"}
    assert "give --format gptq, or gptq_v2" in daemon.fail(*command(weight, "--dtype=f16"))
    assert_values(daemon, 6, weight, "--format", "gptq")
    assert_values(daemon, 8, weight, "--format", "gptq_v2")
    assert "awq has no g_idx" in daemon.fail(*command(weight, "--format", "awq"))


def test_a_flag_settles_a_group_that_is_no_power_of_two(daemon):
    tensors = {"weight_packed": words(N, 15, nibble=9), "weight_scale": floats(N, 5)}
    weight = f"@model:{put(daemon, tensors)}"
    assert "--block" in recognised(daemon)["fc.weight_packed"]["doubt"]
    assert "scales is 16x5" in daemon.fail(*command(weight, "--dtype=f16", k=120))
    assert_values(daemon, 2, weight, "--block", "1x24", k=120)
    assert "two sides" in run(daemon.command(*command(weight, "--block", "24"))).stderr


def test_the_stored_shape_counts(daemon):
    def with_k(k):
        return INT4 | {"weight_shape": ("I32", [2], np.array([N, k], "i4").tobytes())}

    assert_values(daemon, 14, f"@model:{put(daemon, with_k(K - 3))}", k=K - 3)
    put(daemon, with_k(K // 2))  # Codes of 8 bits.
    assert "data is 16x8" in recognised(daemon)["fc.weight_packed"]["doubt"]


def test_a_stack_of_experts_is_ragged(daemon):
    scales = "U8", [2, N, 2], np.repeat(np.array([127, 128], "u1"), N * 2).tobytes()
    weight = f"@model:{put(daemon, {'up_blocks': codes(2, N, 2, 16), 'up_scales': scales})}"
    assert recognised(daemon)["fc.up_blocks"]["shape"] == [2, N, K]
    daemon.run(*command(weight, "--dtype=f16", "--sizes=1,2"))
    values = np.array([[1.5], [3], [3]], "f4")
    assert_same(np.load("y.npy"), integers(3, K) @ np.ones((K, N), "f4") * values)


def test_codes_of_8_bits_can_still_be_used_as_they_are(daemon):
    weight = f"model.safetensors:{put(daemon, WEIGHTS[0][2])}"
    assert "convert it with --dtype bf16 or f16" in daemon.fail(*command(weight))
    assert_values(daemon, 2, weight, "--format", "none")
    assert_values(daemon, 10, weight, "--scale-b", "5")
    assert "its scales are applied only" in daemon.warn(*command(weight, "--dtype=e4m3"))[0]
    assert "not the codes of such a weight" in daemon.fail(*command(weight, "--format=awq"))


def test_a_plain_weight_beside_a_scale_stays_plain(daemon):
    name = put(daemon, {"weight": floats(N, K), "weight_scale": floats(value=5)})
    assert recognised(daemon) == {}
    assert_values(daemon, 2, f"model.safetensors:{name}")
