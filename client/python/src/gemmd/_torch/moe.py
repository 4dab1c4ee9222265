"""Ragged products and expert layers, with gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .._arrays import is_array, is_torch
from .._connection import Connection
from .._errors import InvalidError
from .._keywords import choose
from .._tensors import Tensor

ACTIVATIONS: dict[str | None, Callable[[torch.Tensor], torch.Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "quick_gelu": lambda v: v * torch.sigmoid(1.702 * v),
    None: lambda v: v,
}


@dataclass(frozen=True)
class Gating:
    """What lies between a layer's products, by the names of mlp's keywords."""

    activation: str | None = None
    limit: float | None = None
    up_offset: float = 0.0

    def __call__(self, up: torch.Tensor, gate: torch.Tensor | None = None) -> torch.Tensor:
        activate = ACTIVATIONS[self.activation]
        if gate is None:
            return activate(up)
        if self.limit is not None:
            gate, up = gate.clamp(max=self.limit), up.clamp(-self.limit, self.limit)
        return activate(gate) * (up + self.up_offset)


def _transposed(weights: Any) -> Any:
    return [each.T for each in weights] if isinstance(weights, (list, tuple)) else weights.mT


class RaggedMatmul(torch.autograd.Function):
    """The bias is frozen, and so are weights that are not one PyTorch tensor."""

    @staticmethod
    def forward(ctx: Any, gpu: Connection, tokens: Any, weights: Any, sizes: Any, bias: Any) -> Any:
        # The caller may reuse its vector of sizes before the backward pass.
        ctx.sizes = sizes if isinstance(sizes, Tensor) else torch.as_tensor(sizes).clone()
        ctx.gpu = gpu
        ctx.frozen = None if isinstance(weights, torch.Tensor) else weights
        ctx.save_for_backward(tokens, weights if ctx.frozen is None else None)
        return gpu.ragged_matmul(tokens, weights, sizes, bias=bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        tokens, saved = ctx.saved_tensors
        weights = ctx.frozen if saved is None else saved
        to_tokens = to_weights = None
        if ctx.needs_input_grad[1]:
            to_tokens = ctx.gpu.ragged_matmul(gradient, _transposed(weights), ctx.sizes)
        if ctx.needs_input_grad[2]:
            to_weights = ctx.gpu.ragged_matmul(tokens.T, gradient, ctx.sizes, ragged="k")
            to_weights = to_weights.to(weights.device)
        return None, to_tokens, to_weights, None, None


def _stacked(gpu: Connection, bias: Any) -> Any:
    """A ragged product takes no list of biases."""
    if not isinstance(bias, (list, tuple)) or not is_array(bias[0]):
        return bias
    rows = [gpu.get(each) if isinstance(each, Tensor) else each for each in bias]
    return np.stack([each.float().cpu() if is_torch(each) else each.astype("f4") for each in rows])


@dataclass(frozen=True)
class Stages:
    """An expert layer as ragged products, with PyTorch in between. Each has a weight and a bias."""

    ups: Sequence[tuple[Any, Any]]
    gating: Callable[..., torch.Tensor]  # Of the results of `ups`.
    down: tuple[Any, Any]
    after: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None = None  # Of rows, experts.

    def __call__(
        self, gpu: Connection, x: torch.Tensor, choices: torch.Tensor, weights: torch.Tensor
    ) -> torch.Tensor:
        down = self.down[0]
        count = len(down) if isinstance(down, (list, tuple)) else down.shape[0]
        tokens, chosen = x.reshape(-1, x.shape[-1]), choices.flatten().long()
        for at in torch.nonzero((chosen < -1) | (chosen > count))[:1, 0].tolist():
            place = "token {}, slot {}".format(*divmod(at, choices.shape[-1]))
            raise InvalidError(f"{place}: there is no expert {int(chosen[at])} among {count}")
        slots = torch.nonzero((chosen >= 0) & (chosen < count))[:, 0]
        experts, order = chosen[slots].sort(stable=True)
        slots, sizes = slots[order], torch.bincount(experts, minlength=count)

        def product(rows: torch.Tensor, weight: Any, bias: Any) -> torch.Tensor:
            result: torch.Tensor = RaggedMatmul.apply(gpu, rows, weight, sizes, _stacked(gpu, bias))
            return result

        owners = slots // max(choices.shape[-1], 1)
        rows = tokens[owners]
        hidden = self.gating(*(product(rows, *each) for each in self.ups))
        results = product(hidden.to(x.dtype), *self.down)
        results = self.after(results, experts) if self.after else results
        wide = torch.promote_types(x.dtype, torch.float32)
        weighted = results.to(wide) * weights.flatten()[slots, None].to(wide)
        total = weighted.new_zeros(len(tokens), results.shape[-1]).index_add(0, owners, weighted)
        return total.to(x.dtype).reshape(*x.shape[:-1], results.shape[-1])


def stages_of(options: Mapping[str, Any]) -> Stages:
    """Of moe's keywords, with up and down among them."""
    choose(dict.fromkeys(ACTIVATIONS, 0), options.get("activation"), "activation")
    names = ["up"] if options.get("gate") is None else ["up", "gate"]
    gating = Gating(**{name: options[name] for name in vars(Gating()) if name in options})
    ups = [(options[name], options.get(f"{name}_bias")) for name in names]
    return Stages(ups, gating, (options["down"], options.get("down_bias")))


class FrozenExperts(torch.autograd.Function):
    """One request on the way forward, which keeps nothing but its inputs. The way back goes through
    the stages, and so computes the hidden values again.
    """

    @staticmethod
    def forward(
        ctx: Any, fused: Callable[..., Any], staged: Callable[..., Any], *inputs: Any
    ) -> Any:
        ctx.staged = staged
        ctx.save_for_backward(*inputs)
        return fused(*inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        needs = ctx.needs_input_grad[2:]
        saved = zip(ctx.saved_tensors, needs, strict=True)
        inputs = [each.detach().requires_grad_(need) for each, need in saved]
        with torch.enable_grad():
            result = ctx.staged(*inputs)
            wanted = [each for each in inputs if each.requires_grad]
            found = iter(torch.autograd.grad(result, wanted, gradient.to(result.dtype)))
        return None, None, *(next(found) if need else None for need in needs)
