"""The set that a model stands on: how it is found, stored once, and compared with files."""

from __future__ import annotations

import contextlib
import fcntl
import json
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch

from .. import _jobs, _native
from .._connection import Connection
from .._elements import DTYPES, element_of
from .._errors import InvalidError, NotFoundError, UnsupportedError
from .._strided import Shape
from .._tensors import Set
from .._transfers import SourceFile, put_files

_TYPES = {
    "F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64", "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz", "BOOL": "bool",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
}  # fmt: skip

# Of a larger checkpoint, each tensor's share of this is compared.
_COMPARED_BYTES = 256 << 20


class Record(NamedTuple):
    """A tensor in a file."""

    name: str
    element: int
    shape: Shape
    file: SourceFile
    offset_bytes: int

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.element].itemsize


def mismatch(stored: Set, difference: str) -> InvalidError:
    return InvalidError(f"the set {stored.name} does not match the model: {difference}")


def open_set(gpu: Connection, name: str) -> Set | None:
    try:
        stored = gpu.open(name)
    except NotFoundError:
        return None
    if not isinstance(stored, Set):
        raise InvalidError(f"{name} is one tensor, {stored!r}, and not a set of a model's")
    return stored


def ensure(
    gpus: Sequence[Connection], name: str, store: Callable[[Connection], Set], publish: bool = False
) -> Set:
    """The set, which is stored wherever it is absent. Its handles work on every connection.

    `publish` says that `store` publishes it, so one that was there before must be published too.
    """
    found = [store(gpu) if (stored := open_set(gpu, name)) is None else stored for gpu in gpus]
    for index, other in enumerate(found):
        if publish and not other._content.is_published:
            raise InvalidError(f"the set {other.name} exists, and is not published")
        if other.name != found[0].name:
            raise InvalidError(
                f"connection 0 has {found[0].name}, but connection {index} has {other.name}: "
                "the connections must be of one tenant"
            )
        if other.version != found[0].version:
            raise InvalidError(
                f"connection 0 has {found[0].name} at version {found[0].version}, "
                f"but connection {index} has {other.name} at {other.version}"
            )
    return found[0]


def _header(file: SourceFile) -> Iterator[Record]:
    size = os.fstat(file.fileno()).st_size
    start = 8 + int.from_bytes(file.read(8), "little")
    try:
        if start > size:
            raise ValueError(f"its header would end at byte {start} of {size}")
        header = json.loads(file.read(start - 8))
        header.pop("__metadata__", None)
        for name, fields in header.items():
            if fields["dtype"] not in _TYPES:
                raise UnsupportedError(f"{name} in {file.name} has the type {fields['dtype']}")
            (first, end), element = fields["data_offsets"], element_of(_TYPES[fields["dtype"]])
            record = Record(name, element, tuple(fields["shape"]), file, start + first)
            if first < 0 or end - first != record.size_bytes or start + end > size:
                raise ValueError(f"{name} lies at bytes {start + first} to {start + end} of {size}")
            yield record
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InvalidError(f"{file.name} is not a whole safetensors file: {error}") from None


@contextlib.contextmanager
def records_of(paths: Sequence[str]) -> Iterator[list[Record]]:
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(SourceFile(path)) for path in paths]
        yield [record for file in files for record in _header(file)]


def _put(gpu: Connection, name: str, records: Sequence[Record], publish: bool = False) -> Set:
    job = put_files(
        gpu._link, name, records, _native.IF_ABSENT | (_native.PUBLISH if publish else 0)
    )
    stored: Set = _jobs.run(gpu._link.session(), job)
    return stored


def stream(gpu: Connection, name: str, records: Sequence[Record], publish: bool) -> Set:
    """Workers that start together take turns here, so that only the first reads the files."""
    if not records:
        raise InvalidError("the checkpoint has no tensors")
    with contextlib.suppress(OSError):  # Without the lock, some are merely read in vain.
        fcntl.flock(records[0].file, fcntl.LOCK_EX)
    try:
        return open_set(gpu, name) or _put(gpu, name, records, publish)
    finally:
        with contextlib.suppress(OSError):
            fcntl.flock(records[0].file, fcntl.LOCK_UN)


def store_each(
    gpu: Connection, name: str, tensors: Mapping[str, Callable[[], torch.Tensor]]
) -> Set:
    """Through a temporary file, so that one tensor at a time is in memory."""
    with tempfile.NamedTemporaryFile(prefix="gemmd-") as spool:
        places = []
        for key, make in tensors.items():
            values = make().contiguous()
            places.append((key, element_of(values.dtype), tuple(values.shape), spool.tell()))
            spool.write(values.view(-1).view(torch.uint8).numpy().data)
        spool.flush()
        with SourceFile(spool.name) as file:
            return _put(gpu, name, [Record(*place[:3], file, place[3]) for place in places])


def compare(gpu: Connection, stored: Set, records: Sequence[Record]) -> None:
    """Refuses a set that is not these files'."""
    names = set(stored)
    is_small = sum(record.size_bytes for record in records) <= _COMPARED_BYTES
    share_bytes = _COMPARED_BYTES // (1 if is_small else len(records))
    for record in records:
        if record.name not in names:
            raise mismatch(stored, f"it has no {record.name}, which the checkpoint's files have")
        tensor, dtype = stored[record.name], DTYPES[record.element]
        if (tensor.dtype, tensor.shape) != (dtype, record.shape):
            has, wanted = f"{tensor.dtype} {tensor.shape}", f"{dtype} {record.shape}"
            raise mismatch(stored, f"its {record.name} is {has}, but the checkpoint's is {wanted}")
        head = gpu.get(tensor.reshape(math.prod(tensor.shape))[: share_bytes // dtype.itemsize])
        if head.tobytes() != os.pread(record.file.fileno(), head.nbytes, record.offset_bytes):
            raise mismatch(stored, f"its {record.name} has other values than the checkpoint's")
    if extra := names - {record.name for record in records}:
        raise mismatch(stored, f"it has {min(extra)}, which the checkpoint has not")
