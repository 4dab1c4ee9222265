"""An expert layer of transformers', through its experts interface.

It is one request if its gate is recognised. With any other gate it is ragged products, with the
module's own code in between. If its weights are no longer the daemon's, it is the module's loop.
"""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any, NamedTuple

import torch
from torch import nn
from transformers.integrations.moe import ExpertsInterface

from .._torch.forms import Form
from .._torch.moe import FrozenExperts, Stages, stages_of
from .._torch.source import Home
from . import gates
from .fusion import FUSED_TYPES, Known, Request, UnfusedError, check_fusable, form_of, operand_of


class _Layer(NamedTuple):
    home: Home
    weights: list[Any]
    dtype: torch.dtype
    stages: Stages
    request: Request | UnfusedError


def _k_by_n(module: Any, attribute: str, form: Form) -> Form:
    return form if module.is_transposed or attribute.endswith("bias") else form.swapped()


def takes(module: nn.Module, attribute: str, form: Form) -> bool:
    """Whether the daemon can multiply by this form of one of the module's weights."""
    form = _k_by_n(module, attribute, form)
    sides = gates.halves(form.shape[-1]) if attribute.startswith("gate_up") else [slice(None)]
    return all(form.columns(side).operand() is not None for side in sides)


def _operands(module: Any, attribute: str, columns: slice = slice(None)) -> tuple[Any, Any]:
    """Some columns of a weight, and of its bias."""

    def operand(name: str) -> Any:
        return operand_of(_k_by_n(module, name, form_of(module, name)[0]), columns)

    return operand(attribute), operand(f"{attribute}_bias") if module.has_bias else None


def _fused_options(module: Any, first: str, between: Any, width: int) -> dict[str, Any]:
    if getattr(module, "has_post_expert_norm", False):
        raise UnfusedError("it normalises each expert's result")
    if any(1 for child in module.children() for _ in child.parameters()):
        raise UnfusedError("its gate has weights")
    check_fusable(module)
    results = gates.samples(gates.rows_for(width // 2), width)
    gate = gates.recognize(module, [results], gates.run_by_token(between, results))
    if gate is None:
        raise UnfusedError("its gate is not one that the daemon has")
    options = vars(gate.gating).copy()
    for name, (_, columns) in zip(("up", "gate"), gate.parts, strict=False):
        options[name], options[f"{name}_bias"] = _operands(module, first, columns)
    options["down"], options["down_bias"] = _operands(module, "down_proj")
    return options


def _study(module: Any) -> _Layer:
    first = "gate_up_proj" if module.has_gate else "up_proj"
    between = module._apply_gate if module.has_gate else module.act_fn
    form, home = form_of(module, first)
    width, dtype = _k_by_n(module, first, form).shape[-1], module._parameters[first].dtype
    known = functools.partial(_Layer, home, [*module.parameters(recurse=False)], dtype)
    try:
        if dtype not in FUSED_TYPES:
            raise UnfusedError(f"its weights are {dtype}")
        options = _fused_options(module, first, between, width)
    except UnfusedError as reason:
        sides = gates.halves(width) if module.has_gate else [slice(None)]
        stages = Stages(
            [_operands(module, first, side) for side in sides],
            lambda *results: between(torch.cat(results, -1)),
            _operands(module, "down_proj"),
            module._apply_post_expert_norm if getattr(module, "has_post_expert_norm", 0) else None,
        )
        return known(stages, UnfusedError(*reason.args))
    return known(stages_of(options), Request(home, options))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _forward(
    module: Any, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
) -> Any:
    layer, has_gradients = module._gemmd.get(), torch.is_grad_enabled()
    if not isinstance(layer, _Layer) or (
        has_gradients and any(weight.requires_grad for weight in layer.weights)
    ):
        own = inspect.unwrap(type(module).forward)
        return own(module, hidden_states, top_k_index, top_k_weights)
    x = hidden_states.to(layer.dtype)
    if top_k_weights.dtype not in (layer.dtype, torch.float32):
        top_k_weights = top_k_weights.float()
    if isinstance(layer.request, UnfusedError):
        result = layer.stages(layer.home.connection(), x, top_k_index, top_k_weights)
    elif has_gradients:
        staged = functools.partial(layer.stages, layer.home.connection())
        result = FrozenExperts.apply(layer.request, staged, x, top_k_index, top_k_weights)
    else:
        result = layer.request(x, top_k_index, top_k_weights)
    return result.to(hidden_states.dtype)


ExpertsInterface.register("gemmd", _forward)


def fuse(module: Any) -> str:
    """Says how the module now runs."""
    # Its own copy, since modules that stay here, and other models, may have the same one.
    module.config = copy.copy(module.config)
    module.config._experts_implementation = {"": "gemmd"}
    module._gemmd = Known(module, _study)
    layer = module._gemmd.get()
    if isinstance(layer, UnfusedError):
        return f"the module's own loop, since {layer}"
    if isinstance(layer.request, UnfusedError):
        return f"a request for each product, since {layer.request}"
    return "experts in one request"
