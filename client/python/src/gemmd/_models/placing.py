"""Gives each of a model's tensors its place: on one of the connections, or in this process."""

from __future__ import annotations

import functools
import hashlib
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .._connection import Connection
from .._errors import InvalidError
from .._tensors import Set
from .._torch import layers
from .._torch.forms import Form, View
from .._torch.source import Home, Source
from .._torch.weight import Weight, install
from . import checkpoint, mlp
from .pending import Pending, values_of
from .report import Entry, Report
from .roles import Role, Slot, is_experts


class Supply(NamedTuple):
    """A slot, and what it is to hold. Tied slots have the same `values`."""

    slot: Slot
    values: torch.Tensor


def connections(gpu: Connection | Iterable[Connection]) -> list[Connection]:
    gpus = list(gpu) if isinstance(gpu, Iterable) else [gpu]
    if not gpus or not all(isinstance(each, Connection) for each in gpus):
        raise InvalidError(f"gpu must be a connection or a list of them, not {gpu!r}")
    return gpus


def patterns(exclude: Iterable[str]) -> list[str]:
    return [exclude] if isinstance(exclude, str) else list(exclude)


def _experts() -> Any:
    from . import experts  # It needs transformers, which a model with such a layer has.

    return experts


def _form_as_stored(slot: Slot, values: torch.Tensor) -> Form | None:
    """None if the daemon cannot use the set's own tensors for this weight."""
    if not isinstance(values, Pending):
        return None
    form = values.form
    if form.dtype != slot.tensor.dtype or (form.is_quantized and slot.role is Role.TABLE):
        return None
    if slot.role is Role.EXPERTS:
        return form if _experts().takes(slot.module, slot.attribute, form) else None
    return None if isinstance(form.operand(), (list, type(None))) else form


def _converted(gpus: Sequence[Connection], stored: Set, supplies: list[Supply]) -> Set:
    """A second set, named after what it holds, so that workers with the same needs share it."""
    needs = [(slot.key, slot.tensor.dtype, tuple(slot.tensor.shape)) for slot, _ in supplies]
    digest = hashlib.sha256(repr((stored.version, needs)).encode()).hexdigest()
    name = f"{stored.name.rpartition('/')[2][:100]}.{digest[:12]}"

    def make(supply: Supply) -> torch.Tensor:
        return values_of(supply.values).to(supply.slot.tensor.dtype)

    tensors = {each.slot.key: functools.partial(make, each) for each in supplies}
    return checkpoint.ensure(gpus, name, lambda gpu: checkpoint.store_each(gpu, name, tensors))


def _layer_of(slot: Slot) -> str:
    """Its numbered block, or else its own module."""
    block = re.match(r".*?\b\d+\.", slot.key)
    return block[0] if block else slot.key.rpartition(".")[0]


def _spread(forms: list[tuple[Slot, Form]], count: int) -> dict[str, int]:
    """Each layer's connection: they are dealt in order, in runs of about equal size."""
    sizes: Counter[str] = Counter()
    for slot, form in forms:
        sizes[_layer_of(slot)] += slot.tensor.numel() * form.bits
    places, before, total = {}, 0, sizes.total() + 1
    for layer, size in sizes.items():
        places[layer] = (2 * before + size) * count // (2 * total)
        before += size
    return places


def _send(
    gpus: Sequence[Connection], stored: Set, supplies: list[Supply]
) -> tuple[dict[int, tuple[nn.Parameter, int, str]], list[str]]:
    """The parameter, connection and remark for each of these values, by its id; and the sets."""
    firsts = {id(each.values): each for each in reversed(supplies)}
    going = [each for each in supplies if firsts[id(each.values)] is each]
    forms = [_form_as_stored(*each) for each in going]
    others = [each for each, form in zip(going, forms, strict=True) if form is None]
    second = _converted(gpus, stored, others) if others else stored
    found = [(s, form or View(second[s.key])) for (s, _), form in zip(going, forms, strict=True)]
    places = _spread(found, len(gpus))
    homes = [Home(gpu._link.settings, gpu._link) for gpu in gpus]
    sent = {}
    for supply, as_stored, (slot, form) in zip(going, forms, found, strict=True):
        index = places[_layer_of(slot)]
        source = Source(form, homes[index], label=slot.key)
        remark = ", quantised" if form.is_quantized else "" if as_stored else ", converted"
        sent[id(supply.values)] = nn.Parameter(Weight(source), False), index, remark
    return sent, [stored.name, second.name] if others else [stored.name]


def _fetch(slot: Slot, values: torch.Tensor) -> torch.Tensor:
    if values is slot.tensor and not isinstance(values, Pending):
        return values
    local = values_of(values).to(slot.tensor.dtype)
    is_parameter = slot.attribute in slot.module._parameters
    return nn.Parameter(local, slot.tensor.requires_grad) if is_parameter else local


def _fuse(model: nn.Module) -> Iterator[tuple[str, str]]:
    keys = layers.keys_of(model)
    for module in model.modules():
        is_layer = is_experts(module) or mlp.is_candidate(module)
        if is_layer and any(isinstance(weight, Weight) for weight in module.parameters()):
            how = _experts().fuse(module) if is_experts(module) else mlp.fuse(module)
            if how:
                yield keys[module].rstrip("."), how


def _warn(supplies: list[Supply], report: Report) -> None:
    left: Counter[str] = Counter()
    for slot, _ in supplies:
        if slot.role in (Role.OTHER, Role.TYPE, Role.RENORMED):
            left[type(slot.module).__name__] += slot.tensor.numel()
    share = left.total() / max(sum(each.count for each in report.weights), 1)
    if share > 0.25:
        kind = left.most_common(1)[0][0]
        message = (
            f"{share:.0%} of the model's weights stay in this process, mostly in {kind} layers"
        )
        warnings.warn(message, stacklevel=5)


def place(
    gpus: Sequence[Connection],
    stored: Set,
    model: nn.Module,
    supplies: list[Supply],
    unused: Iterable[str],
) -> Report:
    """The model changes only once all that can fail has been done."""
    sent, sets = _send(gpus, stored, [each for each in supplies if each.slot.role.goes])
    staying = {id(each.values): each for each in supplies if not each.slot.role.goes}
    fetched = {key: _fetch(*each) for key, each in staying.items()}
    entries, holders = [], dict[int, Slot]()
    for slot, values in supplies:
        tensor: torch.Tensor
        if slot.role.goes:
            tensor, index, remark = sent[id(values)]
            install(slot.module, slot.attribute, tensor)
        else:
            tensor, index, remark = fetched[id(values)], None, ""
            setattr(slot.module, slot.attribute, tensor)
        holder = holders.setdefault(id(tensor), slot)
        if holder is not slot:
            entry = Entry(slot.key, 0, index, f"tied to {holder.key}")
        else:
            entry = Entry(slot.key, tensor.numel(), index, slot.role.value + remark)
        if slot.attribute in slot.module._parameters:
            entries.append(entry)
    report = Report(tuple(sets), tuple(entries), dict(_fuse(model)), tuple(unused))
    _warn(supplies, report)
    return report
