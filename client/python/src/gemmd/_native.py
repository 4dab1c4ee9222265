"""gemmd.h, as ctypes sees it. Every function releases the GIL."""

import ctypes
import struct
from ctypes import POINTER, c_char, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PENDING = -1
NO_SHARED_MEMORY = 1
PUBLISH = 1
IF_ABSENT = 2
TF32 = 1
ROW_INVARIANT = 2
SMALLEST = 4
TOPK_LIMIT = 2048
DENSE, RAGGED_M, RAGGED_K = range(3)
ACTIVATIONS = {None: 0, "relu": 1, "gelu": 2, "gelu_tanh": 3, "silu": 4, "quick_gelu": 5}
PRIORITIES = {"normal": 0, "low": 1, "high": 2}

# Views and problems are on the path of every product, and struct packs one in a tenth of the time
# that a ctypes.Structure takes to fill.
VIEW = struct.Struct("iI6qPQq")
PROBLEM = struct.Struct("N" + f"{VIEW.size}s" * 8 + "PNddiiiIQq")
WEIGHT = struct.Struct(f"{VIEW.size}sPN")
LAYER = struct.Struct(
    "N" + f"{VIEW.size}s" * 2 + f"{6 * WEIGHT.size}s" + f"{VIEW.size}s" * 2 + "ddiiIQ"
)
LOOKUP = struct.Struct("N" + f"{VIEW.size}s" * 3 + "iIQ")
QUANTIZED_WEIGHT = struct.Struct("Ni4x" + f"{VIEW.size}s" * 6 + "4q")
NO_VIEW = bytes(VIEW.size)

# The usual problem: its size, the matrices A, B and D, and alpha. All else is zero.
_MATRIX = "i4x4q16xPQq"
PLAIN_PROBLEM = struct.Struct(f"N{_MATRIX * 2}{VIEW.size}x{_MATRIX}{4 * VIEW.size + 16}xd40x")


class Sized(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: object) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class Options(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("endpoint", c_char_p),
        ("key_file", c_char_p),
        ("server_key", c_char_p),
        ("timeout_ms", c_int32),
        ("device", c_int32),
        ("flags", c_uint64),
    )


class Info(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("release", c_char * 32),
        ("tenant", c_char * 72),
        ("device_name", c_char * 16),
        ("model", c_char * 64),
        ("device_count", c_int32),
        ("shared_memory", c_int32),
    )


class File(Sized):
    _fields_ = (("size", c_size_t), ("fd", c_int), ("changed_ns", c_int64))


class Array(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("file", POINTER(File)),
        ("file_offset_bytes", c_uint64),
    )


class SetInfo(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char * 200),
        ("version", c_char * 72),
        ("size_bytes", c_uint64),
        ("tensor_count", c_uint64),
        ("flags", c_uint64),
    )


SetVisitor = ctypes.CFUNCTYPE(None, c_void_p, POINTER(SetInfo))

_POINTER_OUT = POINTER(c_void_p)
_HANDLE_OUT = POINTER(c_uint64)
_RANGE = (c_uint64, c_uint64, c_void_p, c_uint64)
_ARRAYS = (POINTER(Array), c_size_t)
_CHANGE = (c_char_p, c_char_p, *_ARRAYS)

# The result, then the arguments.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "release": (c_char_p,),
    "connect": (c_int, POINTER(Options), _POINTER_OUT),
    "close": (None, c_void_p),
    "ping": (c_int, c_void_p, POINTER(Info)),
    "stats": (c_int, c_void_p, _POINTER_OUT),
    "alloc": (c_int, c_void_p, c_size_t, _POINTER_OUT),
    "free": (c_int, c_void_p, c_void_p),
    "private_borrow": (c_void_p, c_void_p, c_size_t, _POINTER_OUT),
    "private_return": (None, c_void_p),
    "private_takes_batches": (c_int, c_void_p),
    "call_wait": (c_int, c_void_p, c_int),
    "call_cancel": (None, c_void_p),
    "call_free": (None, c_void_p),
    "fd": (c_int, c_void_p, POINTER(c_int)),
    "next_ended": (c_void_p, c_void_p),
    "tensor_create": (c_int, c_void_p, POINTER(Array), _HANDLE_OUT),
    "tensor_describe": (c_int, c_void_p, c_uint64, POINTER(Array)),
    "tensor_write": (c_int, c_void_p, *_RANGE, _POINTER_OUT),
    "tensor_read": (c_int, c_void_p, *_RANGE, _POINTER_OUT),
    "tensor_close": (c_int, c_void_p, c_uint64),
    "set_put": (c_int, c_void_p, c_char_p, *_ARRAYS, c_uint64, _HANDLE_OUT, _POINTER_OUT),
    "set_replace": (c_int, c_void_p, *_CHANGE, c_uint64, _HANDLE_OUT, _POINTER_OUT),
    "set_append": (c_int, c_void_p, *_CHANGE, c_uint64, _HANDLE_OUT, _POINTER_OUT),
    "set_open": (c_int, c_void_p, c_char_p, c_char_p, _HANDLE_OUT),
    "set_describe": (c_int, c_void_p, c_uint64, POINTER(SetInfo)),
    "set_tensor": (c_int, c_void_p, c_uint64, c_char_p, _HANDLE_OUT),
    "set_tensor_at": (c_int, c_void_p, c_uint64, c_size_t, _HANDLE_OUT),
    "set_close": (c_int, c_void_p, c_uint64),
    "set_remove": (c_int, c_void_p, c_char_p),
    "set_list": (c_int, c_void_p, SetVisitor, c_void_p),
    "set_load": (c_int, c_void_p, c_char_p, c_char_p, _POINTER_OUT),
    "set_unload": (c_int, c_void_p, c_char_p, _POINTER_OUT),
    "set_warm": (c_int, c_void_p, c_char_p, _POINTER_OUT),
    "session_list": (c_int, c_void_p, _POINTER_OUT),
    "session_end": (c_int, c_void_p, c_uint64),
    "quantized_view": (c_int, c_char_p, c_void_p),
    "matmul": (c_int, c_void_p, c_char_p, c_size_t, _POINTER_OUT),
    "mlp": (c_int, c_void_p, c_char_p, _POINTER_OUT),
    "moe": (c_int, c_void_p, c_char_p, _POINTER_OUT),
    "topk": (c_int, c_void_p, c_char_p, c_char_p, c_uint64, _POINTER_OUT),
    "take": (c_int, c_void_p, c_char_p, _POINTER_OUT),
}


def _load() -> ctypes.CDLL:
    """The wheel's own libgemmd, or in a source tree, the one on the library path."""
    bundled = Path(__file__).with_name("libgemmd.so")
    try:
        library = ctypes.CDLL(str(bundled) if bundled.exists() else "libgemmd.so.0")
    except OSError as error:
        raise ImportError(
            f"cannot load libgemmd: {error}. It needs libzmq and libprotobuf-c "
            "(on Debian or Ubuntu: apt install libzmq5 libprotobuf-c1)"
        ) from None
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(library, f"gemmd_{name}")
        function.restype = result
        function.argtypes = arguments
    return library


lib = _load()

free = ctypes.CDLL(None).free
free.restype = None
free.argtypes = (c_void_p,)
