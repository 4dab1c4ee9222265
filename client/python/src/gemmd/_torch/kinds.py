"""Which PyTorch tensors are just their memory, and what to do with all the other kinds.

A tensor's dispatch keys list everything that PyTorch does to it beyond reading that memory. So the
keys of a plain CPU tensor are the one test, and a kind that is unknown here is refused.
"""

from __future__ import annotations

from ctypes import c_uint64
from typing import Any

import torch
from torch import _C
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .._elements import DTYPES, KNOWN, NAMES, element_of
from .._errors import InvalidError, UnsupportedError
from .._link import Link
from .._strided import Shape, Strided, packed_strides

# Those of a tensor made in inference mode, and of an ordinary one.
_INFERENCE_KEYS = _C.DispatchKeySet(_C.DispatchKey.CPU).add(_C.DispatchKey.AutocastCPU)
_KEYS = _INFERENCE_KEYS.add(_C.DispatchKey.ADInplaceOrView).add(_C.DispatchKey.AutogradCPU)
_PLAIN_KEYS = (_KEYS.raw_repr(), _INFERENCE_KEYS.raw_repr())
_keys_of = _C._dispatch_keys
# What compiled code allocates with. It skips the dispatcher, which is slow from cold caches.
_empty = _C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]
_word_at = c_uint64.from_address
_TENSOR_IMPL_BYTES = 208  # At most.
_BARE_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_offloaded(tensor: Any) -> bool:
    return hasattr(type(tensor), "_gemmd_operand")


def _find_keys() -> int:
    """Where a TensorImpl has its keys. Asking PyTorch for them takes a microsecond a tensor."""
    samples = [_empty((1,), (1,), torch.float32) for _ in range(2)]
    _C._set_neg(samples[1], True)
    for offset in range(0, _TENSOR_IMPL_BYTES, 8):
        if all(_word_at(x._cdata + offset).value == _keys_of(x).raw_repr() for x in samples):
            return offset
    raise ImportError(f"gemmd does not know the ABI of PyTorch {torch.__version__}")


_KEYS_OFFSET = _find_keys()


def _is_plain(tensor: Any) -> bool:
    if is_dynamo_compiling():  # It would give the address of its own stand-in for the tensor.
        return _keys_of(tensor).raw_repr() in _PLAIN_KEYS
    return _word_at(tensor._cdata + _KEYS_OFFSET).value in _PLAIN_KEYS


def is_bare(tensor: Any, dtype: torch.dtype) -> bool:
    """Whether it is just memory of that type, with no gradient to follow."""
    return (
        type(tensor) in _BARE_TYPES
        and tensor.dtype is dtype
        and _is_plain(tensor)
        and not (tensor.requires_grad and torch.is_grad_enabled())
    )


def is_watched() -> bool:
    """Whether something wants to see, or to change, each operator that runs."""
    return bool(
        _C._len_torch_dispatch_stack()
        or _C._is_tracing()
        or _C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch.is_autocast_enabled("cpu")
    )


def _check_has_values(tensor: Any) -> None:
    """Refuses the kinds that no copy makes plain without losing what they stand for."""
    if tensor.is_nested:
        raise InvalidError("a nested tensor has no one shape: pad it, or unbind it")
    if _keys_of(tensor).has(_C.DispatchKey.Python):
        raise InvalidError(
            f"a {type(tensor).__name__} does not keep its values as a plain tensor does: "
            "convert it to a torch.Tensor first"
        )
    if _C._functorch.is_functorch_wrapped_tensor(tensor):
        raise InvalidError("a transform of torch.func, such as vmap, cannot pass through this call")
    if tensor.is_meta:
        raise InvalidError("a tensor on the meta device has no values")
    if tensor.is_quantized:
        raise InvalidError("a quantized tensor's scales would be lost: dequantize it first")


def _check_no_tangent(tensor: Any) -> None:
    if forward_ad._current_level < 0 or not _C._is_fwd_grad_enabled():
        return
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise InvalidError("a tensor has a forward-mode tangent, which this call would lose")


def check_no_gradient(tensor: Any) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise InvalidError(
            "a tensor requires a gradient, which this call would lose: "
            "detach it, or use torch.no_grad() or gemmd.torch"
        )


def _check_made_for_real(tensor: Any) -> None:
    """A new tensor shows whether PyTorch is computing, or only recording what it would do."""
    if _C._is_tracing() or _C._get_dispatch_mode(_C._TorchDispatchModeKey.PROXY):
        raise InvalidError("PyTorch is tracing, and its trace would miss this call")
    _check_has_values(tensor)


def plain(tensor: Any) -> Any:
    """The tensor, or a plain copy of its values."""
    copy = tensor
    if not _is_plain(tensor):
        _check_has_values(tensor)
        copy = tensor.detach().to_dense().cpu().resolve_conj().resolve_neg()
        copy = copy.clone() if copy._is_zerotensor() else copy
        if not _is_plain(copy):
            keys = _keys_of(copy)
            raise InvalidError(f"a tensor carries more than its values: it has {keys}")
    _check_no_tangent(tensor)
    return copy


def _in_place(tensor: Any) -> Strided:
    """Of a plain tensor."""
    element = KNOWN.get(tensor.dtype) or element_of(tensor.dtype)
    shape, strides = tuple(tensor.shape), tensor.stride()
    strided = Strided(element, shape, strides, tensor.data_ptr(), tensor)
    # Sharding libraries free a tensor's storage, and leave its shape.
    if len(shape) == 2:  # The usual case, sooner.
        span = (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1] + 1
    else:
        span = strided.extent()[1]
    held = tensor.untyped_storage().nbytes()
    if (tensor.storage_offset() + span) * DTYPES[element].itemsize > held and 0 not in shape:
        raise InvalidError(f"a tensor of shape {shape} has a storage of {held} bytes")
    return strided


def read(tensor: Any, link: Link) -> Strided:
    """An input of a product."""
    if tensor.requires_grad:
        check_no_gradient(tensor)
    if type(tensor) is not torch.Tensor and is_offloaded(tensor):
        _check_no_tangent(tensor)
        strided: Strided = tensor._gemmd_operand(link)
        return strided
    if _is_plain(tensor) and forward_ad._current_level < 0:
        return _in_place(tensor)
    return _in_place(plain(tensor))


def read_packed(tensor: Any) -> Strided:
    """A tensor to store, row-major with no gaps."""
    if is_offloaded(tensor):
        raise InvalidError(f"{tensor!r} is in the daemon already")
    strided = _in_place(plain(tensor))
    return strided if strided.is_packed() else _in_place(strided.owner.detach().contiguous())


def writable(out: Any) -> Strided | None:
    """`out` in place, or None if it has to be written through a copy."""
    if out.requires_grad or out.layout is not torch.strided:
        raise InvalidError("out must be a dense tensor that does not require a gradient")
    if _C._len_torch_dispatch_stack() or _C._is_tracing() or _C._are_functorch_transforms_active():
        _check_made_for_real(out)
    if _is_plain(out) and forward_ad._current_level < 0:
        return _in_place(out)
    if is_offloaded(out):
        raise UnsupportedError("out is an offloaded weight, which cannot be changed")
    _check_has_values(out)
    _check_no_tangent(out)
    return None


def mark_written(out: Any) -> None:
    """So that autograd notices, if it saved the old values. It passes over inference tensors."""
    _C._increment_version((out,))


def allocate(shape: Shape, element: int, buffer: Any) -> Strided:
    """In `buffer`, if that is not None and nothing watches how PyTorch makes tensors."""
    dtype = getattr(torch, NAMES[element])
    strides = (shape[1], 1) if len(shape) == 2 else packed_strides(shape)
    if _C._len_torch_dispatch_stack() or _C._is_tracing() or _C._are_functorch_transforms_active():
        tensor = torch.empty(shape, dtype=dtype, device="cpu")
        _check_made_for_real(tensor)
    elif buffer is None:
        tensor = _empty(shape, strides, dtype)
    else:
        # Not a view, which autograd would forbid a custom function's caller to change in place.
        tensor = torch.frombuffer(buffer, dtype=dtype).resize_(shape)
    return Strided(element, shape, strides, tensor.data_ptr(), tensor)
