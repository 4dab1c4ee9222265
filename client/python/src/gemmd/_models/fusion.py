"""What MLPs and expert layers share: knowing a module until it changes, and their one request."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from .. import _jobs, _layers
from .._link import Link
from .._torch.forms import Form, NoViewError
from .._torch.kinds import is_bare, is_watched
from .._torch.rows import new_rows, read_rows
from .._torch.source import Home
from .._torch.weight import Weight
from .reach import Reach

T = TypeVar("T")

FUSED_TYPES = (torch.float16, torch.bfloat16, torch.float32)

_IN_PIECES = "a weight of it lies in pieces"
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GLOBAL_HOOKS = [getattr(nn.modules.module, f"_global{name}") for name in _HOOKS]


class UnfusedError(Exception):
    """Why a module has to run in a slower way."""


def _hooks(module: nn.Module) -> list[Mapping[int, Any]]:
    return [getattr(module, name) for name in _HOOKS]


def check_fusable(module: nn.Module) -> None:
    """The module's own hooks run round its request, but neither its code nor those inside would."""
    inside = [inner for inner in module.modules() if inner is not module]
    if inside and any(_GLOBAL_HOOKS):
        raise UnfusedError("there is a hook on every module")
    if any(any(_hooks(inner)) or "forward" in vars(inner) for inner in inside):
        raise UnfusedError("a module in it has a hook")
    if Reach(module).has_state:
        raise UnfusedError("it stores values, or uses some that can change in place")


def form_of(module: nn.Module, attribute: str) -> tuple[Form, Home]:
    weight = module._parameters.get(attribute)
    if not isinstance(weight, Weight) or weight.source.is_copied:
        raise UnfusedError("a weight of it is in this process")
    try:
        return weight.source.stored.restrided(weight.place), weight.source.home
    except NoViewError:
        raise UnfusedError(_IN_PIECES) from None


def operand_of(form: Form, columns: slice) -> Any:
    with contextlib.suppress(NoViewError):
        if (operand := form.columns(columns).operand()) is not None:
            return operand
    raise UnfusedError(_IN_PIECES)


class Known(Generic[T]):
    """What `study` makes of a module. It is made again after any change to a hook in the module, or
    to what its code can reach: an adapter, a weight, an attribute, a class or a global.
    """

    def __init__(self, module: nn.Module, study: Callable[[nn.Module], T]) -> None:
        self._module, self._study = module, study
        self._state: tuple[Callable[[], list[object]], list[object], T | UnfusedError] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Known, (self._module, self._study)

    def get(self) -> T | UnfusedError:
        if state := self._state:
            look, seen, result = state
            if len(now := look()) == len(seen) and all(map(operator.is_, now, seen)):
                return result
        try:
            with torch.no_grad(), torch.random.fork_rng([]), torch.autocast("cpu", enabled=False):
                result = self._study(self._module)
        except UnfusedError as reason:
            result = UnfusedError(*reason.args)  # Without the frames, which hold samples.
        look = self._watch()
        self._state = look, look(), result
        return result

    def _watch(self) -> Callable[[], list[object]]:
        reach, hooks = Reach(self._module), chain(*map(_hooks, self._module.modules()))
        live = [table.values() for table in (*reach.tables, *hooks, *_GLOBAL_HOOKS)]
        readers = reach.readers
        return lambda: [*chain.from_iterable(live), *[read() for read in readers]]


def _are_usual(x: torch.Tensor, choices: torch.Tensor, weights: torch.Tensor) -> bool:
    """Whether they are bare, not empty, and have the same rows."""
    return (
        not is_watched()
        and is_bare(x, x.dtype)
        and is_bare(choices, torch.int64)
        and is_bare(weights, weights.dtype)
        and x.ndim == choices.ndim == 2
        and choices.shape == weights.shape
        and x.size(0) == choices.size(0)
        and x.numel() * choices.numel() > 0
    )


class Request:
    """mlp or moe on fixed weights, which are packed once for each connection. An MLP's tokens must
    be bare.
    """

    def __init__(self, home: Home, options: dict[str, Any]) -> None:
        self._home, self._options = home, options
        self._packed: tuple[Link, _layers.Weights] | None = None

    def __call__(self, x: torch.Tensor, *routing: Any) -> Any:
        link, packed = self._home.connection()._link, self._packed
        if packed is None or packed[0] is not link:
            packed = self._packed = link, _layers.Weights(link, bool(routing), self._options)
        weights = packed[1]
        if weights.columns is None or (routing and not _are_usual(x, *routing)):
            return _jobs.run(link.session(), _layers.layer(link, weights, x, routing or None, {}))
        used: list[object] = [weights]
        tokens, *routed = [read_rows(each, link, used) for each in (x, *routing)]
        result, y = new_rows(x, weights.columns, link)
        job = _jobs.Job(*weights.call(tokens, y, *routed), tuple, (used, result))
        _jobs.run(link.session(), job)
        return result
