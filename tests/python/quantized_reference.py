"""Random quantised weights in each format, and their values by a plain decoder in NumPy."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

import gemmd

BF16 = ml_dtypes.bfloat16
E4M3, E5M2, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu
FORMATS = ("fp8", "int8", "mxfp4", "nvfp4", "int4", "gptq", "gptq_v2", "awq")
AWQ_ORDER = (0, 2, 4, 6, 1, 3, 5, 7)


@dataclass
class Sample:
    """`values` are in f32, before they are rounded to the activations' type."""

    format: str
    planes: dict
    keywords: dict
    values: np.ndarray

    def weight(self, place=lambda plane: plane):
        planes = {name: place(plane) for name, plane in self.planes.items()}
        return gemmd.Quantized(self.format, **planes, **self.keywords)


def pack(codes, axis, order=range(8), dtype=np.int32):
    """Nibbles into words along an axis. What the last word has to spare is filled with ones."""
    codes = np.moveaxis(codes, axis, -1).astype(np.uint32)
    spare = [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % len(order))]
    codes = np.pad(codes, spare, constant_values=15)
    words = sum(codes[..., place :: len(order)] << 4 * i for i, place in enumerate(order))
    return np.ascontiguousarray(np.moveaxis(words.astype(dtype), -1, axis))


def _scales(random, shape, block, dtype):
    """Some scales, and each value's own."""
    *stack, n, k = shape
    grid = (*stack, -(-n // block[0]), -(-k // block[1]))
    scales = random.uniform(0.02, 0.3, grid).astype(dtype)
    return scales, np.take(scales.astype(np.float32), np.arange(n) // block[0], -2)


def _bytes(random, format, shape, block):
    if format == "int8":
        data = random.integers(-128, 128, shape).astype(np.int8)
    else:
        data = random.normal(0, 20, shape).astype([E4M3, E5M2][random.integers(2)])
    kind = [np.float32, np.float16, BF16, E8M0][random.integers(4)]
    scales, each = _scales(random, shape, block, kind)
    values = data.astype(np.float32) * np.take(each, np.arange(shape[-1]) // block[1], -1)
    return Sample(format, {"data": data, "scales": scales}, {"block": block}, values)


def _e2m1(random, format, shape):
    group, kind = (32, E8M0) if format == "mxfp4" else (16, E4M3)
    codes = random.integers(0, 16, shape).astype(np.uint8)
    scales, each = _scales(random, shape, (1, group), kind)
    planes = {"data": pack(codes, -1, range(2), np.uint8), "scales": scales}
    if format == "mxfp4":
        planes["scales"] = scales.view(np.uint8)
    else:
        factor = random.uniform(0.5, 2, shape[:-2]).astype(np.float32)
        name = ["global_scale", "global_divisor"][random.integers(2)]
        planes[name] = factor
        each = (np.multiply if name == "global_scale" else np.divide)(each, factor[..., None, None])
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    values *= np.take(each, np.arange(shape[-1]) // group, -1)
    return Sample(format, planes, {"shape": shape}, values)


def _uint4(random, format, shape, group, is_ordered, has_zeros):
    codes = random.integers(0, 16, shape)
    scales, each = _scales(random, shape, (1, group), [np.float16, BF16][random.integers(2)])
    stored = random.integers(0, 16, scales.shape)
    groups = np.broadcast_to(np.arange(shape[-1]) // group, (*shape[:-2], shape[-1]))
    order = AWQ_ORDER if format == "awq" else range(8)
    data = pack(codes, -2, order) if format == "awq" else pack(codes, -1)
    planes = {"data": data, "scales": scales, "zeros": pack(stored, -2, order)}
    if format != "int4":
        planes = {name: np.ascontiguousarray(plane.mT) for name, plane in planes.items()}
    elif not has_zeros:
        del planes["zeros"]
        stored[...] = 8
    if not is_ordered and format != "awq":
        planes["g_idx"] = groups = random.permuted(groups, axis=-1).astype(np.int32)
    zeros, each = (np.take_along_axis(a, groups[..., None, :], -1) for a in (stored, each))
    values = (codes - zeros - (format == "gptq")).astype(np.float32) * each
    return Sample(format, planes, {"shape": shape, "group_size": group}, values)


def sample(random, format, *shape, block=(128, 128), group=32, is_ordered=True, has_zeros=True):
    if format in ("fp8", "int8"):
        return _bytes(random, format, shape, block)
    if format in ("mxfp4", "nvfp4"):
        return _e2m1(random, format, shape)
    return _uint4(random, format, shape, group, is_ordered, has_zeros)
