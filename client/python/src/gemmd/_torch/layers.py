"""Which of a model's weights `offload` takes, and what it has to say about the rest."""

from __future__ import annotations

import fnmatch
import operator
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from torch import nn

from .._errors import InvalidError

ATTENTION_WEIGHTS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")

# Where a layer of PEFT's keeps the one that it wraps.
_WRAPPED = ("base_layer", "original_module")


class Place(NamedTuple):
    key: str  # In the set.
    path: str  # In the model, and in a set that release 0.1 stored.
    module: nn.Module
    attribute: str
    weight: nn.Parameter


def _is_peft_model(module: nn.Module) -> bool:
    return hasattr(type(module), "get_base_model")


def _adapters(module: nn.Module) -> Iterator[object]:
    """A layer of PEFT's lists the parts that belong to its adapters."""
    if hasattr(type(module), "adapter_layer_names"):
        for name in (*module.adapter_layer_names, *module.other_param_names):  # type: ignore[misc]
            yield module._modules.get(name)
    if _is_peft_model(module):
        yield module._modules.get("prompt_encoder")


def matching(paths: Iterable[str], pattern: str) -> list[str]:
    """Those that end in one of exclude's names or patterns."""
    return fnmatch.filter(paths, pattern) + fnmatch.filter(paths, f"*.{pattern}")


def kept_modules(model: nn.Module, exclude: Iterable[str]) -> set[nn.Module]:
    """The adapters and the modules that a pattern names, with all that is inside them."""
    roots = [adapter for module in model.modules() for adapter in _adapters(module)]
    named = dict(model.named_modules(remove_duplicate=False))
    for pattern in exclude:
        if not (paths := matching(named, pattern)):
            raise InvalidError(f"exclude has {pattern!r}, which names no module of the model")
        roots += [named[path] for path in paths]
    return {inner for root in roots if isinstance(root, nn.Module) for inner in root.modules()}


def read_by_adapters(model: nn.Module) -> set[nn.Module]:
    """The layers under DoRA, which takes the norm of their weights at each call."""
    wrappers = (each for each in model.modules() if hasattr(type(each), "adapter_layer_names"))
    with_dora = (each for each in wrappers if getattr(each, "lora_magnitude_vector", None))
    return set(map(operator.methodcaller("get_base_layer"), with_dora))


def _keys(module: nn.Module, path: str, keys: dict[nn.Module, str]) -> dict[nn.Module, str]:
    """Each module's path without PEFT's wrappers, so that all models on one base agree."""
    keys[module] = path
    if _is_peft_model(module):
        _keys(operator.methodcaller("get_base_model")(module), path, keys)
    is_wrapper = hasattr(type(module), "adapter_layer_names")
    for name, child in module.named_children():
        if child not in keys:
            _keys(child, path if is_wrapper and name in _WRAPPED else f"{path}{name}.", keys)
    return keys


def keys_of(model: nn.Module) -> dict[nn.Module, str]:
    """What the names of each module's weights start with, in a set."""
    return _keys(model, "", {})


def linear_weights(model: nn.Module, kept: set[nn.Module]) -> list[Place]:
    places, keys = [], keys_of(model)
    for path, module in model.named_modules():
        attention = ATTENTION_WEIGHTS if isinstance(module, nn.MultiheadAttention) else ()
        for attribute in ("weight",) if isinstance(module, nn.Linear) else attention:
            # A weight that is computed, as under weight_norm, is no parameter and stays here.
            if module not in kept and (weight := module._parameters.get(attribute)) is not None:
                names = keys[module] + attribute, f"{path}.{attribute}".lstrip(".")
                places.append(Place(*names, module, attribute, weight))
    return places


def doubts(model: nn.Module, places: list[Place], kept: set[nn.Module]) -> Iterator[str]:
    """What the caller may not expect of taking these weights."""
    taken = {(place.module, place.attribute) for place in places}
    sizes, holders = {}, {}
    for module in model.modules():
        for attribute, weight in module.named_parameters(recurse=False):
            if module not in kept and not nn.parameter.is_lazy(weight):
                sizes[id(weight)] = weight.numel() * weight.itemsize
                if (module, attribute) not in taken:
                    holders[id(weight)] = type(module).__name__
    left: Counter[str] = Counter()
    for weight_id, holder in holders.items():
        left[holder] += sizes[weight_id]
    if 2 * left.total() > sum(sizes.values()):
        top = left.most_common(2)
        largest = " and ".join(holder for holder, size in top if 4 * size >= top[0][1])
        yield (
            f"offload leaves {left.total() / sum(sizes.values()):.0%} of the model's weights "
            f"behind, mostly in {largest} layers: it takes only Linear and MultiheadAttention"
        )
    training = [place.key for place in places if place.weight.requires_grad]
    if 0 < len(training) < len(places):
        yield freezing("offload", training)


def freezing(caller: str, training: list[str]) -> str:
    return (
        f"{caller} freezes {len(training)} weights that this partly frozen model trains, "
        f"such as {training[0]}: name their modules in exclude to keep them"
    )
