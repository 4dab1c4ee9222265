"""Which of a model's tensors belong in the daemon, judged by the modules that hold them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import torch
from torch import nn

from .._torch import layers
from .._torch.products import FLOATS

_EXPERT_WEIGHTS = ("gate_up_proj", "up_proj", "down_proj")
_EXPERT_BIASES = tuple(f"{name}_bias" for name in _EXPERT_WEIGHTS)

# A table below both is looked up here in less than a round trip.
_SMALL_TABLE, _SMALL_SHARE = 1 << 16, 0.001


class Role(Enum):
    LINEAR = "linear layer"
    TABLE = "embedding"
    EXPERTS = "experts"
    STACK = "stack of matrices"
    ADAPTER = "adapter"
    EXCLUDED = "excluded"
    BUFFER = "buffer"
    VECTOR = "vector"
    SMALL = "small table"
    TIED = "tied to a weight that stays"
    RENORMED = "max_norm changes it"
    UNDER_DORA = "DoRA reads it at each call"
    TYPE = "not of a floating-point type"
    OTHER = "not a linear layer, an embedding or experts"

    @property
    def goes(self) -> bool:
        return self in (Role.LINEAR, Role.TABLE, Role.EXPERTS, Role.STACK)


class Slot(NamedTuple):
    """Where a model holds a tensor. A tied one has several."""

    key: str  # Without PEFT's wrappers.
    module: nn.Module
    attribute: str
    tensor: torch.Tensor
    role: Role

    @property
    def is_saved(self) -> bool:
        return self.attribute not in self.module._non_persistent_buffers_set


def conv1d() -> type[nn.Module]:
    """transformers' linear layer with a k×n weight. Without transformers, no module is one."""
    found: type[nn.Module] = getattr(
        sys.modules.get("transformers.pytorch_utils"), "Conv1D", nn.Linear
    )
    return found


def is_linear(module: nn.Module) -> bool:
    """Whether it is a Linear or a Conv1D, with the code that its makers gave it."""
    origin = getattr(type(module).forward, "__globals__", {}).get("__name__")
    kinds = nn.Linear, conv1d()
    return isinstance(module, kinds) and any(origin == kind.__module__ for kind in kinds)


def is_experts(module: nn.Module) -> bool:
    """Whether it goes through transformers' experts interface."""
    return {"has_gate", "has_bias", "is_transposed", "config"} <= vars(module).keys()


def _role(module: nn.Module, attribute: str, weight: torch.Tensor, total: int) -> Role:
    if is_experts(module) and attribute in _EXPERT_WEIGHTS + _EXPERT_BIASES:
        return Role.EXPERTS
    if weight.ndim < 2:
        return Role.VECTOR
    if isinstance(module, (nn.Linear, conv1d())) and attribute == "weight":
        return Role.LINEAR
    if isinstance(module, nn.MultiheadAttention) and attribute in layers.ATTENTION_WEIGHTS:
        return Role.LINEAR
    if isinstance(module, nn.Embedding) and attribute == "weight":
        if module.max_norm is not None:
            return Role.RENORMED
        return (
            Role.SMALL if weight.numel() < min(_SMALL_TABLE, _SMALL_SHARE * total) else Role.TABLE
        )
    is_stack = weight.ndim == 3 and weight.shape[0] > 1 and min(weight.shape[1:]) >= 16
    is_computed_from = isinstance(module, nn.utils.parametrize.ParametrizationList)
    is_other = not is_stack or is_computed_from or hasattr(module, "kernel_size")
    return Role.OTHER if is_other else Role.STACK


def _excluded(model: nn.Module, exclude: list[str]) -> set[tuple[nn.Module, str]]:
    """The tensors that a pattern names, or that are in a module that one names."""
    modules = dict(model.named_modules(remove_duplicate=False))
    places = {
        f"{path}.{attribute}".lstrip("."): (module, attribute)
        for path, module in modules.items()
        for attribute in (*module._parameters, *module._buffers)
    }
    named = {places[path] for pattern in exclude for path in layers.matching(places, pattern)}
    others = [p for p in exclude if layers.matching(modules, p) or not layers.matching(places, p)]
    kept = layers.kept_modules(model, others)
    return named | {place for place in places.values() if place[0] in kept}


def _each_slot(model: nn.Module, exclude: list[str]) -> Iterator[Slot]:
    keys, total = layers.keys_of(model), sum(each.numel() for each in model.parameters())
    adapters, under_dora = layers.kept_modules(model, ()), layers.read_by_adapters(model)
    excluded = _excluded(model, exclude)
    for module in model.modules():
        for attribute, tensor in (*module._parameters.items(), *module._buffers.items()):
            if tensor is None:
                continue
            if module in adapters:
                role = Role.ADAPTER
            elif (module, attribute) in excluded:
                role = Role.EXCLUDED
            elif attribute in module._buffers:
                role = Role.BUFFER
            elif module in under_dora:
                role = Role.UNDER_DORA
            else:
                role = _role(module, attribute, tensor, total)
            role = Role.TYPE if role.goes and tensor.dtype not in FLOATS else role
            yield Slot(keys[module] + attribute, module, attribute, tensor, role)


def slots_of(model: nn.Module, exclude: list[str]) -> list[Slot]:
    """A tied weight goes only if it can for all its slots, or a change would reach only some."""
    slots = list(_each_slot(model, exclude))
    staying = {id(slot.tensor) for slot in slots if not slot.role.goes}
    return [
        slot._replace(role=Role.TIED) if slot.role.goes and id(slot.tensor) in staying else slot
        for slot in slots
    ]
