"""PyTorch models on a gemmd daemon: shared linear layers, and ragged products with gradients."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn

from ._connection import Connection
from ._elements import NAMES
from ._errors import InvalidError, UnsupportedError
from ._tensors import Set, Tensor

__all__ = ["offload", "ragged_matmul"]

aten = torch.ops.aten


class _RaggedMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gpu: Connection, tokens: Any, weights: Any, sizes: Any) -> Any:
        # The caller may reuse its vector of sizes before the backward pass.
        ctx.sizes = sizes if isinstance(sizes, Tensor) else torch.as_tensor(sizes).clone()
        ctx.gpu = gpu
        ctx.resident = weights if isinstance(weights, Tensor) else None
        ctx.save_for_backward(tokens, weights if ctx.resident is None else None)
        return gpu.ragged_matmul(tokens, weights, sizes)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        tokens, saved = ctx.saved_tensors
        weights = ctx.resident if saved is None else saved
        to_tokens = to_weights = None
        if ctx.needs_input_grad[1]:
            to_tokens = ctx.gpu.ragged_matmul(gradient, weights.mT, ctx.sizes)
        if ctx.needs_input_grad[2]:
            to_weights = ctx.gpu.ragged_matmul(tokens.T, gradient, ctx.sizes, ragged="k")
            to_weights = to_weights.to(weights.device)
        return None, to_tokens, to_weights, None


def ragged_matmul(
    gpu: Connection,
    tokens: torch.Tensor,
    weights: torch.Tensor | Tensor,
    sizes: torch.Tensor | Tensor | Sequence[int],
) -> torch.Tensor:
    """Row block g of `tokens` times `weights[g]`, with gradients for both.

    `weights` is (groups, k, n). If it is resident, only `tokens` gets a gradient.
    """
    if not isinstance(weights, (torch.Tensor, Tensor)):
        raise InvalidError(f"weights must be one tensor, not a {type(weights).__name__}")
    result: torch.Tensor = _RaggedMatmul.apply(gpu, tokens, weights, sizes)
    return result


class _Weight(torch.Tensor):
    """A tensor with no values of its own: views of it and products with it happen in the daemon.

    Replacing the weight rather than its module also serves the modules that take the weight out of
    a Linear and multiply by it themselves, as nn.MultiheadAttention does.
    """

    resident: Tensor

    @staticmethod
    def __new__(cls: Any, resident: Tensor) -> Any:
        layout = resident._layout
        dtype = getattr(torch, NAMES[layout.element])
        weight = torch.Tensor._make_wrapper_subclass(
            cls,
            layout.shape,
            layout.strides,
            layout.offset,
            dtype=dtype,
            device=torch.device("cpu"),
        )
        weight.resident = resident
        return weight

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _parameter if isinstance(self, nn.Parameter) else _Weight, (self.resident,)

    def __deepcopy__(self, memo: Any) -> Any:
        return memo.setdefault(id(self), _parameter(self.resident))

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.resident)

    def share_memory_(self) -> Any:
        return self

    # Having this method turns off the fused transformer paths, which would read the values.
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func in _PRODUCTS:
            return _PRODUCTS[func](*args, **kwargs)
        # In inference mode, operations come here before they are broken down.
        result = func.decompose(*args, **kwargs)
        if result is not NotImplemented:
            return result
        if func.is_view or func is aten._unsafe_view.default:
            return _view(func, *args, **kwargs)
        raise UnsupportedError(
            f"{func} needs the values of an offloaded weight, which only products can use"
        )


def _parameter(resident: Tensor) -> nn.Parameter:
    return nn.Parameter(_Weight(resident), requires_grad=False)


def _view(func: Any, weight: _Weight, *args: Any, **kwargs: Any) -> Any:
    """Has PyTorch work out the view on a tensor with no memory, and applies it to the weight."""
    layout = weight.resident._layout
    stand_in = torch.empty(layout.extent()[1], dtype=weight.dtype, device="meta")
    views = func(stand_in.as_strided(layout.shape, layout.strides, layout.offset), *args, **kwargs)

    def apply(view: Any) -> Any:
        if view.dtype != weight.dtype:
            raise UnsupportedError(f"an offloaded {weight.dtype} weight cannot be {view.dtype}")
        # PyTorch ties a view's version counter to its base's, which is of the same mode.
        with torch.inference_mode(weight.is_inference()):
            shape = tuple(view.shape)
            return _Weight(weight.resident._restrided(shape, view.stride(), view.storage_offset()))

    return apply(views) if isinstance(views, torch.Tensor) else [apply(view) for view in views]


def _product(a: torch.Tensor, b: torch.Tensor, **options: Any) -> Any:
    weight = a if isinstance(a, _Weight) else b
    if not isinstance(weight, _Weight):
        raise UnsupportedError("an offloaded weight can be a factor, but cannot be added")
    with torch.no_grad():  # Autograd has recorded the operation already.
        return Connection(weight.resident._storage.link()).matmul(a, b, **options)


def _addmm(
    c: torch.Tensor, a: torch.Tensor, b: torch.Tensor, beta: float = 1, alpha: float = 1
) -> Any:
    if beta == 1 and c.shape == b.shape[-1:]:
        return _product(a, b, alpha=alpha, bias=c)
    return _product(a, b, alpha=alpha, beta=beta, c=c)


_PRODUCTS: dict[Any, Callable[..., Any]] = {
    aten.mm.default: _product,
    aten.mv.default: _product,
    aten.bmm.default: _product,
    aten.matmul.default: _product,
    aten.addmm.default: _addmm,
}

_ATTENTION_WEIGHTS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")


def _linear_weights(model: nn.Module) -> Iterator[tuple[str, nn.Module, str]]:
    """Each weight's name in the model, its module, and its name there."""
    for path, module in model.named_modules():
        attention = _ATTENTION_WEIGHTS if isinstance(module, nn.MultiheadAttention) else ()
        for attribute in ("weight",) if isinstance(module, nn.Linear) else attention:
            # A weight that is computed, as under weight_norm, is no parameter and stays here.
            if module._parameters.get(attribute) is not None:
                yield f"{path}.{attribute}".lstrip("."), module, attribute


def offload(
    gpu: Connection, model: nn.Module, name: str, *, publish: bool = False, if_absent: bool = False
) -> Set:
    """Moves the weights of the model's Linear and MultiheadAttention layers into the set `name`.

    The model is changed in place, and then works in forked and spawned workers too. The weights are
    frozen, but gradients flow through them. With `if_absent`, the weights of an existing set are
    used in place of the model's.
    """
    places = list(_linear_weights(model))
    if not places:
        raise InvalidError(f"the {type(model).__name__} has no linear layer")
    keys: dict[int, str] = {}  # Tied weights are stored once.
    weights = {}
    for key, module, attribute in places:
        weight = getattr(module, attribute)
        weights[keys.setdefault(id(weight), key)] = weight
    stored: Set = gpu.put(weights, name, publish=publish, if_absent=if_absent)
    parameters = {key: _parameter(stored[key]) for key in weights}
    for key, weight in weights.items():
        if (weight.shape, weight.dtype) != (parameters[key].shape, parameters[key].dtype):
            wanted = f"{weight.dtype} {tuple(weight.shape)}"
            raise InvalidError(f"the model's {key} is {wanted}, but the set has {stored[key]!r}")
    for _, module, attribute in places:
        setattr(module, attribute, parameters[keys[id(getattr(module, attribute))]])
    return stored
