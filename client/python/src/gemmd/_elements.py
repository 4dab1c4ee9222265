"""The element types, by their gemmd_type and their NumPy and PyTorch names."""

import math
from typing import Any

import ml_dtypes
import numpy as np

from ._errors import UnsupportedError

F16, BF16, F32, F64, E4M3, E5M2, INT8, INT32, INT64 = range(1, 10)
UINT8 = 11
QUANTIZED = 256  # Of a view only.

DTYPES: dict[int, np.dtype[Any]] = {
    F16: np.dtype(np.float16),
    BF16: np.dtype(ml_dtypes.bfloat16),
    F32: np.dtype(np.float32),
    F64: np.dtype(np.float64),
    E4M3: np.dtype(ml_dtypes.float8_e4m3fn),
    E5M2: np.dtype(ml_dtypes.float8_e5m2),
    INT8: np.dtype(np.int8),
    INT32: np.dtype(np.int32),
    INT64: np.dtype(np.int64),
    10: np.dtype(np.int16),
    UINT8: np.dtype(np.uint8),
    12: np.dtype(np.uint16),
    13: np.dtype(np.uint32),
    14: np.dtype(np.uint64),
    15: np.dtype(np.bool_),
    16: np.dtype(ml_dtypes.float8_e8m0fnu),
    17: np.dtype(ml_dtypes.float8_e4m3fnuz),
    18: np.dtype(ml_dtypes.float8_e5m2fnuz),
    19: np.dtype(np.complex64),
}

# Types of less than a byte, with their names and bits. No array holds them packed.
PACKED = {20: ("float4_e2m1fn", 4), 21: ("float6_e2m3fn", 6), 22: ("float6_e3m2fn", 6)}

# PyTorch's names are NumPy's, after "torch.".
NAMES = {element: dtype.name for element, dtype in DTYPES.items()}

_SHORT_NAMES = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64, "e4m3": E4M3, "e5m2": E5M2}
_BY_NAME = _SHORT_NAMES | {name: element for element, name in NAMES.items()}

# By NumPy dtype in native byte order, and by each PyTorch dtype met so far.
KNOWN: dict[Any, int] = {dtype: element for element, dtype in DTYPES.items()}


def is_torch_dtype(dtype: object) -> bool:
    return type(dtype).__module__ == "torch"


def element_of(dtype: Any) -> int:
    """The gemmd_type of a PyTorch dtype, a short name, or anything that numpy.dtype takes."""
    if dtype in KNOWN:
        return KNOWN[dtype]
    if is_torch_dtype(dtype):
        name = str(dtype).removeprefix("torch.")
        if name in _BY_NAME:
            KNOWN[dtype] = _BY_NAME[name]
    elif isinstance(dtype, str) and dtype in _BY_NAME:
        name = dtype
    else:
        try:
            name = np.dtype(dtype).name
        except TypeError:
            name = repr(dtype)
    if name not in _BY_NAME:
        raise UnsupportedError(f"gemmd has no type {name}; it has {', '.join(NAMES.values())}")
    return _BY_NAME[name]


def shape_in_bytes(shape: tuple[int, ...], bits: int) -> tuple[int, ...]:
    """A packed tensor's shape as uint8. It is flat if its rows end within a byte."""
    if shape[-1] * bits % 8:
        return (math.prod(shape) * bits // 8,)
    return (*shape[:-1], shape[-1] * bits // 8)


def result_element(inputs: int, scaled: bool) -> int:
    """D's type when the caller names none."""
    if inputs == INT8:
        return F32 if scaled else INT32
    return F32 if inputs in (E4M3, E5M2) else inputs


UNSCALED_RESULTS = {element: result_element(element, scaled=False) for element in DTYPES}
