"""From the arguments of a product to gemmd_problems. The library checks what it can see itself."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _batches, _native, _overlap
from ._arrays import Output, new_output, read, read_number, read_numbers
from ._batches import Operands
from ._elements import F32, F64, INT32, INT64, UNSCALED_RESULTS, result_element
from ._errors import Error, InvalidError
from ._jobs import Job
from ._keywords import Activation, Timing, check_keywords, choose, output_for, timing_fields
from ._link import Link
from ._native import (
    ACTIVATIONS,
    DENSE,
    NO_VIEW,
    PLAIN_PROBLEM,
    PROBLEM,
    RAGGED_K,
    RAGGED_M,
    lib,
)
from ._quantized import read_weight
from ._strided import Shape, Strided


class Options(Timing, total=False):
    """The keywords of a product: activation(alpha * (a @ b) * scales + beta * c + bias)."""

    alpha: float
    beta: float
    c: Any
    bias: Any
    scale_a: Any
    scale_b: Any
    scale_block: int | None
    activation: Activation | None
    out: Any
    out_dtype: Any
    tf32: bool
    row_invariant: bool


_KEYWORDS = frozenset(Options.__annotations__)
_OUTPUT_KEYWORDS = frozenset(("out", "out_dtype"))
_VECTORS = ("bias", "scale_a", "scale_b")
_NO_LIST = (0, 0)

# Ctrl-C cannot interrupt the library while it takes problems, so it is given this many at a time.
_PART_PROBLEMS = 1000


def scalar_fields(options: Mapping[str, Any], ragged: int) -> tuple[Any, ...]:
    """The fields of a problem from alpha on."""
    check_keywords(options, _KEYWORDS)
    get = options.get
    return (
        read_number(options["alpha"]) if "alpha" in options else 1,
        read_number(options["beta"]) if "beta" in options else get("c") is not None,
        choose(ACTIVATIONS, get("activation"), "activation"),
        ragged,
        *timing_fields(options),
        (_native.TF32 if get("tf32") else 0)
        | (_native.ROW_INVARIANT if get("row_invariant") else 0),
        operator.index(get("scale_block") or 0),
    )


_FIELDS = {name: index for index, name in enumerate(("a", "b", "c", "d", *_VECTORS, "sizes"))}


def pack(operands: Operands, scalars: tuple[Any, ...], b_list: Shape = _NO_LIST) -> bytes:
    views = [NO_VIEW] * len(_FIELDS)
    for name, operand in operands.items():
        views[_FIELDS[name]] = operand.view()
    return PROBLEM.pack(PROBLEM.size, *views, *b_list, *scalars)


def _pack_plain(a: Strided, b: Strided, d: Strided) -> bytes:
    """Of matrices that fit, with no epilogue. This is the quickest way to a tiny product."""
    (m, k), n = a.shape, b.shape[1]
    (a_row, a_col), (b_row, b_col), (d_row, d_col) = a.strides, b.strides, d.strides
    return PLAIN_PROBLEM.pack(
        PLAIN_PROBLEM.size,
        a.element, m, k, a_row, a_col, a.data, a.tensor, a.offset,
        b.element, k, n, b_row, b_col, b.data, b.tensor, b.offset,
        d.element, m, n, d_row, d_col, d.data, d.tensor, d.offset, 1.0,
    )  # fmt: skip


def _output(
    link: Link, shape: Shape, inputs: int, options: Mapping[str, Any], a: Any, b: Any
) -> Output:
    scaled = options.get("scale_a") is not None or options.get("scale_b") is not None
    return output_for(link, shape, result_element(inputs, scaled), options, a, b)


def _epilogue(link: Link, d: Strided, options: Mapping[str, Any]) -> Operands:
    """Those of C and the vectors that were given."""
    operands = {}
    if (c := options.get("c")) is not None:
        operands["c"] = read_numbers(c, d.element, link).broadcast(d.shape, "c")
    for name in _VECTORS:
        if (vector := options.get(name)) is not None:
            element = d.element if name == "bias" and d.element in (F64, INT32) else F32
            operands[name] = read_numbers(vector, element, link)
    return operands


def _is_block_scale(name: str, options: Mapping[str, Any]) -> bool:
    return name.startswith("scale") and bool(options.get("scale_block"))


def check_direction(name: str, vector: Strided) -> None:
    """The library takes a row or a column alike, where NumPy would broadcast them differently."""
    axis, form = (-1, "(..., m, 1)") if name == "scale_a" else (-2, "(..., 1, n)")
    if len(vector.shape) >= 2 and vector.shape[axis] != 1:
        raise InvalidError(f"{name} has shape {vector.shape}, but must be a vector or {form}")


def result_shape(a: Shape, b: Shape) -> Shape:
    """By the rules of numpy.matmul."""
    if len(a) == 2 == len(b) and a[1] == b[0]:
        return a[0], b[1]
    if not a or not b:
        raise InvalidError(f"a has shape {a} and b has shape {b}, but each needs an axis")
    if a[-1] != b[-min(2, len(b))]:
        hint = "; did you mean to transpose b?" if a[-1] == b[-1] else ""
        raise InvalidError(f"a has shape {a} but b has shape {b}{hint}")
    try:
        batch = np.broadcast_shapes(a[:-2], b[:-2]) if len(b) > 2 else a[:-2]
    except ValueError:
        raise InvalidError(f"the batch axes of a, {a}, and b, {b}, do not broadcast") from None
    return batch + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


class Products(Job):
    """Any number of packed problems. A failure gives its problem's index among them all."""

    __slots__ = ()

    def __init__(
        self, problems: list[bytes], finish: Callable[[], Any], used: object, lent: bool
    ) -> None:
        parts = []
        for start in range(0, len(problems), _PART_PROBLEMS):
            group = problems[start : start + _PART_PROBLEMS]
            parts.append((b"".join(group), len(group)))
        super().__init__(lib.gemmd_matmul, parts, finish, used, lent)

    def error(self, status: int, part: int) -> Error:
        error = super().error(status, part)
        if len(self.parts) == 1:
            return error
        index, cause = re.findall(r"^(?:problem (\d+): )?(.*)", str(error))[0]
        return type(error)(f"problem {part * _PART_PROBLEMS + int(index or 0)}: {cause}")


def _touched(output: Output, operands: Operands, options: Mapping[str, Any]) -> _overlap.Product:
    """What a product writes, and those of its inputs that it reads."""
    alpha, beta = scalar_fields(options, DENSE)[:2]
    unread = {"d", *(() if alpha else ("a", "b", "scale_a", "scale_b")), *(() if beta else "c")}
    inputs = {name: operand for name, operand in operands.items() if name not in unread}
    return _overlap.Product(output, inputs)


def _dense(
    link: Link, a: Any, b: Any, left: Strided, right: Strided, options: Mapping[str, Any]
) -> tuple[list[bytes], Output, Operands]:
    """The problems of one matmul, its output and its operands. `left` and `right` are a and b."""
    matrices = len(left.shape) == 2 == len(right.shape)
    output = _output(link, result_shape(left.shape, right.shape), left.element, options, a, b)
    d = output.strided
    operands = {"a": left, "b": right, "d": d}
    if matrices and options.keys() <= _OUTPUT_KEYWORDS:
        return [_pack_plain(left, right, d)], output, operands
    scalars = scalar_fields(options, DENSE)
    for name, operand in _epilogue(link, d, options).items():
        operands[name] = operand
        if name != "c":
            if not _is_block_scale(name, options):
                check_direction(name, operand)
            matrices &= len(operand.shape) <= 2
    each = [operands] if matrices else _batches.split(link, operands.copy())
    return [pack(one, scalars) for one in each], output, operands


def matmul(link: Link, a: Any, b: Any, options: Mapping[str, Any]) -> Job:
    left, right = read(a, link), read_weight(b, link)
    if not options and len(left.shape) == 2 == len(right.shape) and left.shape[1] == right.shape[0]:
        # The usual product, in fewer steps.
        shape = left.shape[0], right.shape[1]
        output = new_output(link, shape, UNSCALED_RESULTS[left.element], a, b)
        part = _pack_plain(left, right, output.strided), 1
        return Job(lib.gemmd_matmul, (part,), output.finish, (left, right))
    problems, output, operands = _dense(link, a, b, left, right, options)
    if len(problems) == 1:
        return Job(lib.gemmd_matmul, ((problems[0], 1),), output.finish, operands, output.lent)
    if output.out is not None:
        _overlap.check([_touched(output, operands, options)])
    return Products(problems, output.finish, operands, output.lent)


def grouped(link: Link, a: Sequence[Any], b: Sequence[Any], options: Mapping[str, Any]) -> Job:
    a, b = list(a), list(b)
    lists = {name: value for name, value in options.items() if isinstance(value, (list, tuple))}
    for name, values in (lists | {"b": b}).items():
        if len(values) != len(a):
            raise InvalidError(f"a has {len(a)} items but {name} has {len(values)}")
    if options.get("out") is not None and "out" not in lists:
        raise InvalidError("out must be a list, with an item for each product")
    problems, products = [], []
    for index, (left, right) in enumerate(zip(a, b, strict=True)):
        own = {**options, **{name: lists[name][index] for name in lists}} if lists else options
        try:
            factors = read(left, link), read_weight(right, link)
            packed, output, operands = _dense(link, left, right, *factors, own)
        except Error as error:
            raise type(error)(f"problem {index}: {error}") from None
        problems += packed
        products.append((output, operands, own))
    outputs, lent = [product[0] for product in products], False
    # The daemon sees all that could overlap one problem's resident output.
    is_resident = len(problems) == len(outputs) and all(out.strided.tensor for out in outputs)
    if "out" in lists and not is_resident:
        _overlap.check([_touched(*product) for product in products])
        lent = any(output.lent for output in outputs)
    return Products(problems, lambda: [output.finish() for output in outputs], products, lent)


def _read_rank(link: Link, value: Any, name: str, axes: str) -> Strided:
    operand = read(value, link) if name == "a" else read_weight(value, link)
    if len(operand.shape) != axes.count(",") + 1:
        raise InvalidError(f"{name} has shape {operand.shape}, but must be ({axes})")
    return operand


def _check_by_group(name: str, vector: Strided) -> Strided:
    """A ragged product's bias and B's scales may have a row for each group."""
    if name != "scale_a" and len(vector.shape) == 2 and vector.shape[0] != 1:
        return vector.with_axis(1)
    if len(vector.shape) > 3:
        raise InvalidError(f"{name} has shape {vector.shape}, which is too many axes")
    check_direction(name, vector)
    return vector


def ragged(link: Link, a: Any, b: Any, sizes: Any, axis: str, options: Mapping[str, Any]) -> Job:
    kind = choose({"m": RAGGED_M, "k": RAGGED_K}, axis, "ragged")
    scalars = scalar_fields(options, kind)
    left, counts = _read_rank(link, a, "a", "m, k"), read_numbers(sizes, INT64, link)
    if len(counts.shape) != 1:
        raise InvalidError(f"sizes has shape {counts.shape}, but must be a vector")
    operands, weights = {"a": left, "sizes": counts}, []
    if kind == RAGGED_K:
        operands["b"] = _read_rank(link, b, "b", "k, n")
    elif isinstance(b, (list, tuple)):
        weights = [_read_rank(link, weight, "each weight", "k, n") for weight in b]
        if not weights:
            raise InvalidError("the list of weights is empty, so n is unknown")
    else:
        operands["b"] = _read_rank(link, b, "b", "groups, k, n")
    n = (weights[0] if weights else operands["b"]).shape[-1]
    shape = (*(counts.shape if kind == RAGGED_K else ()), left.shape[0], n)
    output = _output(link, shape, left.element, options, a, b[0] if weights else b)
    operands["d"] = output.strided
    for name, operand in _epilogue(link, output.strided, options).items():
        is_matrix = name == "c" or (_is_block_scale(name, options) and len(operand.shape) <= 3)
        operands[name] = operand if is_matrix else _check_by_group(name, operand)
    views = np.frombuffer(b"".join(weight.view() for weight in weights), np.uint64)
    problem = pack(operands, scalars, (views.ctypes.data, len(weights)) if weights else _NO_LIST)
    used = operands, weights, views
    return Job(lib.gemmd_matmul, ((problem, 1),), output.finish, used, output.lent)
