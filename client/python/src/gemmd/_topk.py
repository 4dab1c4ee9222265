"""From the arguments of topk to the library's call."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from ._arrays import Output, read, read_numbers
from ._batches import Operands
from ._elements import F32, F64, INT64
from ._errors import InvalidError
from ._jobs import Job
from ._keywords import Timing, check_keywords
from ._layers import as_matrix, foldable_output
from ._link import Link
from ._native import DENSE, SMALLEST, TOPK_LIMIT, lib
from ._problems import check_direction, pack, result_shape, scalar_fields
from ._quantized import read_weight
from ._strided import Shape


class TopkOptions(Timing, total=False):
    """The keywords of topk. The scores are alpha * (a @ b) * scales + bias."""

    alpha: float
    bias: Any
    scale_a: Any
    scale_b: Any
    scale_block: int | None
    largest: bool
    tf32: bool
    out: tuple[Any, Any] | None


_KEYWORDS = frozenset(TopkOptions.__annotations__)
_OF_PRODUCT = _KEYWORDS - {"largest", "out"}


def _check_k(k: int, n: int) -> None:
    """The daemon would refuse it too, but only once there are results of that size."""
    if not 0 <= k <= TOPK_LIMIT:
        raise InvalidError(f"k is {k}, but must be from 0 to {TOPK_LIMIT}")
    if k > n:
        raise InvalidError(f"k is {k}, but b has {n} columns")


def _outputs(link: Link, shape: Shape, element: int, out: Any, *inputs: Any) -> list[Output]:
    if out is not None and not (isinstance(out, (tuple, list)) and len(out) == 2):
        raise InvalidError("out must be a pair: the values and the ids")
    return [
        foldable_output(link, shape, each, {"out": given}, *inputs)
        for each, given in zip((element, INT64), out or (None, None), strict=True)
    ]


def _vectors(link: Link, element: int, options: Mapping[str, Any]) -> Operands:
    vectors = {}
    for name, numbers in (("bias", element), ("scale_a", F32), ("scale_b", F32)):
        if options.get(name) is not None:
            vector = read_numbers(options[name], numbers, link)
            if name == "bias" or not options.get("scale_block"):
                check_direction(name, vector)
            vectors[name] = as_matrix(vector, name) if len(vector.shape) > 2 else vector
    return vectors


def topk(link: Link, a: Any, b: Any, k: int, options: Mapping[str, Any]) -> Job:
    check_keywords(options, _KEYWORDS)
    scalars = scalar_fields({name: options[name] for name in options.keys() & _OF_PRODUCT}, DENSE)
    queries, corpus, k = read(a, link), read_weight(b, link), operator.index(k)
    if len(corpus.shape) != 2:
        raise InvalidError(f"b has shape {corpus.shape}, but must be a matrix")
    *leading, n = result_shape(queries.shape, corpus.shape)
    _check_k(k, n)
    element = F64 if queries.element == F64 else F32
    values, ids = _outputs(link, (*leading, k), element, options.get("out"), a, b)
    operands = {"a": as_matrix(queries, "a"), "b": corpus, "d": as_matrix(values.strided, "out")}
    operands |= _vectors(link, element, options)
    flags = 0 if options.get("largest", True) else SMALLEST
    part = pack(operands, scalars), as_matrix(ids.strided, "out").view(), flags
    lent = values.lent or ids.lent
    return Job(lib.gemmd_topk, (part,), lambda: (values.finish(), ids.finish()), operands, lent)
