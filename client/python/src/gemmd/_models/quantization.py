"""From a checkpoint's `quantization_config` and tensors to the weights that they stand for."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from .._connection import Connection
from .._errors import InvalidError, UnsupportedError
from .._quantized import Quantized
from .._tensors import Tensor
from .._torch.forms import Coded, Form, View

# The daemon leaves activations in 16 bits, so it has no use for their scales.
_OF_ACTIVATIONS = re.compile(r"(input|output|activation|[qkv])_(global_)?(scale(_ub)?|zero_point)$")

Config = Mapping[str, Any]


class _Parts:
    """The tensors whose names start with `stem`. Each that is taken leaves `tensors`."""

    def __init__(self, gpu: Connection, tensors: dict[str, Tensor], stem: str) -> None:
        self.gpu, self.tensors, self.stem = gpu, tensors, stem

    def maybe(self, suffix: str) -> Any:
        return self.tensors.pop(self.stem + suffix, None)

    def __getitem__(self, suffix: str) -> Any:
        if self.stem + suffix not in self.tensors:
            raise InvalidError(f"the set has no {self.stem}{suffix}")
        return self.maybe(suffix)


def _require(config: Config, key: str, *allowed: object) -> None:
    """The first is the default."""
    value = config.get(key) or allowed[0]
    if (value.lower() if isinstance(value, str) else value) not in allowed:
        known = " or ".join(map(repr, allowed))
        raise UnsupportedError(
            f"quantization_config has {key} = {value!r}, but gemmd needs {known}"
        )


def _bytes(parts: _Parts, block: Any, zeros: Any = None) -> Quantized:
    data, scales = parts[""], parts.maybe("_scale_inv") or parts["_scale"]
    return Quantized("int8" if data.dtype == "int8" else "fp8", data, scales, zeros, block=block)


def _fp8(parts: _Parts, config: Config) -> Quantized:
    return _bytes(parts, config.get("weight_block_size"))


def _mxfp4(parts: _Parts, config: Config) -> Quantized:
    """A model that is stored so holds its experts k×n."""
    return Quantized("mxfp4", parts["_blocks"], parts["_scales"]).mT


def _gptq(parts: _Parts, config: Config) -> Quantized:
    _require(config, "bits", 4)
    key = "checkpoint_format" if config.get("checkpoint_format") else "format"
    _require(config, key, "gptq", "gptq_v2")
    format, g_idx = (config.get(key) or "gptq").lower(), parts.maybe("g_idx")
    is_uniform = not config.get("dynamic")  # Which gives some layers settings of their own.
    return Quantized(
        format,
        *(parts[name] for name in ("qweight", "scales", "qzeros")),
        group_size=config.get("group_size") if is_uniform else None,
        g_idx=None if is_uniform and config.get("desc_act") is False else g_idx,
    )


def _awq(parts: _Parts, config: Config) -> Quantized:
    _require(config, "bits", 4)
    for key in ("version", "format"):
        _require(config, key, "gemm")
    planes = (parts[name] for name in ("qweight", "scales", "qzeros"))
    return Quantized("awq", *planes, group_size=config.get("group_size"))


def _modelopt(parts: _Parts, config: Config) -> Quantized:
    if (factor := parts.maybe("_scale_2")) is None:
        return _bytes(parts, None)
    return Quantized("nvfp4", parts[""], parts["_scale"], global_scale=factor)


def _shared(config: Config, key: str) -> Any:
    """What all of compressed-tensors' groups say of their weights, if they agree."""
    groups = (config.get("config_groups") or {}).values()
    values = [(group.get("weights") or {}).get(key) for group in groups]
    return values[0] if values and values.count(values[0]) == len(values) else None


def _compressed(parts: _Parts, config: Config) -> Quantized:
    if config.get("transform_config"):
        raise UnsupportedError("quantization_config has a transform_config, which gemmd has not")
    _require(config.get("sparsity_config") or {}, "format", "dense")
    data, zeros = parts.maybe("_packed"), parts.maybe("_zero_point")
    zeros = None if _shared(config, "symmetric") else zeros
    if data is None:
        return _bytes(parts, _shared(config, "block_structure"), zeros)
    scales, stated = parts["_scale"], parts.maybe("_shape")
    shape = None if stated is None else parts.gpu.get(stated)
    if data.dtype == "uint8":
        divisor = parts.maybe("_global_scale")
        format = "mxfp4" if divisor is None else "nvfp4"
        return Quantized(format, data, scales, zeros, global_divisor=divisor, shape=shape)
    _require({"num_bits": _shared(config, "num_bits")}, "num_bits", 4)
    options = {"group_size": _shared(config, "group_size"), "g_idx": parts.maybe("_g_idx")}
    return Quantized("int4", data, scales, zeros, shape=shape, **options)


class _Method(NamedTuple):
    mark: str  # Matches one tensor of each quantised weight. Its group is the stem.
    ending: str  # What the weight's name adds to the stem.
    read: Callable[[_Parts, Config], Quantized]


_SCALED = r"(.*(?:weight|_proj))_scale(?:_inv)?"
_METHODS = {
    "fp8": _Method(_SCALED, "", _fp8),
    "fbgemm_fp8": _Method(_SCALED, "", _fp8),
    "mxfp4": _Method(r"(.*)_blocks", "", _mxfp4),
    "gptq": _Method(r"(.*\.)qweight", "weight", _gptq),
    "awq": _Method(r"(.*\.)qweight", "weight", _awq),
    "modelopt": _Method(_SCALED, "", _modelopt),
    "compressed-tensors": _Method(_SCALED, "", _compressed),
}


def _weights(
    gpu: Connection, tensors: dict[str, Tensor], config: Config, dtype: torch.dtype
) -> dict[str, Form]:
    _require({"quant_method": config.get("quant_method") or "absent"}, "quant_method", *_METHODS)
    if dtype not in (torch.float16, torch.bfloat16):
        raise UnsupportedError(f"a quantised model must be float16 or bfloat16, not {dtype}")
    method, weights = _METHODS[config["quant_method"].lower()], dict[str, Form]()
    for stem in [found[1] for name in tensors if (found := re.fullmatch(method.mark, name))]:
        name = stem + method.ending
        try:
            weights[name] = Coded(method.read(_Parts(gpu, tensors, stem), config), dtype)
        except InvalidError as error:
            raise InvalidError(f"{name} does not fit quantization_config: {error}") from None
    return weights


def forms_of(
    gpu: Connection, stored: Mapping[str, Tensor], config: Config | None, dtype: torch.dtype
) -> tuple[dict[str, Form], list[str]]:
    """The set's tensors, with each quantised weight as one; and those that gemmd has no use for."""
    tensors, unused = dict(stored.items()), []
    forms = _weights(gpu, tensors, config, dtype) if config else {}
    layers = {name.removesuffix(".weight") for name in forms}
    for name, tensor in tensors.items():
        layer, _, field = name.rpartition(".")
        if config and _OF_ACTIVATIONS.fullmatch(field):
            unused.append(name)
        elif layer in layers and field != "bias":
            raise UnsupportedError(f"gemmd does not know how {name} changes its layer")
        elif field == "weight" and tensor.ndim > 1 and tensor.dtype.itemsize == 1:
            raise InvalidError(f"{name} is {tensor.dtype}, but no quantization_config explains it")
        else:
            forms[name] = View(tensor)
    return forms, unused
