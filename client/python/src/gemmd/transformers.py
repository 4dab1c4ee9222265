"""Hugging Face models whose weights are in a gemmd daemon, and never in this process."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from transformers import AutoConfig, GenerationConfig, PreTrainedConfig
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME
from transformers.utils.hub import cached_file

from ._connection import Connection
from ._errors import InvalidError, NotFoundError, UnsupportedError
from ._models import checkpoint, loading, placing
from ._models.roles import Role, Slot, slots_of
from ._tensors import Set

__all__ = ["from_pretrained"]

_HUB_KEYWORDS = "cache_dir force_download local_files_only proxies revision subfolder token".split()  # noqa: SIM905
_REFUSED_KEYWORDS = frozenset(
    """
    device_map max_memory offload_folder quantization_config state_dict gguf_file variant
    experts_implementation output_loading_info ignore_mismatched_sizes tp_plan distributed_config
    """.split()  # noqa: SIM905
)


def _find_file(source: str, name: str, hub: dict[str, Any]) -> str | None:
    try:
        return str(cached_file(source, name, **hub))
    except OSError:
        return None


def _weight_files(source: str, hub: dict[str, Any]) -> list[str]:
    """Raises OSError, with the hub's reason, if there are none."""
    index = _find_file(source, SAFE_WEIGHTS_INDEX_NAME, hub)
    names = [SAFE_WEIGHTS_NAME]
    if index and not _find_file(source, SAFE_WEIGHTS_NAME, hub):
        with open(index, encoding="utf-8") as file:
            names = sorted(set(json.load(file)["weight_map"].values()))
    return [str(cached_file(source, name, **hub)) for name in names]


def _set_for(
    gpus: Sequence[Connection], name: str, source: str, hub: dict[str, Any], publish: bool
) -> Set:
    """A set that exists is compared with the checkpoint only if that needs no download."""
    exists = [checkpoint.open_set(gpu, name) is not None for gpu in gpus]
    at_hand = {"local_files_only": True, "force_download": False} if all(exists) else {}
    try:
        paths = _weight_files(source, hub | at_hand)
    except OSError as error:
        if not all(exists):
            message = f"there is no set {name}, nor safetensors files to make it of: {error}"
            raise NotFoundError(message) from error
        paths = []
    with checkpoint.records_of(paths) as records:
        stored = checkpoint.ensure(
            gpus, name, lambda gpu: checkpoint.stream(gpu, name, records, publish), publish
        )
        if records:
            checkpoint.compare(gpus[0], stored, records)
    return stored


def _resolve(model_class: Any, config: Any, remote: dict[str, Any]) -> tuple[Any, Any]:
    """The class that an Auto class stands for, and the part of the configuration that it takes."""
    if not hasattr(model_class, "from_config"):
        return model_class, config
    with torch.device("meta"):
        shell = model_class.from_config(loading.unquantized(config), **remote)
    own = config if type(shell.config) is type(config) else config.get_text_config()
    if quantization := loading.quantization_of(config):
        own.quantization_config = quantization
    return type(shell), own


def _check(stored: Set, loaded: loading.Loaded, slots: list[Slot]) -> None:
    for slot in slots:
        if slot.role is Role.EXCLUDED and not slot.tensor.is_meta:
            continue
        hint = "what exclude names may start afresh"
        if slot.key in loaded.missing or (slot.tensor.is_meta and slot.key not in loaded.misshapen):
            raise checkpoint.mismatch(stored, f"it has no {slot.key}; {hint}")
        if slot.key in loaded.misshapen:
            shapes = f"{loaded.misshapen[slot.key]}, but the model's has {tuple(slot.tensor.shape)}"
            raise checkpoint.mismatch(stored, f"its {slot.key} has shape {shapes}; {hint}")


def _dtype(stored: Set, config: Any, asked: list[Any]) -> torch.dtype:
    """The caller's, or else one that needs no converted copy."""
    if chosen := [each for each in asked if each not in (None, "auto")]:
        dtype = getattr(torch, chosen[0], None) if isinstance(chosen[0], str) else chosen[0]
        if not isinstance(dtype, torch.dtype):
            raise InvalidError(f"dtype is {chosen[0]!r}, which is not one of PyTorch's types")
        return dtype
    sizes = (2,) if loading.quantization_of(config) else (2, 4, 8)
    return loading.stored_dtype(stored, sizes) or torch.bfloat16


def from_pretrained(
    gpu: Connection | Iterable[Connection],
    model_class: Any,
    source: str | os.PathLike[str],
    name: str,
    *,
    publish: bool = False,
    exclude: Iterable[str] = (),
    **options: Any,
) -> Any:
    """`model_class.from_pretrained(source, **options)`, with its large weights in the set `name`.

    `source` is a folder or a name on the hub. If the set is absent, the checkpoint is streamed to
    it. Given several connections, the layers are spread over them. The modules and weights that
    `exclude` names stay in this process. The model's `gemmd_report` says what went where. With
    `publish`, every tenant may use the set; one that exists must be published already.
    """
    gpus, source = placing.connections(gpu), os.fspath(source)
    if refused := options.keys() & _REFUSED_KEYWORDS:
        raise UnsupportedError(f"{min(refused)} cannot be given for a model in the daemon")
    hub = {key: options.pop(key) for key in _HUB_KEYWORDS if key in options}
    remote = {key: options.pop(key) for key in ("trust_remote_code",) if key in options}
    types = [options.pop(key, None) for key in ("dtype", "torch_dtype")]
    if _find_file(source, "adapter_config.json", hub):
        hint = "load its base model, and give that to peft.PeftModel.from_pretrained"
        raise UnsupportedError(f"{source} holds an adapter: {hint}")
    config = options.pop("config", None) or source
    if not isinstance(config, PreTrainedConfig):
        config_class = getattr(model_class, "config_class", None) or AutoConfig
        config, options = config_class.from_pretrained(
            config, return_unused_kwargs=True, **hub, **remote, **options
        )
        options.pop("name_or_path", None)
    model_class, config = _resolve(model_class, config, remote)
    if "generation_config" not in options and _find_file(source, "generation_config.json", hub):
        options["generation_config"] = GenerationConfig.from_pretrained(source, **hub)
    with torch.inference_mode(False):
        stored = _set_for(gpus, name, source, hub, publish)
        dtype = _dtype(stored, config, types)
        loaded = loading.load(gpus[0], stored, stored, model_class, config, dtype, **options)
        model = loaded.model
        slots = slots_of(model, placing.patterns(exclude))
        _check(stored, loaded, slots)
        supplies = [placing.Supply(slot, slot.tensor) for slot in slots]
        model.name_or_path = model.config.name_or_path = source
        model.gemmd_report = placing.place(gpus, stored, model, supplies, loaded.unused)
    return model
