"""A set's tensor on its way into a model.

A loader may rename, cast, stack, join, split and transpose it, and the result is only a new form.
Any other operator fetches the values, and gives an ordinary tensor.
"""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .._connection import Connection
from .._torch.forms import Form, Join, NoViewError, Stack, layout_of

aten = torch.ops.aten


class Pending(torch.Tensor):
    """The values of `form`, converted to this tensor's type. It always counts as contiguous."""

    form: Form
    gpu: Connection

    @staticmethod
    def __new__(cls: Any, gpu: Connection, form: Form, dtype: torch.dtype | None = None) -> Any:
        options = {"dtype": dtype or form.dtype, "device": torch.device("cpu")}
        pending = torch.Tensor._make_wrapper_subclass(cls, form.shape, **options)  # type: ignore[arg-type]
        pending.gpu, pending.form = gpu, form
        return pending

    def fetch(self) -> torch.Tensor:
        return self.form.fetch(self.gpu).to(self.dtype).contiguous()

    def __repr__(self) -> str:  # type: ignore[override]
        return f"<{self.dtype} {tuple(self.shape)} of a gemmd set>"

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if func._schema.is_mutable and isinstance(args[0], Pending):
            raise RuntimeError(f"{func} would change a tensor of the set")
        with contextlib.suppress(NoViewError):
            return _reformed(func, *args, **kwargs)
        args, kwargs = tree_map_only(Pending, Pending.fetch, (args, kwargs))
        return func(*args, **kwargs)


def values_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.fetch() if isinstance(tensor, Pending) else tensor.detach()


def _reformed(func: Any, first: Any = None, *args: Any, **kwargs: Any) -> Any:
    if func in (aten.cat.default, aten.stack.default):
        return _combined(func, first, *args, **kwargs)
    if not isinstance(first, Pending):
        raise NoViewError
    if func in (aten.detach.default, aten.alias.default, aten.clone.default):
        return Pending(first.gpu, first.form, first.dtype)
    if func is aten._to_copy.default and first.dtype == first.form.dtype:
        return Pending(first.gpu, first.form, kwargs.get("dtype"))
    if not func.is_view or func is aten.view.dtype:
        raise NoViewError

    def apply(view: torch.Tensor) -> Any:
        return Pending(first.gpu, first.form.restrided(layout_of(view)), first.dtype)

    twin = torch.empty(first.shape, dtype=first.dtype, device="meta")
    return tree_map_only(torch.Tensor, apply, func(twin, *args, **kwargs))


def _combined(func: Any, parts: list[Any], dim: int = 0) -> Any:
    if not all(isinstance(part, Pending) for part in parts):
        raise NoViewError
    first, forms = parts[0], [part.form for part in parts]
    is_stack = func is aten.stack.default
    axis = dim % (first.ndim + is_stack)

    def kind(part: Pending) -> tuple[object, ...]:
        shape = part.form.shape
        shared = shape if is_stack else (shape[:axis], shape[axis + 1 :])
        return part.dtype, part.form.dtype, part.form.is_quantized, shared

    if len(set(map(kind, parts))) > 1 or (is_stack and axis):
        raise NoViewError
    return Pending(first.gpu, Stack(forms) if is_stack else Join(forms, axis), first.dtype)
