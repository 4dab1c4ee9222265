"""The identity times a quantised weight is, exactly, what its format's makers decode."""

import numpy as np
import pytest
import torch
from quantized_reference import BF16, E4M3, FORMATS, sample

import gemmd

N, K = 200, 384


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(1)


def words(*shape):
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def assert_decodes(gpu, weight, expected):
    """Through the weight, and through its transpose."""
    n, k = expected.shape
    assert weight.shape == (n, k)
    assert torch.equal(gpu.matmul(torch.eye(k, dtype=expected.dtype), weight.T), expected.T)
    assert torch.equal(gpu.matmul(torch.eye(n, dtype=expected.dtype), weight), expected)


def compressor(name, **arguments):
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

    scheme = QuantizationScheme(targets=["Linear"], weights=QuantizationArgs(**arguments))
    return BaseCompressor.get_value_from_registry(name), scheme


def int4_compressor(group, symmetric=False):
    strategy = {"strategy": "group", "group_size": group} if group > 0 else {"strategy": "channel"}
    return compressor("pack-quantized", num_bits=4, symmetric=symmetric, **strategy)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("group", "k"), [(32, K), (128, K), (-1, 203)])
@pytest.mark.parametrize("symmetric", [True, False])
def test_int4_is_that_of_compressed_tensors(gpu, dtype, group, k, symmetric):
    codec, scheme = int4_compressor(group, symmetric)
    grid = N + 3, k // group if group > 0 else 1
    state = {"weight": torch.randn(N + 3, k).to(dtype)}
    state["weight_scale"] = (torch.rand(grid) / 4 + 0.1).to(dtype)
    if not symmetric:
        state["weight_zero_point"] = torch.randint(-8, 8, grid, dtype=torch.int8)
    stored = codec.compress(state, scheme)
    planes = stored["weight_packed"], stored["weight_scale"], stored.get("weight_zero_point")
    weight = gemmd.Quantized("int4", *planes, shape=stored["weight_shape"])
    assert_decodes(gpu, weight, codec.decompress(stored, scheme)["weight"])


def test_awq_is_that_of_compressed_tensors(gpu):
    from compressed_tensors.entrypoints.convert.converters.autoawq import AutoAWQConverter

    stored = {"w.qweight": words(K, N // 8), "w.scales": torch.rand(K // 64, N).half()}
    stored["w.qzeros"] = words(K // 64, N // 8)
    weight = gemmd.Quantized("awq", *stored.values())
    converted = AutoAWQConverter(group_size=64).process(stored)
    codec, scheme = int4_compressor(64)
    state = {name.removeprefix("w."): tensor for name, tensor in converted.items()}
    assert_decodes(gpu, weight, codec.decompress(state, scheme)["weight"])


def test_nvfp4_is_that_of_compressed_tensors(gpu):
    codec, scheme = compressor(
        "nvfp4-pack-quantized", num_bits=4, type="float", strategy="tensor_group", group_size=16
    )
    data = torch.randint(256, (N, K // 2), dtype=torch.uint8)
    scales, divisor = (torch.rand(N, K // 16) * 448).to(torch.float8_e4m3fn), torch.tensor([977.3])
    stored = {"weight_packed": data, "weight_scale": scales, "weight_global_scale": divisor}
    expected = codec.decompress(stored, scheme)["weight"]
    assert expected.dtype == torch.bfloat16
    for codes in (data, data.view(torch.float4_e2m1fn_x2)):
        assert_decodes(
            gpu, gemmd.Quantized("nvfp4", codes, scales, global_divisor=divisor), expected
        )


@pytest.mark.parametrize("keywords", [{}, {"block": 128}, {"block": (128, 128)}])
def test_fp8_with_short_edge_blocks_is_that_of_compressed_tensors(gpu, keywords):
    from compressed_tensors.entrypoints.convert.converters import fp8block_dequantizer

    data, scales = (torch.randn(192, 300) * 50).to(torch.float8_e4m3fn), torch.rand(2, 3)
    maker = fp8block_dequantizer.FP8BlockDequantizer(targets=["w"], weight_block_size=(128, 128))
    expected = maker.process({"w.weight": data, "w.weight_scale_inv": scales})["w.weight"]
    assert_decodes(gpu, gemmd.Quantized("fp8", data, scales, **keywords), expected)


def test_mxfp4_is_that_of_transformers(gpu):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(256, (3, 70, 9, 16), dtype=torch.uint8)
    scales = torch.randint(100, 150, (3, 70, 9), dtype=torch.uint8)
    expected = convert_moe_packed_tensors(blocks, scales).mT
    for place in (lambda plane: plane, gpu.put):
        weight = gemmd.Quantized("mxfp4", place(blocks), place(scales))
        assert weight.shape == (3, 70, 288)
        for expert in range(3):
            assert_decodes(gpu, weight[expert], expected[expert])
        assert_decodes(gpu, weight[-1, 1::2], expected[-1, 1::2])
        odd = gemmd.Quantized("mxfp4", place(blocks)[0, 1::2], place(scales)[0, 1::2])
        assert_decodes(gpu, odd, expected[0, 1::2])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("is_ordered", [True, False])
def test_each_format_is_that_of_the_reference_with_no_keywords(gpu, format, is_ordered):
    given = sample(np.random.default_rng(1), format, 264, 328, group=64, is_ordered=is_ordered)
    weight = gemmd.Quantized(format, **given.planes)
    for dtype in (BF16, np.float16):
        decoded = gpu.matmul(np.eye(328, dtype=dtype), weight.T)
        assert np.array_equal(decoded, given.values.T.astype(dtype))


@pytest.mark.parametrize(("format", "zero"), [("gptq", 16), ("gptq_v2", 15)])
def test_a_stored_zero_point_of_15(gpu, format, zero):
    data, zeros = np.full((1, 8), 0x76543210, np.int32), np.full((1, 1), -1, np.int32)
    weight = gemmd.Quantized(format, data, np.ones((1, 8), np.float16), zeros)
    assert np.array_equal(gpu.matmul(np.eye(8, dtype=BF16), weight), [np.arange(8) - zero] * 8)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (5, 1)])
def test_a_scale_for_the_tensor_or_for_each_row(gpu, shape):
    data = np.arange(35).reshape(5, 7).astype(E4M3)
    scales = 2.0 ** np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(np.float32)
    expected = data.astype(np.float32) * scales.reshape(-1, 1)
    weight = gemmd.Quantized("fp8", data, scales.tolist())
    assert np.array_equal(gpu.matmul(np.eye(5, dtype=BF16), weight), expected)
    stack = gemmd.Quantized("fp8", np.stack([data] * 2), np.stack([scales] * 2) if shape else 2)
    assert np.array_equal(gpu.matmul(np.eye(5, dtype=BF16), stack[1]), expected)
    assert np.array_equal(gpu.matmul(np.eye(5, dtype=BF16), stack), [expected] * 2)


def test_a_scale_that_is_nan_spoils_its_own_row_only(gpu):
    scales = np.array([[127], [255], [128]], np.uint8)
    weight = gemmd.Quantized("mxfp4", np.full((3, 16), 0x22, np.uint8), scales)
    result = gpu.matmul(np.ones((1, 32), BF16), weight.T).astype(np.float32)
    assert np.array_equal(result, [[32, np.nan, 64]], equal_nan=True)
