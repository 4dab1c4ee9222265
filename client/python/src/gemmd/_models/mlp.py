"""A module that behaves as an MLP, as one request.

A copy of the module is run with stand-ins for its linear layers. It is an MLP if its input goes
unchanged to the first of them, a gate that the daemon has makes the last one's input of their
results, and that one's result comes back unchanged.
"""

from __future__ import annotations

import copy
import functools
import inspect
import random
from typing import Any, NamedTuple

import torch
from torch import nn

from .._torch.kinds import is_bare, is_watched
from . import gates
from .fusion import FUSED_TYPES, Known, Request, UnfusedError, check_fusable, form_of, operand_of
from .roles import is_linear

_UNKNOWN = "it is not an MLP that the daemon has"


class _Call(NamedTuple):
    layer: nn.Module
    x: torch.Tensor
    result: torch.Tensor


class _Fused(NamedTuple):
    request: Request
    dtype: torch.dtype
    columns: int
    weights: list[Any]
    biases: list[tuple[torch.Tensor, int]]  # With the addresses that the request reads.

    def takes(self, x: Any) -> bool:
        if is_watched() or not is_bare(x, self.dtype) or x.shape[-1:] != (self.columns,):
            return False
        if torch.is_grad_enabled() and any(weight.requires_grad for weight in self.weights):
            return False
        return all(is_bare(bias, self.dtype) and bias.data_ptr() == at for bias, at in self.biases)


def is_candidate(module: nn.Module) -> bool:
    """It has one argument, and no weights but those of two or three linear layers."""
    linears = [child for child in module.children() if is_linear(child)]
    if len(linears) not in (2, 3) or "forward" in vars(module) or any(1 for _ in module.buffers()):
        return False
    own = {id(weight) for linear in linears for weight in linear.parameters()}
    arguments = [*inspect.signature(module.forward).parameters.values()]
    return (
        all(id(weight) in own for weight in module.parameters())
        and len(arguments) == 1
        and arguments[0].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD
    )


def _stand_in(module: nn.Module, dtype: torch.dtype, calls: list[_Call]) -> nn.Module:
    twin = copy.copy(module)
    if not is_linear(module):
        twin._modules = {k: m and _stand_in(m, dtype, calls) for k, m in module._modules.items()}
        return twin
    shape: Any = module.weight.shape
    columns = shape[0] if isinstance(module, nn.Linear) else shape[1]

    def forward(x: torch.Tensor) -> torch.Tensor:
        with torch._C.DisableTorchFunction():  # These are not steps of the module's own.
            result = gates.samples(*x.shape[:-1], columns, seed=len(calls)).to(dtype)
            calls.append(_Call(module, x.clone(), result.clone()))
        return result

    weight = nn.Parameter(torch.empty(shape, dtype=dtype, device="meta"))
    twin._parameters, twin.forward = {**module._parameters, "weight": weight}, forward
    return twin


def _chance() -> tuple[object, ...]:
    return torch.get_rng_state().numpy().tobytes(), random.getstate()


def _try(module: nn.Module, dtype: torch.dtype, x: torch.Tensor) -> list[_Call]:
    """The calls of its linear layers, if they come in the order of an MLP's."""
    calls: list[_Call] = []
    twin, x = _stand_in(module, dtype, calls), x.to(dtype)
    chance = _chance()
    try:
        result = gates.run_by_token(functools.partial(type(module).forward, twin), x)
    except Exception:  # It is the user's code, on input that it was not written for.
        raise UnfusedError(_UNKNOWN) from None
    if _chance() != chance:
        raise UnfusedError("it draws random numbers, as dropout does in training")

    def is_same(a: object, b: torch.Tensor) -> bool:
        return isinstance(a, torch.Tensor) and a.dtype == b.dtype and torch.equal(a, b)

    if len(calls) < 2 or not is_same(result, calls[-1].result):
        raise UnfusedError(_UNKNOWN)
    if not all(is_same(call.x, x) for call in calls[:-1]):
        raise UnfusedError(_UNKNOWN)
    return calls


def _operands(layer: nn.Module, columns: slice) -> tuple[Any, Any]:
    form, _ = form_of(layer, "weight")
    form = form.swapped() if isinstance(layer, nn.Linear) else form
    bias: Any = layer.bias
    return operand_of(form, columns), bias if bias is None else bias.detach()[columns]


def _study(module: nn.Module) -> _Fused:
    layers = [child for child in module.children() if is_linear(child)]
    own = {id(weight) for layer in layers for weight in layer.parameters()}
    if not layers or any(id(weight) not in own for weight in module.parameters()):
        raise UnfusedError("it has an adapter")
    check_fusable(module)
    homes = {form_of(layer, "weight")[1] for layer in layers}
    weights: list[Any] = [layer.weight for layer in layers]
    dtype = weights[0].dtype
    if len(homes) > 1 or dtype not in FUSED_TYPES or any(each.dtype != dtype for each in weights):
        raise UnfusedError("its weights are not of one type of 16 or 32 bits, on one connection")
    gate, calls = _recognize(module, layers, dtype)
    options = vars(gate.gating).copy()
    parts = [*zip(("up", "gate"), gate.parts, strict=False), ("down", (-1, slice(None)))]
    for name, (index, columns) in parts:
        options[name], options[f"{name}_bias"] = _operands(calls[index].layer, columns)
    biases: list[Any] = [layer.bias for layer in layers if layer.bias is not None]
    places = [(bias, bias.data_ptr()) for bias in biases]
    return _Fused(Request(homes.pop(), options), dtype, calls[0].x.shape[-1], weights, places)


def _recognize(
    module: nn.Module, layers: list[nn.Module], dtype: torch.dtype
) -> tuple[gates.Gate, list[_Call]]:
    """A first try shows which layer takes the input, and so how wide that is."""
    shapes: list[Any] = [layer.weight.shape for layer in layers]
    rows = gates.rows_for(min(map(max, shapes)) // 2)
    widths = [s[isinstance(layer, nn.Linear)] for layer, s in zip(layers, shapes, strict=True)]
    calls = _try(module, torch.float32, gates.samples(1, rows, widths[0], seed=9))
    width = widths[layers.index(calls[0].layer)]
    calls = _try(module, torch.float32, gates.samples(2, rows, width, seed=9))
    gate = gates.recognize(module, [call.result for call in calls[:-1]], calls[-1].x)
    if gate is None:
        raise UnfusedError("its activation is not one that the daemon has")
    _try(module, dtype, gates.samples(1, 1, width, seed=9))  # It may convert its result.
    return gate, calls


class Forward:
    """Takes the place of one module's forward."""

    def __init__(self, module: nn.Module) -> None:
        self._module, self.known = module, Known(module, _study)

    @property
    def __wrapped__(self) -> Any:
        return functools.partial(type(self._module).forward, self._module)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            fused = self.known.get()
            if isinstance(fused, _Fused) and fused.takes(args[0]):
                return fused.request(args[0])
        return type(self._module).forward(self._module, *args, **kwargs)


def fuse(module: nn.Module) -> str | None:
    """Says how the module now runs, unless it is no MLP."""
    forward = module.forward = Forward(module)
    fused = forward.known.get()
    if isinstance(fused, _Fused):
        return "MLP in one request"
    if str(fused) != _UNKNOWN:
        return f"a request for each product, since {fused}"
    del module.forward
    return None
