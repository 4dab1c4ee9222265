"""Matches a model that exists already to a set."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn

from .._connection import Connection
from .._errors import InvalidError, NotFoundError
from .._tensors import Set
from .._torch import layers
from .._torch.forms import View
from .._torch.kinds import is_offloaded, plain
from . import checkpoint, loading, placing
from .checkpoint import mismatch
from .pending import Pending, values_of
from .placing import Supply
from .report import Report
from .roles import Role, Slot, slots_of

# What the set has for each key, or only the shape of something that does not fit.
_Found = dict[str, Any]


def _store(gpu: Connection, name: str, slots: list[Slot], publish: bool) -> Set:
    """All of the base model, so that the next worker can start from the meta device."""
    saved = [slot for slot in slots if slot.role is not Role.ADAPTER and slot.is_saved]
    if any(slot.tensor.is_meta for slot in saved):
        raise NotFoundError(
            f"there is no set {name}, and a model on the meta device cannot make it"
        )
    firsts = {id(slot.tensor): slot for slot in reversed(saved)}
    tensors = {slot.key: slot.tensor for slot in saved if firsts[id(slot.tensor)] is slot}
    return gpu.put(tensors, name, publish=publish, if_absent=True)


def _is_needed(slot: Slot) -> bool:
    return slot.role.goes or slot.tensor.is_meta


def _by_name(gpu: Connection, stored: Set, slots: list[Slot]) -> _Found:
    """A tied weight may be stored under any of its names."""
    names, by_id = set(stored), dict[int, Pending]()
    for slot in slots:
        if slot.key in names and id(slot.tensor) not in by_id:
            by_id[id(slot.tensor)] = Pending(gpu, View(stored[slot.key]))
    return {slot.key: by_id[id(slot.tensor)] for slot in slots if id(slot.tensor) in by_id}


def _pretrained(module: nn.Module) -> Iterator[Any]:
    """The outermost of transformers' models in it."""
    if loading.is_pretrained(module):
        yield module
    else:
        for child in module.children():
            yield from _pretrained(child)


def _by_loader(loaded: loading.Loaded, prefix: str) -> _Found:
    tensors = dict(loaded.model.named_parameters(remove_duplicate=False))
    tensors |= loaded.model.named_buffers(remove_duplicate=False)
    found = {key: each for key, each in tensors.items() if key not in loaded.missing}
    return {prefix + key: each for key, each in (found | loaded.misshapen).items()}


def _find(
    gpu: Connection, stored: Set, model: nn.Module, slots: list[Slot]
) -> tuple[_Found, list[str]]:
    """Also the set's tensors that are left over."""
    found, keys = _by_name(gpu, stored, slots), layers.keys_of(model)
    unused = sorted(set(stored) - found.keys())
    # What is left over may be the model's own under an older name, which the loader knows.
    lacking = [slot.key for slot in slots if slot.key not in found and (unused or _is_needed(slot))]
    for inner in _pretrained(model):
        prefix, quantization = keys[inner], loading.quantization_of(inner.config)
        if quantization or any(key.startswith(prefix) for key in lacking):
            # The set may have been stored from the model that wraps this one.
            own = {name.removeprefix(prefix): tensor for name, tensor in stored.items()}
            loaded = loading.load(gpu, stored, own, type(inner), inner.config, inner.dtype)
            unused = [name for name in loaded.unused if name not in found]
            found |= _by_loader(loaded, prefix)
    return found, unused


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().view(-1).view(torch.uint8)


def _check(stored: Set, slot: Slot, values: Any) -> None:
    own = slot.tensor
    if values is None:
        if not slot.is_saved:
            raise InvalidError(f"no set holds the buffer {slot.key}: make it off the meta device")
        raise mismatch(stored, f"it has no {slot.key}")
    if (shape := tuple(getattr(values, "shape", values))) != own.shape:
        wanted = tuple(own.shape)
        raise mismatch(stored, f"its {slot.key} has shape {shape}, but the model's has {wanted}")
    if not slot.role.goes:
        return
    form = getattr(values, "form", None)
    if form and form.dtype != own.dtype:
        raise mismatch(stored, f"its {slot.key} is {form.dtype}, but the model's is {own.dtype}")


def _check_values(stored: Set, supplies: list[Supply]) -> None:
    distinct = {(id(slot.tensor), id(values)): (slot, values) for slot, values in supplies[::-1]}
    for slot, values in reversed(distinct.values()):
        if slot.role.goes and not slot.tensor.is_meta:
            theirs = values_of(values).to(slot.tensor.dtype)
            if not torch.equal(_bits(theirs), _bits(plain(slot.tensor).detach())):
                hint = "a model on the meta device takes the set's"
                raise mismatch(stored, f"its {slot.key} has other values; {hint}")


def _warn(slots: list[Slot], report: Report) -> None:
    going = [slot for slot in slots if slot.role.goes]
    training = [slot.key for slot in going if slot.tensor.requires_grad]
    if 0 < len(training) < len(going):
        warnings.warn(layers.freezing("attach", training), stacklevel=4)
    if report.unused:
        count, first = len(report.unused), report.unused[0]
        message = f"the model has no place for {count} of the set's tensors, such as {first}"
        warnings.warn(message, stacklevel=4)


def attach(
    gpus: Sequence[Connection], model: nn.Module, name: str, exclude: list[str], publish: bool
) -> Report:
    slots = slots_of(model, exclude)
    if taken := [slot.key for slot in slots if is_offloaded(slot.tensor)]:
        raise InvalidError(f"the model's {taken[0]} is in the daemon already")
    if not any(slot.role.goes for slot in slots):
        raise InvalidError(f"the {type(model).__name__} has no linear layer, embedding or experts")
    stored = checkpoint.ensure(gpus, name, lambda gpu: _store(gpu, name, slots, publish), publish)
    found, unused = _find(gpus[0], stored, model, slots)
    for slot in filter(_is_needed, slots):
        _check(stored, slot, found.get(slot.key))
    supplies = [Supply(s, found[s.key] if _is_needed(s) else s.tensor) for s in slots]
    _check_values(stored, supplies)
    report = placing.place(gpus, stored, model, supplies, unused)
    for inner in _pretrained(model):
        loading.forget_quantization(inner.config)
    _warn(slots, report)
    return report
