"""A conversion that costs more than digits says so, with the counts."""

import numpy as np
import pytest
from programs import Daemon, save_safetensors


def test_values_flushed_to_zero_are_counted(daemon: Daemon) -> None:
    # 2^-9 is the least e4m3, and half of it is a tie that goes to zero.
    tensors = {"a": [0, 1, 2**-9], "b": [2**-10, -1e-5, 0.3], "c": [1e-4, 2]}
    save_safetensors("m.safetensors", {name: np.array(row, "f4") for name, row in tensors.items()})
    assert daemon.warn("put", "small", "m.safetensors", "--dtype", "e4m3") == [
        "m.safetensors: e4m3 flushes 3 of 8 values to zero, in 2 tensors, such as b"
    ]
    assert daemon.run("get", "small:b", "-o", "-") == "0\n-0\n0.3125\n"


def test_rounded_scales_are_counted_and_rounded_weights_are_not(daemon: Daemon) -> None:
    tensors = {"fc.weight": [0.1, 0.2], "fc.weight_scale_inv": [0.1, 0.5, 0.3], "k_scale": [2]}
    save_safetensors("m.safetensors", {name: np.array(row, "f4") for name, row in tensors.items()})
    assert daemon.warn("put", "scaled", "m.safetensors", "--dtype", "bf16") == [
        "m.safetensors: bf16 rounds 2 values in 1 scale tensor, such as fc.weight_scale_inv"
    ]
    assert daemon.warn("put", "scaled", "m.safetensors:fc.weight", "--dtype", "bf16") == []


@pytest.mark.parametrize(("dtype", "last_exact"), [("bf16", 2**8), ("f32", 2**24), ("f64", 2**53)])
def test_rounded_integers_are_counted(daemon: Daemon, dtype: str, last_exact: int) -> None:
    np.save("ids", np.array([-3, last_exact, last_exact + 1]))
    assert daemon.warn("put", "ids", "ids.npy", "--dtype", dtype) == [
        f"ids.npy: {dtype} rounds 1 of 3 integers"
    ]


def test_text_that_a_double_cannot_hold_is_counted(daemon: Daemon) -> None:
    text = f"1e-400 0.0e5 -0\n{2**53 + 1} {2**60} 0.1\n"
    assert daemon.warn("put", "text", "-", input=text) == [
        "-: f64 flushes 1 of 6 values to zero",
        "-: f64 rounds 1 of 6 integers",
    ]


def test_a_product_warns_of_each_operand_and_of_its_result(daemon: Daemon) -> None:
    words = ["300,1e-9", "300,1", "--bias", "1e-60", "--dtype", "f16", "-o", "d.npy"]
    factor, bias, result = daemon.warn("matmul", *words)
    assert factor == "300,1e-9: f16 flushes 1 of 2 values to zero"
    assert bias == "1e-60: f32 flushes 1 of 1 values to zero"
    assert result.startswith("D: 1 of 1 results are infinite")


def test_values_out_of_range_are_counted_and_refused(daemon: Daemon) -> None:
    message = daemon.fail("put", "large", "-", "--dtype", "e4m3", input="1 500 -600\n")
    assert "element 1 is 500, which e4m3 cannot hold (2 of 3 values do not fit)" in message
