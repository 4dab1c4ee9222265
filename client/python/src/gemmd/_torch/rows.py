"""A layer's inputs and results as the library's matrices, in the fewest steps.

The rest of a model pushes this code out of the processor's caches, so each step costs several times
what it would in a loop. All axes but the last count as rows, and that one must not be empty.
"""

from __future__ import annotations

from typing import Any

import torch

from .._arrays import new_output
from .._elements import KNOWN
from .._layers import as_matrix
from .._link import Link
from .._loans import SMALLEST_BYTES
from .._native import VIEW
from .kinds import read


def read_rows(tensor: torch.Tensor, link: Link, used: list[object]) -> bytes:
    """The view of a bare tensor. What it points to is added to `used`."""
    count, columns, element = tensor.numel(), tensor.size(-1), KNOWN.get(tensor.dtype)
    end_bytes = (tensor.storage_offset() + count) * tensor.itemsize
    if element and tensor.is_contiguous() and end_bytes <= tensor.untyped_storage().nbytes():
        used.append(tensor)
        rows = count // columns
        return VIEW.pack(element, 0, rows, columns, columns, 1, 0, 0, tensor.data_ptr(), 0, 0)
    used.append(matrix := as_matrix(read(tensor, link), "x"))
    return matrix.view()


def new_rows(like: torch.Tensor, columns: int, link: Link) -> tuple[Any, bytes]:
    """A tensor with the type and the rows of one that has been read, and its view."""
    *leading, own_columns = like.shape
    shape, rows, element = (*leading, columns), like.numel() // own_columns, KNOWN[like.dtype]
    if rows * columns * like.itemsize < SMALLEST_BYTES:
        tensor = like.new_empty(size=shape)
    else:
        tensor = new_output(link, shape, element, like).strided.owner
    return tensor, VIEW.pack(element, 0, rows, columns, columns, 1, 0, 0, tensor.data_ptr(), 0, 0)
