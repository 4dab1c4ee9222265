"""A side is one way of doing a case's work: ours, or a peer's."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

OURS = "ours"


class MissingError(Exception):
    """A side cannot run on this host."""


class WrongError(Exception):
    """A side's result is not what it should be."""


@dataclass
class Side:
    time: Callable[[float], float]  # From a window's seconds to those of one operation in it.
    check: Callable[[], object]  # Does the work, and raises if the result is wrong.
    details: Callable[[], dict[str, float]] = dict  # More figures for its row.


# What makes each side, by its name.
Sides = dict[str, Callable[[], Side]]


def time_window(run: Callable[[], object], count: int, window_s: float) -> float:
    """The first run is not counted: it takes the card over from the other side."""
    run()
    start, runs, elapsed_s = time.perf_counter(), 0, 0.0
    while elapsed_s < window_s:
        run()
        runs += 1
        elapsed_s = time.perf_counter() - start
    return elapsed_s / (runs * count)


def looped(run: Callable[[], Any], verify: Callable[[Any], object], count: int = 1) -> Side:
    """`run` does `count` operations and waits for them. `verify` is given what it returns."""
    return Side(partial(time_window, run, count), lambda: verify(run()))


def check_product(a: torch.Tensor, b: torch.Tensor, d: Any, allowance: float = 1 / 64) -> None:
    """Compares every element with an f64 product, for results whose deviation is about 1."""
    expected = a.double() @ b.double()
    got = torch.as_tensor(d, device=expected.device).double()
    right = (got - expected).abs() <= allowance * (1 + expected.abs() / 2)
    if not right.all():
        row, col = (~right).nonzero()[0].tolist()
        raise WrongError(
            f"WRONG in {int((~right).sum())} places: "
            f"it has {got[row, col]:g} at ({row}, {col}), not {expected[row, col]:g}"
        )


def row_errors(expected: torch.Tensor, got: torch.Tensor) -> torch.Tensor:
    """Each as a share of its row's length."""
    expected = expected.float()
    return (got.to(expected) - expected).norm(dim=-1) / expected.norm(dim=-1)


def check_rows(expected: torch.Tensor, got: torch.Tensor, allowance: float) -> None:
    if not (error := row_errors(expected, got).max()) <= allowance:
        raise WrongError(f"WRONG by {error:g} of a row's length")
