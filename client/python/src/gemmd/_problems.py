"""From the arguments of a product to gemmd_problems. The library checks what it can see itself."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from ctypes import c_size_t, sizeof
from typing import Any, Literal, TypedDict

import numpy as np

from . import _native
from ._arrays import Output, given_output, new_output, read, read_numbers
from ._elements import F32, F64, INT32, INT64, NAMES, element_of, result_element
from ._errors import Error, InvalidError, UnsupportedError
from ._link import Link
from ._native import ACTIVATIONS, DENSE, PRIORITIES, PROBLEM, RAGGED_K, RAGGED_M, VIEW, lib
from ._session import Job, Session, milliseconds
from ._strided import Shape, Strided


class Options(TypedDict, total=False):
    """The keywords of a product: activation(alpha * (a @ b) * scales + beta * c + bias)."""

    alpha: float
    beta: float
    c: Any
    bias: Any
    scale_a: Any
    scale_b: Any
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] | None
    out: Any
    out_dtype: Any
    tf32: bool
    priority: Literal["low", "normal", "high"]
    deadline: float | None


_KEYWORDS = frozenset(Options.__annotations__)
_OUTPUT_KEYWORDS = frozenset(("out", "out_dtype"))
_VECTORS = ("bias", "scale_a", "scale_b")
_NO_LIST = (0, 0)
_NO_VIEW = bytes(VIEW.size)

# The library queues this many problems without blocking, which Ctrl-C could not interrupt.
_PART_PROBLEMS = 1000

# A problem's operands, by the names of its fields.
Operands = dict[str, Strided]


def _choose(choices: Mapping[Any, int], value: object, name: str) -> int:
    if value not in choices:
        raise UnsupportedError(f"{name} is {value!r}, not one of {', '.join(map(repr, choices))}")
    return choices[value]


def _scalars(options: Mapping[str, Any], ragged: int) -> tuple[Any, ...]:
    """The fields of a problem from alpha on."""
    if not options.keys() <= _KEYWORDS:
        raise TypeError(f"unexpected keyword argument {min(options.keys() - _KEYWORDS)!r}")
    get = options.get
    return (
        float(get("alpha", 1.0)),
        float(get("beta", get("c") is not None)),
        _choose(ACTIVATIONS, get("activation"), "activation"),
        ragged,
        _choose(PRIORITIES, get("priority", "normal"), "priority"),
        milliseconds(get("deadline"), "deadline"),
        _native.TF32 if get("tf32") else 0,
    )


_FIELDS = {name: index for index, name in enumerate(("a", "b", "c", "d", *_VECTORS, "sizes"))}


def _pack(operands: Operands, scalars: tuple[Any, ...], b_list: Shape = _NO_LIST) -> bytes:
    views = [_NO_VIEW] * len(_FIELDS)
    for name, operand in operands.items():
        views[_FIELDS[name]] = operand.view()
    return PROBLEM.pack(PROBLEM.size, *views, *b_list, *scalars)


# A problem with no epilogue, before A and after D. Joining them is the quickest way to a tiny one.
_PLAIN = _pack({}, _scalars({}, DENSE))
_PLAIN_HEAD = _PLAIN[: sizeof(c_size_t)]
_PLAIN_TAIL = _PLAIN[sizeof(c_size_t) + (_FIELDS["d"] + 1) * VIEW.size :]


def _output(
    link: Link, shape: Shape, inputs: int, options: Mapping[str, Any], a: Any, b: Any
) -> Output:
    if not options:
        return new_output(shape, result_element(inputs, False), a, b)
    out, dtype = options.get("out"), options.get("out_dtype")
    if out is not None:
        output = given_output(out, shape, link)
        if dtype is not None and element_of(dtype) != output.strided.element:
            raise InvalidError(f"out is {out.dtype} but out_dtype is {NAMES[element_of(dtype)]}")
        return output
    if dtype is not None:
        return new_output(shape, element_of(dtype), a, b)
    scaled = options.get("scale_a") is not None or options.get("scale_b") is not None
    return new_output(shape, result_element(inputs, scaled), a, b)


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


def _check_direction(name: str, vector: Strided) -> None:
    """The library takes a row or a column alike, where NumPy would broadcast them differently."""
    axis, form = (-1, "(..., m, 1)") if name == "scale_a" else (-2, "(..., 1, n)")
    if len(vector.shape) >= 2 and vector.shape[axis] != 1:
        raise InvalidError(f"{name} has shape {vector.shape}, but must be a vector or {form}")


def _result_shape(a: Shape, b: Shape) -> Shape:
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


def _as_matrices(operands: Operands) -> None:
    """Gives a vector A or B, and with it C and D, the axis that it lacks."""
    for vector, axis in (("b", -1), ("a", -2)):
        if len(operands[vector].shape) == 1:
            for name in operands.keys() & {vector, "c", "d"}:
                operands[name] = operands[name].with_axis(axis)


def _folded(operands: Operands) -> Operands | None:
    """The whole batch as one taller problem, where one B serves it and the strides allow."""
    folded = {}
    for name, operand in operands.items():
        if name in ("a", "c", "d"):
            matrix = operand.folded()
        elif len(operand.shape) > 2 or (name == "scale_a" and set(operand.shape) - {1}):
            matrix = None
        else:
            matrix = operand
        if matrix is None:
            return None
        folded[name] = matrix
    return folded


def _unbatched(operands: Operands) -> list[Operands]:
    _as_matrices(operands)
    if folded := _folded(operands):
        return [folded]
    batch = operands["d"].shape[:-2]
    batched = {
        name: operand.broadcast(batch + operand.shape[-2:], name)
        for name, operand in operands.items()
        if len(operand.shape) > 2
    }
    return [
        operands | {name: operand.matrix(index) for name, operand in batched.items()}
        for index in itertools.product(*map(range, batch))
    ]


def matmul(link: Link, a: Any, b: Any, options: Mapping[str, Any]) -> Job:
    left, right = read(a, link), read(b, link)
    output = _output(link, _result_shape(left.shape, right.shape), left.element, options, a, b)
    d, matrices = output.strided, len(left.shape) == 2 == len(right.shape)
    if matrices and (not options or options.keys() <= _OUTPUT_KEYWORDS):
        problem = _PLAIN_HEAD + left.view() + right.view() + _NO_VIEW + d.view() + _PLAIN_TAIL
        return Job(lib.gemmd_matmul, (problem, 1), output.finish, (left, right))
    scalars = _scalars(options, DENSE)
    operands = {"a": left, "b": right, "d": d} | _epilogue(link, d, options)
    for name in operands.keys() & _VECTORS:
        _check_direction(name, operands[name])
        matrices &= len(operands[name].shape) <= 2
    problems = [_pack(each, scalars) for each in ([operands] if matrices else _unbatched(operands))]
    return Job(lib.gemmd_matmul, (b"".join(problems), len(problems)), output.finish, operands)


def grouped(link: Link, a: Sequence[Any], b: Sequence[Any], options: Mapping[str, Any]) -> Job:
    a, b = list(a), list(b)
    lists = {name: value for name, value in options.items() if isinstance(value, (list, tuple))}
    for name, values in (lists | {"b": b}).items():
        if len(values) != len(a):
            raise InvalidError(f"a has {len(a)} items but {name} has {len(values)}")
    if options.get("out") is not None and "out" not in lists:
        raise InvalidError("out must be a list, with an item for each product")
    jobs = []
    for index, (left, right) in enumerate(zip(a, b, strict=True)):
        own = {name: values[index] for name, values in lists.items()}
        try:
            jobs.append(matmul(link, left, right, {**options, **own}))
        except Error as error:
            raise type(error)(f"problem {index}: {error}") from None
    arguments = b"".join(job.arguments[0] for job in jobs), sum(job.arguments[1] for job in jobs)
    return Job(lib.gemmd_matmul, arguments, lambda: [job.finish() for job in jobs], jobs)


def _read_rank(link: Link, value: Any, name: str, axes: str) -> Strided:
    operand = read(value, link)
    if len(operand.shape) != axes.count(",") + 1:
        raise InvalidError(f"{name} has shape {operand.shape}, but must be ({axes})")
    return operand


def _check_by_group(name: str, vector: Strided) -> Strided:
    """A ragged product's bias and B's scales may have a row for each group."""
    if name != "scale_a" and len(vector.shape) == 2 and vector.shape[0] != 1:
        return vector.with_axis(1)
    if len(vector.shape) > 3:
        raise InvalidError(f"{name} has shape {vector.shape}, which is too many axes")
    _check_direction(name, vector)
    return vector


def ragged(link: Link, a: Any, b: Any, sizes: Any, axis: str, options: Mapping[str, Any]) -> Job:
    kind = _choose({"m": RAGGED_M, "k": RAGGED_K}, axis, "ragged")
    scalars = _scalars(options, kind)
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
        operands[name] = operand if name == "c" else _check_by_group(name, operand)
    views = np.frombuffer(b"".join(weight.view() for weight in weights), np.uint64)
    problem = _pack(operands, scalars, (views.ctypes.data, len(weights)) if weights else _NO_LIST)
    return Job(lib.gemmd_matmul, (problem, 1), output.finish, (operands, weights, views))


def run(session: Session, job: Job) -> Any:
    """Session.run, for a job that may have any number of problems."""
    problems, count = job.arguments
    if count <= _PART_PROBLEMS:
        return session.run(job)
    for first in range(0, count, _PART_PROBLEMS):
        part = problems[first * PROBLEM.size : (first + _PART_PROBLEMS) * PROBLEM.size]
        try:
            session.run(Job(job.function, (part, len(part) // PROBLEM.size), list, None))
        except Error as error:
            index, cause = re.findall(r"^(?:problem (\d+): )?(.*)", str(error))[0]
            raise type(error)(f"problem {first + int(index or 0)}: {cause}") from None
    return job.finish()
