"""Matrix products on a shared GPU, for NumPy arrays and PyTorch tensors.

with gemmd.connect() as gpu:
    w = gpu.put(weights, name="fc1")
    y = gpu.matmul(x, w.T, bias=b, activation="gelu")
"""

from . import _native
from ._connection import Connection, Info, SetInfo, connect
from ._errors import (
    CancelledError,
    DeadlineError,
    DeniedError,
    DependencyError,
    DeviceLostError,
    DisconnectedError,
    Error,
    InvalidError,
    NoMemoryError,
    NotFoundError,
    QuotaError,
    StaleError,
    StorageError,
    UnsupportedError,
)
from ._index.index import Index
from ._quantized import Quantized
from ._tensors import Set, Tensor

__version__: str = _native.lib.gemmd_release().decode()

__all__ = [
    "CancelledError",
    "Connection",
    "DeadlineError",
    "DeniedError",
    "DependencyError",
    "DeviceLostError",
    "DisconnectedError",
    "Error",
    "Index",
    "Info",
    "InvalidError",
    "NoMemoryError",
    "NotFoundError",
    "Quantized",
    "QuotaError",
    "Set",
    "SetInfo",
    "StaleError",
    "StorageError",
    "Tensor",
    "UnsupportedError",
    "connect",
]
