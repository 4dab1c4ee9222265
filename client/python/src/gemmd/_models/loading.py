"""Has transformers' own loader build a model from a set.

So the names on disk, the fusing of experts, tied weights and the buffers that no checkpoint holds
are all as transformers would have them, for any model that it knows.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from .._connection import Connection
from .._tensors import Set, Tensor
from .checkpoint import mismatch
from .pending import Pending
from .quantization import forms_of

_FRESH_BYTES = 512 << 20


class _Thrift(TorchFunctionMode):
    """The loader makes up what a checkpoint lacks. With the wrong set that is the whole model, so
    past an allowance it stays on the meta device.
    """

    left_bytes = _FRESH_BYTES

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.empty_like and isinstance(args[0], torch.nn.Parameter) and args[0].is_meta:
            self.left_bytes -= args[0].nbytes
            if self.left_bytes < 0:
                return torch.empty_like(args[0])
        return func(*args, **(kwargs or {}))


class Loaded(NamedTuple):
    model: Any  # Its weights are pending.
    missing: set[str]  # These are made up.
    misshapen: dict[str, tuple[int, ...]]  # And these, which have that shape in the set.
    unused: list[str]


def is_pretrained(module: torch.nn.Module) -> bool:
    return hasattr(type(module), "base_model_prefix") and hasattr(type(module), "from_pretrained")


def quantization_of(config: Any) -> dict[str, Any] | None:
    for holder in (config, config.get_text_config()):
        if found := getattr(holder, "quantization_config", None):
            return dict(found if isinstance(found, dict) else found.to_dict())
    return None


def forget_quantization(config: Any) -> None:
    """To transformers and PEFT the weights are plain ones, and they are saved as such."""
    for holder in (config, config.get_text_config()):
        vars(holder).pop("quantization_config", None)


def unquantized(config: Any) -> Any:
    plain = copy.deepcopy(config)
    forget_quantization(plain)
    return plain


def stored_dtype(stored: Set, sizes_bytes: tuple[int, ...]) -> torch.dtype | None:
    """The type of most of its floating-point numbers of these sizes."""
    counts: Counter[torch.dtype] = Counter()
    for tensor in stored.values():
        dtype = getattr(torch, tensor.dtype.name)
        if dtype.is_floating_point and dtype.itemsize in sizes_bytes:
            counts[dtype] += torch.Size(tensor.shape).numel()
    return counts.most_common(1)[0][0] if counts else None


def load(
    gpu: Connection,
    stored: Set,
    tensors: Mapping[str, Tensor],
    model_class: Any,
    config: Any,
    dtype: torch.dtype,
    **options: Any,
) -> Loaded:
    forms, unused = forms_of(gpu, tensors, quantization_of(config), dtype)
    state = {name: Pending(gpu, form) for name, form in forms.items()}
    # A kernel from the hub would read the weights' memory.
    options = {"use_kernels": False} | options
    options |= {"output_loading_info": True, "ignore_mismatched_sizes": True}
    try:
        with _Thrift():
            model, info = model_class.from_pretrained(
                None, config=unquantized(config), state_dict=state, dtype=dtype, **options
            )
    except RuntimeError as error:
        raise mismatch(stored, f"transformers cannot convert its tensors: {error}") from error
    misshapen = {name: tuple(shape) for name, shape, _ in info["mismatched_keys"]}
    unused = sorted({*unused, *info["unexpected_keys"]})
    return Loaded(model, set(info["missing_keys"]), misshapen, unused)
