"""The caller's vectors and ids, checked and made into what an index stores."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import is_torch, read_packed
from .._elements import BF16, DTYPES, E4M3, E5M2, F16, F32, F64, INT8, NAMES, element_of
from .._errors import InvalidError

# The types of storage. In those with a number, each row is scaled so that this is its largest.
_PEAKS = {F32: 0, F16: 0, BF16: 0, F64: 0, INT8: 127, E4M3: 448, E5M2: 57344}

LARGEST_ID = 2**63 - 1


def storage_type(dtype: Any) -> np.dtype[Any]:
    element = element_of(dtype)
    if element not in _PEAKS:
        known = ", ".join(NAMES[known] for known in _PEAKS)
        raise InvalidError(f"an index cannot store {NAMES[element]}; it takes {known}")
    return DTYPES[element]


def score_type(storage: np.dtype[Any]) -> np.dtype[Any]:
    return DTYPES[F64 if storage == np.float64 else F32]


def _numbers(value: Any) -> Any:
    if is_torch(value):
        is_narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if is_narrow else value).detach().cpu()
    return np.asarray(read_packed(value).owner)


@dataclass(frozen=True)
class Vectors:
    """Row i stands for values[i] * scales[i], whose squared length is norms[i]."""

    values: Any
    scales: Any  # None where the type needs none.
    norms: Any


def _refuse_row(given: Any, row: int, dtype: np.dtype[Any], noun: str) -> InvalidError:
    column = int(np.argmax(np.abs(given[row].astype(np.float64))))  # The first NaN, if any.
    value = float(given[row, column])
    reason = f"too large for {dtype}" if np.isfinite(value) else "not finite"
    return InvalidError(f"{noun} {row} has {value:g} at {column}, which is {reason}")


def _quantise(wide: Any, dtype: np.dtype[Any], peak: int) -> tuple[Any, Any]:
    largest = np.abs(wide).max(axis=1)
    scales = np.maximum(largest / np.float32(peak), np.finfo(np.float32).tiny)
    scaled = wide / scales[:, None]
    return (np.rint(scaled) if dtype == np.int8 else scaled).astype(dtype), scales


def read_vectors(value: Any, d: int, dtype: np.dtype[Any], noun: str) -> Vectors:
    given = _numbers(value)
    if given.ndim != 2 or given.shape[1] != d:
        raise InvalidError(f"the index takes arrays of shape (n, {d}), not {given.shape}")
    if given.dtype.kind == "c":
        raise InvalidError(f"the index takes real numbers, not {given.dtype}")
    wide, peak = score_type(dtype), _PEAKS[element_of(dtype)]
    with np.errstate(all="ignore"):
        if peak:
            values, scales = _quantise(given.astype(wide, copy=False), dtype, peak)
        else:
            values, scales = given.astype(dtype, copy=False), None
        kept = values.astype(wide, copy=False)
        norms = np.einsum("ij,ij->i", kept, kept, dtype=np.float64)
        if peak:
            norms *= np.square(scales, dtype=np.float64)
    fits = norms <= np.finfo(wide).max / 4  # Then so does every distance. NaN does not.
    if not fits.all():
        raise _refuse_row(given, int(np.argmin(fits)), dtype, noun)
    return Vectors(values, scales, norms.astype(wide))


def read_ids(value: Any) -> Any:
    ids = _numbers(list(value) if isinstance(value, (Set, Iterator)) else value)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise InvalidError(f"ids must be a vector of integers, not {ids.dtype} {ids.shape}")
    if ids.size and ids.max() > LARGEST_ID:
        raise InvalidError(f"an id must be below 2**63, not {ids.max()}")
    return ids.astype(np.int64)
