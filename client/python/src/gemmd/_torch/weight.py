"""An offloaded weight: a PyTorch tensor whose values are in the daemon.

Views, products and lookups stay there. A copy fetches the values. Whatever else would read them
raises, or fetches them if the weight is attached. Whatever would change them raises. There are
three ways in, and each has one rule: operators are judged by their schemas, the few methods that
bypass them are listed, and the memory is a trap.
"""

from __future__ import annotations

import functools
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch._C._dynamo.eval_frame import set_eval_frame
from torch._compile import _disable_dynamo
from torch.utils._pytree import tree_leaves, tree_map_only

from .._errors import StaleError, UnsupportedError
from .._link import Link
from .._quantized import read_weight
from .._strided import Strided
from .._tensors import Tensor
from . import kinds, products
from .forms import View, layout_of, whole
from .linear import Linear
from .source import Home, Source

aten = torch.ops.aten

_HOW_TO_READ = "clone() fetches a copy"
_HOW_TO_CHANGE = "change the model before offload or attach, or keep the layer with exclude"

# They hand out a tensor's memory, or read it with no operator.
_VALUE_METHODS = frozenset(("tolist", "numpy", "__array__"))
_MEMORY_METHODS = _VALUE_METHODS | {"data_ptr", "const_data_ptr", "untyped_storage", "storage"}
_COPIES = (aten.clone, aten._to_copy, aten.copy_)


class _NeedsValuesError(UnsupportedError):
    """An operator that cannot run in the daemon would read a weight."""


def _needs_values(what: object) -> _NeedsValuesError:
    return _NeedsValuesError(
        f"{what} needs the values of an offloaded weight, which only products can use: "
        f"{_HOW_TO_READ}, and exclude keeps a layer"
    )


def _would_change(what: object, weight: object) -> UnsupportedError:
    return UnsupportedError(
        f"{what} would change an offloaded weight, {weight!r}: {_HOW_TO_CHANGE}"
    )


class Weight(torch.Tensor):
    """Replacing the weight rather than its module also serves the modules that take the weight out
    of a Linear and multiply by it themselves, as nn.MultiheadAttention does.
    """

    source: Source
    place: Strided  # In its source.

    @staticmethod
    def __new__(cls: Any, source: Source, place: Strided | None = None) -> Any:
        at, cpu = place or whole(source.stored), torch.device("cpu")
        weight = torch.Tensor._make_wrapper_subclass(
            cls, at.shape, at.strides, at.offset, dtype=source.dtype, device=cpu
        )
        weight.source, weight.place = source, at
        with torch._C.DisableTorchFunction():
            torch._C._set_storage_data_ptr_access_error_msg(
                weight.untyped_storage()._cdata,
                f"an offloaded weight has no memory in this process: {_HOW_TO_READ}",
            )
        return weight

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._is_exported():
            return self._values().__reduce_ex__(protocol)
        return _rebuild, self._recipe()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone() if self._is_exported() else _rebuild(*self._recipe())

    def __repr__(self) -> str:  # type: ignore[override]
        if self.source.label:
            return f"<{self.source.label} {self.dtype} {tuple(self.shape)} in the gemmd daemon>"
        return repr(self.resident) + (f" as {self.dtype}" if self.source.casts else "")

    @property
    def resident(self) -> Any:
        """The view of what is stored, as a connection's methods take it."""
        return self.source.stored.restrided(self.place).operand()

    def has_values_of(self, other: torch.Tensor) -> bool:
        """Bit for bit."""
        if self._is_same(other):
            return True
        if not torch.is_tensor(other) or (self.shape, self.dtype) != (other.shape, other.dtype):
            return False
        values = other._values() if isinstance(other, Weight) else kinds.plain(other).detach()
        bits = (each.contiguous().view(-1).view(torch.uint8) for each in (self._values(), values))
        return torch.equal(*bits)

    def _recipe(self) -> tuple[Any, ...]:
        return self.source, self.place, self.requires_grad, isinstance(self, nn.Parameter)

    def _is_same(self, other: object) -> bool:
        def identity(weight: Weight) -> tuple[object, ...]:
            at = weight.place
            return weight.source.stored, weight.source.casts, at.shape, at.strides, at.offset

        return isinstance(other, Weight) and identity(self) == identity(other)

    def _is_exported(self) -> bool:
        return self.source.is_exported and not isinstance(self, nn.Parameter)

    def _values(self) -> torch.Tensor:
        return self.source.values(self.place)

    def _gemmd_operand(self, link: Link) -> Strided:
        operand = self.source.operand(self.place)
        return read_weight(self._values() if operand is None else operand, link)

    def _sibling(self, place: Strided) -> Any:
        # PyTorch ties a view's version counter to its base's, which is of the same mode.
        with torch.inference_mode(self.is_inference()):
            return Weight(self.source, place)

    def _linear(self, place: Strided) -> Linear | None:
        source = self.source
        if source.is_copied or len(place.shape) != 2 or source.dtype not in products.FLOATS:
            return None
        operand = source.operand(place)
        return None if operand is None else Linear(source.home, operand, source.dtype)

    @functools.cached_property
    def _by_rows(self) -> Linear | None:
        return self._linear(_transposed(self.place))

    @functools.cached_property
    def _by_columns(self) -> Linear | None:
        return self._linear(self.place)

    # Having this method turns off the fused transformer paths, which would read the values.
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_call_untraced if torch.compiler.is_compiling() else _call)(func, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        # As torch.compiler.disable does, without the seconds that it takes to import the compiler.
        compiler = set_eval_frame(None)
        try:
            return _dispatch(func, types, args, kwargs or {})
        finally:
            set_eval_frame(compiler)


def _call(func: Any, args: Any, kwargs: Any) -> Any:
    compiler = set_eval_frame(None)
    try:
        with torch._C.DisableTorchFunctionSubclass():
            result = _embedding(func, args, kwargs) if kwargs else _layer(func, args)
            return _function(func, args, kwargs or {}) if result is None else result
    finally:
        set_eval_frame(compiler)


_call_untraced = _disable_dynamo(_call)


def _transposed(place: Strided) -> Strided:
    return place.restrided(place.shape[::-1], place.strides[::-1])


def _layer(func: Any, args: Any) -> torch.Tensor | None:
    """The result of a Linear's call or a Conv1D's, if it can go the short way."""
    if func is nn.functional.linear and type(args[1]) is Weight:
        x, weight, bias = args[0], args[1], args[2] if len(args) == 3 else None
        linear = weight._by_rows
    elif func is torch.addmm and len(args) == 3 and type(args[2]) is Weight and args[1].ndim == 2:
        bias, x, weight = args
        linear = weight._by_columns
    else:
        return None
    return linear(x, bias) if linear and not weight.requires_grad else None


def _embedding(func: Any, args: Any, kwargs: Any) -> Any:
    """The result of an Embedding's call, if it can go the short way."""
    if func is not nn.functional.embedding or kwargs["max_norm"] is not None or kinds.is_watched():
        return None
    ids, table = args
    if not kinds.is_bare(ids, torch.int64) or table.ndim != 2 or table.requires_grad:
        return None
    rows = table.shape[0]
    is_valid = -rows <= (kwargs["padding_idx"] or 0) < rows
    return _take(table, ids) if is_valid and not table._is_exported() else None


def _function(func: Any, args: Any, kwargs: Any) -> Any:
    name = getattr(func, "__name__", "")
    if name in _MEMORY_METHODS:
        return _read_memory(func, *args, **kwargs)
    if name in ("share_memory_", "is_shared"):  # Every process can use it as it is.
        return name == "is_shared" or args[0]
    if name == "__setstate__":
        raise _would_change(name, args[0])
    if name == "__set__" and func.__self__.__name__ == "data":
        # Module.to assigns each parameter what it became, which may be itself.
        if not (isinstance(args[0], Weight) and args[0]._is_same(args[1])):
            raise _would_change(
                "assigning .data, as a change of type, device or size does,", args[0]
            )
        return None
    try:
        return func(*args, **kwargs)
    except _NeedsValuesError:
        if not products.is_product(func):
            raise
    # Here, above autograd, so that the backward pass has the values too.
    return _call_on(torch.clone, func, args, kwargs)


def _dispatch(func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if func is aten.t.default and len(args[0].place.shape) == 2:  # As each Linear does.
        return args[0]._sibling(_transposed(args[0].place))
    if func._schema.is_mutable and (written := _written_weights(func, args, kwargs)):
        # load_state_dict may bring the values that it has.
        if func is aten.copy_.default and args[0].has_values_of(args[1]):
            return args[0]
        # As a parametrization does on its way in and out.
        if func is aten.set_.source_Tensor and args[0]._is_same(args[1]):
            return args[0]
        raise _would_change(func, written[0])
    if any(not issubclass(kind, Weight) for kind in types):
        return NotImplemented
    result = _product(func, args, kwargs)
    # In inference mode, operations come here before they are broken down.
    if result is NotImplemented and not any(getattr(arg, "is_nested", False) for arg in args):
        result = func.decompose(*args, **kwargs)
    return _other_operator(func, args, kwargs) if result is NotImplemented else result


def _rebuild(source: Source, place: Strided, requires_grad: bool, is_parameter: bool) -> Any:
    weight = Weight(source, place).requires_grad_(requires_grad)
    return nn.Parameter(weight, requires_grad) if is_parameter else weight


def load_weight(
    resident: Tensor,
    casts: tuple[torch.dtype, ...] = (),
    requires_grad: bool = False,
    home: Home | None = None,
) -> Any:
    source = Source(
        View(Tensor(resident._storage)), home or Home(resident._storage.settings), casts
    )
    return Weight(source, resident._layout).requires_grad_(requires_grad)


def load_parameter(
    resident: Tensor,
    casts: tuple[torch.dtype, ...] = (),
    requires_grad: bool = False,
    home: Home | None = None,
) -> Any:
    return nn.Parameter(load_weight(resident, casts, home=home), requires_grad)


def install(module: nn.Module, attribute: str, parameter: nn.Parameter) -> None:
    setattr(module, attribute, parameter)
    if export_weights not in module._state_dict_hooks.values():
        module._register_state_dict_hook(export_weights)


def export_weights(module: nn.Module, state: dict[str, Any], prefix: str, _: object) -> None:
    """A hook of `state_dict`, whose weights can then be read and saved in any way."""
    for name in module._parameters:
        weight = state.get(prefix + name)
        if isinstance(weight, Weight) and not isinstance(weight, nn.Parameter):
            state[prefix + name] = Weight(weight.source.exported(), weight.place)


def _weights(args: Any, kwargs: Any) -> list[Weight]:
    return [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Weight)]


def _call_on(replace: Callable[[Any], Any], func: Any, args: Any, kwargs: Any) -> Any:
    args, kwargs = tree_map_only(Weight, replace, (args, kwargs))
    return func(*args, **kwargs)


def _read_memory(method: Any, weight: Weight, *args: Any, **kwargs: Any) -> Any:
    if not weight._is_exported():
        if method.__name__ not in _VALUE_METHODS:  # The memory would not outlast the call.
            raise _needs_values(f"{method.__name__}()")
        _allow_reading(f"{method.__name__}()", [weight])
    result = method(weight._values(), *args, **kwargs)
    if hasattr(result, "setflags"):
        result.setflags(write=False)
    return result


def _written_weights(func: Any, args: Any, kwargs: Any) -> list[Weight]:
    parameters = func._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    written = [given.get(each.name) for each in parameters if each.alias_info and each.is_write]
    return _weights(written, {})


def _product(func: Any, args: Any, kwargs: Any) -> Any:
    sources = [arg.source for arg in args if isinstance(arg, Weight)]
    # Only the last factor can be quantised.
    others = [arg.source for arg in args[:-1] if isinstance(arg, Weight)]
    if not sources or any(source.stored.is_quantized for source in others):
        return NotImplemented
    try:
        return products.compute(sources[0].home.connection, func, args, kwargs)
    except StaleError:
        if not sum(source.drop_copies() for source in sources):
            raise
    return products.compute(sources[0].home.connection, func, args, kwargs)


def _other_operator(func: Any, args: Any, kwargs: Any) -> Any:
    name = func.overloadpacket.__name__
    if func.is_view or func is aten._unsafe_view.default:
        return _view(func, *args, **kwargs)
    if func is aten._to_copy.default and _only_converts(args[0], **kwargs):
        return Weight(args[0].source.converted(kwargs["dtype"]), args[0].place)
    if name.startswith("new_") or name.endswith("_like") or name == "is_same_size":
        return _call_on(_unset_twin, func, args, kwargs)
    is_exported = name != "set_" and all(each._is_exported() for each in _weights(args, kwargs))
    # The gradient of a product with a vector is found by steps that are no matrix product.
    is_backward = torch._C._current_autograd_node() is not None
    if is_exported or is_backward or func.overloadpacket in _COPIES or products.is_product(func):
        return _call_on(Weight._values, func, args, kwargs)
    if (ids := _row_ids(func, *args)) is not None and (rows := _take(args[0], ids)) is not None:
        return rows
    _allow_reading(func, _weights(args, kwargs))
    return _call_on(Weight._values, func, args, kwargs)


def _row_ids(func: Any, table: Any, *args: Any) -> Any:
    """Those that an embedding looks up, or `table[ids]`; or None for any other operator."""
    if func is aten.embedding.default:
        return args[0]
    if func is aten.index.Tensor and table.ndim == 2 and len(args[0]) == 1:
        ids = args[0][0]
        if ids.dtype in (torch.int32, torch.int64):
            return torch.where(ids < 0, ids + len(table), ids)
    return None


def _take(table: Any, ids: Any) -> Any:
    if not isinstance(table, Weight) or table.source.stored.is_quantized or table.source.is_copied:
        return None
    operand = table.source.operand(table.place)
    return None if operand is None else table.source.home.connection().take(operand, ids)


def _allow_reading(func: Any, weights: list[Weight]) -> None:
    """An attached model has to work whatever its code does with a weight, even if slowly."""
    if func is aten.set_.source_Tensor or not all(each.source.label for each in weights):
        raise _needs_values(func)
    # One message for all the layers, so that it is shown once.
    label = re.sub(r"\b\d+\b", "*", str(weights[0].source.label))
    warnings.warn(
        f"{func} fetches an attached weight, {label}, from the daemon at each call: "
        "that is slow, and exclude keeps its layer in this process",
        stacklevel=2,
    )


def _unset_twin(weight: Weight) -> torch.Tensor:
    return torch.empty_strided(weight.shape, weight.stride(), dtype=weight.dtype, device="cpu")


def _only_converts(weight: Weight, **options: Any) -> bool:
    """As autocast does before each product, which should then still run in the daemon."""
    return (
        options.get("dtype") in set(products.FLOATS) - {weight.dtype}
        and options.get("device") in (None, weight.device)
        and options.get("memory_format") in (None, torch.preserve_format)
        and not weight._is_exported()
    )


def _view(func: Any, weight: Any, *args: Any, **kwargs: Any) -> Any:
    """Has PyTorch work out the view on a tensor with no memory, and applies it to the weight."""
    if _weights(args, kwargs):
        raise _needs_values(func)
    at, count = weight.place, math.prod(weight.source.stored.shape)
    memory = torch.empty(count, dtype=weight.dtype, device="meta")
    views = func(memory.as_strided(at.shape, at.strides, at.offset), *args, **kwargs)
    if any(
        view.dtype != weight.dtype or view.is_neg() or view.is_conj() for view in tree_leaves(views)
    ):
        if not weight._is_exported():
            raise _needs_values(func)
        return func(weight._values().clone(), *args, **kwargs)
    return tree_map_only(torch.Tensor, lambda view: weight._sibling(layout_of(view)), views)
