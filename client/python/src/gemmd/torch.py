"""PyTorch models on a gemmd daemon: shared weights, and expert layers with gradients."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import nn

from ._connection import Connection
from ._errors import InvalidError
from ._models.report import Report
from ._tensors import Set, Tensor
from ._torch import layers
from ._torch.moe import FrozenExperts, RaggedMatmul, stages_of
from ._torch.source import Home
from ._torch.weight import install, load_parameter, load_weight

__all__ = ["Report", "attach", "moe", "offload", "ragged_matmul"]

# Pickled models of release 0.1 refer to these names.
_Weight, _parameter = load_weight, load_parameter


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
    result: torch.Tensor = RaggedMatmul.apply(gpu, tokens, weights, sizes, None)
    return result


def moe(
    gpu: Connection,
    x: torch.Tensor,
    choices: torch.Tensor,
    weights: torch.Tensor,
    up: Any,
    down: Any,
    **options: Any,
) -> torch.Tensor:
    """`Connection.moe`, with gradients for the tokens `x` and the routing `weights`.

    The experts are frozen. One of them, or a bias, that requires a gradient is refused.
    """
    if options.get("out") is not None:
        raise InvalidError("a result with a gradient is a new tensor, so out cannot be given")
    for name, value in {"x": x, "choices": choices, "weights": weights}.items():
        if not isinstance(value, torch.Tensor):
            raise InvalidError(f"{name} must be a torch.Tensor, not a {type(value).__name__}")
    experts = {"up": up, "down": down, **options}
    for name, value in experts.items():
        parts = value if isinstance(value, (list, tuple)) else [value]
        if torch.is_grad_enabled() and any(getattr(each, "requires_grad", 0) for each in parts):
            raise InvalidError(
                f"{name} requires a gradient, but moe's experts are frozen: "
                "detach it, or train it through ragged_matmul"
            )
    fused, staged = functools.partial(gpu.moe, **experts), stages_of(experts)
    result: torch.Tensor = FrozenExperts.apply(
        fused, functools.partial(staged, gpu), x, choices, weights
    )
    return result


def _check_same(name: str, weights: dict[str, Any], parameters: dict[str, Any]) -> None:
    """Of the model's weights, and a set that may have been stored from another's."""
    for key, weight in weights.items():
        stored = parameters[key]
        if (weight.shape, weight.dtype) != (stored.shape, stored.dtype):
            wanted = f"{weight.dtype} {tuple(weight.shape)}"
            raise InvalidError(f"the model's {key} is {wanted}, but the set has {stored!r}")
    for key, weight in weights.items():
        if not parameters[key].has_values_of(weight):
            message = f"the set {name} has other values for {key}, which replace the model's"
            warnings.warn(message, stacklevel=3)
            return


def attach(
    gpu: Connection | Iterable[Connection],
    model: nn.Module,
    name: str,
    *,
    publish: bool = False,
    exclude: Iterable[str] = (),
) -> Report:
    """Has the model use the set `name` for its linear layers, embeddings and experts.

    If the set is absent, the model is stored as it. A model on the meta device takes all its values
    from the set; any other must have the same ones. Given several connections, the layers are
    spread over them. PEFT's adapters stay as they are, and so does what `exclude` names. With
    `publish`, every tenant may use the set; one that exists must be published already.
    """
    from ._models import attach, placing  # They import PyTorch's compiler, which takes seconds.

    with torch.inference_mode(False):
        gpus = placing.connections(gpu)
        return attach.attach(gpus, model, name, placing.patterns(exclude), publish)


def offload(
    gpu: Connection,
    model: nn.Module,
    name: str,
    *,
    publish: bool = False,
    if_absent: bool = False,
    exclude: Iterable[str] = (),
) -> Set:
    """Moves the weights of the model's Linear and MultiheadAttention layers into the set `name`.

    The model is changed in place, and then works in forked and spawned workers too. The weights are
    frozen, but gradients flow through them. PEFT's adapters stay as they are, and so do the modules
    that `exclude` names. With `if_absent`, the weights of an existing set are used in place of the
    model's, with a warning if they differ.
    """
    kept = layers.kept_modules(model, [exclude] if isinstance(exclude, str) else exclude)
    places = layers.linear_weights(model, kept)
    if not places:
        raise InvalidError(f"the {type(model).__name__} has no linear layer")
    firsts: dict[int, layers.Place] = {}  # Tied weights are stored once.
    for place in places:
        firsts.setdefault(id(place.weight), place)
    weights = {place.key: place.weight for place in firsts.values()}
    stored: Set = gpu.put(weights, name, publish=publish, if_absent=if_absent)
    home = Home(gpu._link.settings, gpu._link)
    parameters = {
        place.key: load_parameter(
            stored[place.key if place.key in stored else place.path], home=home
        )
        for place in firsts.values()
    }
    if if_absent:
        _check_same(stored.name, weights, parameters)
    # These are in the set all the same, so that it serves every model on this base.
    staying = layers.read_by_adapters(model)
    places = [place for place in places if place.module not in staying]
    for message in layers.doubts(model, places, kept):
        warnings.warn(message, stacklevel=2)
    for place in places:
        install(place.module, place.attribute, parameters[firsts[id(place.weight)].key])
    return stored
