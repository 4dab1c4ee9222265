"""The keywords that every call which computes has in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from ._arrays import Output, given_output, new_output
from ._elements import NAMES, element_of
from ._errors import InvalidError, UnsupportedError
from ._link import Link
from ._native import PRIORITIES
from ._session import milliseconds
from ._strided import Shape

Activation = Literal["relu", "gelu", "gelu_tanh", "silu", "quick_gelu"]


class Timing(TypedDict, total=False):
    priority: Literal["low", "normal", "high"]
    deadline: float | None


def check_keywords(options: Mapping[str, Any], known: frozenset[str]) -> None:
    if not options.keys() <= known:
        raise TypeError(f"unexpected keyword argument {min(options.keys() - known)!r}")


def choose(choices: Mapping[Any, int], value: object, name: str) -> int:
    if value not in choices:
        raise UnsupportedError(f"{name} is {value!r}, not one of {', '.join(map(repr, choices))}")
    return choices[value]


def timing_fields(options: Mapping[str, Any]) -> tuple[int, int]:
    priority = choose(PRIORITIES, options.get("priority", "normal"), "priority")
    return priority, milliseconds(options.get("deadline"), "deadline")


def output_for(
    link: Link,
    shape: Shape,
    default: int,
    options: Mapping[str, Any],
    *inputs: Any,
    packed: bool = False,
) -> Output:
    """`out`, or else a new array of `out_dtype` or the default type, of the inputs' kind."""
    out, dtype = options.get("out"), options.get("out_dtype")
    if out is None:
        return new_output(link, shape, default if dtype is None else element_of(dtype), *inputs)
    output = given_output(out, shape, link, packed)
    if dtype is not None and element_of(dtype) != output.strided.element:
        raise InvalidError(f"out is {out.dtype} but out_dtype is {NAMES[element_of(dtype)]}")
    return output
