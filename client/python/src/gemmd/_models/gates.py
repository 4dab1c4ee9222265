"""Tells what a module does between its products by trying it on numbers, whatever its code says."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from .._torch.moe import ACTIVATIONS, Gating
from .fusion import UnfusedError

Part = tuple[int, slice]  # Some columns of one of the first products' results.

_ALL = slice(None)
_SAMPLES = 2048


class Gate(NamedTuple):
    parts: tuple[Part, ...]  # Up, then the gate if there is one.
    gating: Gating


def rows_for(columns: int) -> int:
    return max(2, _SAMPLES // max(columns, 1))


def samples(*shape: int, seed: int = 0) -> torch.Tensor:
    """From near 0 to far past any limit. Each column has both signs, so no activation hides it."""
    generator = torch.Generator().manual_seed(seed)
    signs, powers = torch.rand(2, *shape, generator=generator, dtype=torch.float32, device="cpu")
    rows = signs.sub_(0.5).flatten(end_dim=-2)
    rows[1::2] = -rows[:-1:2]
    return torch.copysign(10 ** (6 * powers - 2), signs)


class _ByToken(TorchFunctionMode):
    def __init__(self, leading: torch.Size) -> None:
        super().__init__()
        self._leading = leading

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for each in result if type(result) in (tuple, list) else [result]:
            keeps_tokens = torch.is_tensor(each) and each.shape[:-1] in (self._leading, ())
            if not keeps_tokens and not isinstance(each, (torch.dtype, torch.device)):
                raise UnfusedError("it may not treat every token alike")
        return result


def run_by_token(code: Callable[[torch.Tensor], object], x: torch.Tensor) -> object:
    """Refuses code that picks among the tokens, or that looks at a size or a value, since samples
    cannot show what it would do with other input.
    """
    copy = x.clone()
    with _ByToken(x.shape[:-1]):
        return code(copy)


def halves(columns: int) -> tuple[slice, slice]:
    return slice(0, columns // 2), slice(columns // 2, columns)


def _layouts(widths: list[int], hidden: int) -> Iterator[tuple[Part, ...]]:
    if widths == [hidden]:
        yield ((0, _ALL),)
    elif widths == [hidden, hidden]:
        yield from itertools.permutations([(1, _ALL), (0, _ALL)])
    elif widths == [2 * hidden]:
        for gate, up in (halves(2 * hidden), (slice(0, None, 2), slice(1, None, 2))):
            yield from itertools.permutations([(0, up), (0, gate)])


def _gatings(module: nn.Module, is_gated: bool) -> Iterator[Gating]:
    limits = {
        float(value)
        for inner in module.modules()
        for name, value in vars(inner).items()
        if "limit" in name and isinstance(value, (int, float)) and value > 0
    }
    extras = itertools.product([None, *limits], [0.0, 1.0]) if is_gated else [(None, 0.0)]
    for extra, activation in itertools.product(extras, ACTIVATIONS):
        yield Gating(activation, *extra)


def _agrees(gating: Gating, inputs: list[torch.Tensor], hidden: torch.Tensor) -> bool:
    """To within f32's rounding, which is far nearer than the two kinds of gelu are."""
    size = inputs[0].abs() if len(inputs) == 1 else (inputs[0].abs() + 1) * inputs[1].abs()
    if gating.limit is not None:
        size = size.clamp(max=(gating.limit + 1) * gating.limit)
    return bool(((gating(*inputs) - hidden).abs() <= 2e-6 * size).all())


def recognize(module: nn.Module, results: Sequence[torch.Tensor], hidden: object) -> Gate | None:
    """The gate that makes `hidden` of `results`, which are `samples`, if the daemon has it."""
    if not isinstance(hidden, torch.Tensor) or hidden.shape[:-1] != results[0].shape[:-1]:
        return None
    for parts in _layouts([each.shape[-1] for each in results], hidden.shape[-1]):
        inputs = [results[index][..., columns] for index, columns in parts]
        first = [each.flatten()[:_SAMPLES] for each in (*inputs, hidden)]
        for gating in _gatings(module, len(parts) == 2):
            if _agrees(gating, first[:-1], first[-1]) and _agrees(gating, inputs, hidden):
                return Gate(parts, gating)
    return None
