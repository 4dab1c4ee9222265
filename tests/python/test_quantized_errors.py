"""What is refused of quantised weights, and with which words."""

import numpy as np
import pytest
from quantized_reference import BF16, E4M3, sample

import gemmd

X = np.ones((2, 256), BF16)


def given(format, *stack, **options):
    return sample(np.random.default_rng(1), format, *stack, 16, 256, **options)


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("format", "change", "message"),
    [
        ("int4", {"scales": zeros(16, 3)}, "scales is 16x3, .* of int4 .* must be 16x2"),
        ("int4", {"scales": zeros(8, 16)}, "scales is 8x16, .* must be 16x16"),
        ("int4", {"group_size": 128}, "in blocks of 1x128 it must be 16x2"),
        ("int4", {"group_size": -1}, "scales is 16x8, .* must be 16x1"),
        ("int4", {"group_size": 0}, "two sides of at least 1"),
        ("int4", {"block": 32}, "a block of int4 has one row, not 32"),
        ("int4", {"block": 32, "group_size": 32}, "not both"),
        ("int4", {"shape": (16, 248)}, "data is 16x32, .* must be 16x31"),
        ("int4", {"shape": (-16, 256)}, "a side is from 0"),
        ("int4", {"zeros": zeros(16, 8, dtype=np.int32)}, "zeros is 16x8, .* must be 2x8"),
        ("int4", {"zeros": zeros(2, 8)}, "zeros is f16, but in int4 it must be int32 or uint32"),
        ("int4", {"scales": zeros(16, 8, dtype=np.float64)}, "must be f16, bf16 or f32"),
        ("int4", {"scales": zeros(2, 16, 8)}, r"scales has shape \(2, 16, 8\), but must be"),
        ("int4", {"scales": None}, "int4 needs scales"),
        ("gptq", {"zeros": None}, "gptq needs zeros"),
        ("gptq", {"scales": zeros(16, 8)}, "scales is 16x8, .* must be 16x16"),
        ("gptq", {"g_idx": zeros(200, dtype=np.int32)}, "g_idx is 1x200, .* must be 1x256"),
        ("awq", {"g_idx": zeros(256, dtype=np.int32)}, "awq has no g_idx"),
        ("awq", {"zeros": zeros(8, 16, dtype=np.int32)}, "zeros is 8x16, .* must be 8x2"),
        ("mxfp4", {"scales": zeros(16, 16, dtype=np.uint8)}, "1x32 it must be 16x8"),
        ("mxfp4", {"group_size": 16}, "a group of mxfp4 has 32 values, not 16"),
        ("mxfp4", {"global_scale": 2}, "mxfp4 has no global_scale"),
        ("nvfp4", {"global_scale": [1, 2]}, "global_scale is 2x1, .* must be 1x1"),
        ("nvfp4", {"scales": zeros(16, 16)}, "scales is f16, but in nvfp4 it must be e4m3"),
        ("fp8", {"scales": zeros(2, 2), "block": 128}, "128x128 it must be 1x2"),
        ("fp8", {"scales": zeros(15)}, "scales is 15x1"),
        ("fp8", {"data": zeros(16, 256)}, "data is f16, but in fp8 it must be e4m3 or e5m2"),
        ("fp8", {"data": zeros(256, dtype=E4M3)}, "must be a matrix or a stack"),
    ],
)
def test_tensors_that_do_not_fit_are_refused_at_once(format, change, message):
    with pytest.raises(gemmd.InvalidError, match=message):
        gemmd.Quantized(format, **given(format).planes | change)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(gemmd.UnsupportedError, match=r"'nf4', not one of 'fp8', .* 'awq'"):
        gemmd.Quantized("nf4", zeros(2, 2), zeros(2, 2))


def test_scales_must_be_as_many_as_the_experts():
    planes = given("mxfp4", 3).planes
    with pytest.raises(gemmd.InvalidError, match="scales is a stack of 2, but data is one of 3"):
        gemmd.Quantized("mxfp4", planes["data"], planes["scales"][:2])


@pytest.mark.parametrize("key", [(0, 0), (..., 0), None, (..., slice(None, None, 2)), 3])
def test_a_view_keeps_whole_steps_through_its_rows(key):
    with pytest.raises(IndexError):
        given("mxfp4", 3).weight()[key]


@pytest.mark.parametrize("index", [8, -1, 2**31 - 1, -(2**40)])
def test_a_g_idx_out_of_range_fails_the_request(gpu, index):
    planes = given("gptq", is_ordered=False).planes
    planes["g_idx"] = planes["g_idx"].astype(np.int32 if abs(index) < 2**31 else np.int64)
    planes["g_idx"][77] = index
    message = rf"g_idx\[77\] is {index}, but the scales have 8 groups"
    for place in (np.asarray, gpu.put):
        weight = gemmd.Quantized("gptq", **{name: place(each) for name, each in planes.items()})
        for call in (
            lambda w: gpu.matmul(X, w.T),
            lambda w: gpu.ragged_matmul(X, [w.T] * 2, [0, 2]),
            lambda w: gpu.mlp(X, w.T, w),
        ):
            with pytest.raises(gemmd.InvalidError, match=message):
                call(weight)


def test_it_is_only_a_weight_and_only_for_16_bits(gpu):
    weight = given("int4").weight()
    for call, message in [
        (lambda: gpu.matmul(X.astype(np.float32), weight.T), "A must be bf16 or f16, not f32"),
        (lambda: gpu.mlp(X.astype(np.float32), weight.T, weight), "x must be bf16 or f16"),
        (lambda: gpu.matmul(X, weight), "did you mean to transpose b"),
        (lambda: gpu.matmul(weight, X.T), "only a weight can be"),
        (lambda: gpu.matmul(weight, X.T, out_dtype=BF16), "only a weight can be"),
        (lambda: gpu.take(weight, [0]), "only a weight can be"),
        (lambda: gpu.matmul(X, weight.T, c=weight[:2, :16]), "only a weight can be"),
        (lambda: gpu.put(weight), "only a weight can be"),
    ]:
        with pytest.raises(gemmd.InvalidError, match=message):
            call()


def test_the_weights_of_a_list_must_be_alike(gpu):
    first, plain = given("int4").weight().T, np.ones((256, 16), BF16)
    coarse = gemmd.Quantized("int4", **given("int4", group=64).planes)
    for weights, message in [
        ([first, plain], r"b_list\[1\]: it is not quantised"),
        ([plain, first], r"b_list\[1\]: .* in a list all or none"),
        ([first, given("awq").weight().T], r"b_list\[1\]: .* same format"),
        ([first[:, :8], first[:, 8:]], r"b_list\[1\]: .* same slice"),
        ([gemmd.Quantized("int4", **given("int4").planes).T, coarse.T], r"scales\[1\] is .* 16x4"),
    ]:
        with pytest.raises(gemmd.InvalidError, match=message):
            gpu.ragged_matmul(X, weights, [1, 1])


def test_an_output_may_not_overlap_its_tensors(gpu):
    data, scales = np.ones((16, 256), np.int8), np.ones((16, 2), np.float16)
    x, resident = np.ones((2, 256), np.float16), gpu.put(scales)
    for each in (scales, resident):
        with pytest.raises(gemmd.InvalidError, match="D overlaps scales"):
            gpu.matmul(x, gemmd.Quantized("int8", data, each).T, out=each.T)
    weights = [gemmd.Quantized("int8", data, each).T for each in (scales, 1)]
    with pytest.raises(gemmd.InvalidError, match="b overlaps an out"):
        gpu.grouped_matmul([x, x], weights, out=[zeros(2, 16), scales.T])
