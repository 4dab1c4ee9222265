"""PyTorch's matrix products, as calls of a connection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .._connection import Connection

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

# PyTorch breaks these down, at times into steps that are no matrix product.
_COMPOSITES = frozenset(
    """
    matmul rmatmul imatmul chain_matmul multi_dot matrix_power linear bilinear linear_cross_entropy
    einsum tensordot inner vecdot outer ger addr kron
    """.split()  # noqa: SIM905
)


def is_product(function: Any) -> bool:
    """Of a function, method or operator of PyTorch's."""
    name = getattr(function, "__name__", "").partition(".")[0].strip("_").removeprefix("linalg_")
    return name in _COMPOSITES or name in _PRODUCTS or name.endswith(("mm", "mm_v2"))


def _multiply(gpu: Connection, a: Any, b: Any) -> Any:
    return gpu.matmul(a, b)


def _add(gpu: Connection, c: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    if beta == 1 and b.ndim > 1 and c.shape == b.shape[-1:]:
        return gpu.matmul(a, b, alpha=alpha, bias=c)
    return gpu.matmul(a, b, alpha=alpha, beta=beta, c=c)


def _add_batches(gpu: Connection, c: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    wide = torch.promote_types(a.dtype, torch.float32)
    total = gpu.matmul(a, b, alpha=alpha, out_dtype=wide).sum(0)
    return (total.add_(c.clone().to(total.device), alpha=beta) if beta else total).to(a.dtype)


# By operator: what computes it, and the ranks of its two factors, which are its last arguments.
_PRODUCTS: dict[str, tuple[Callable[..., Any], tuple[int, int] | None]] = {
    "matmul": (_multiply, None),
    "dot": (_multiply, (1, 1)),
    "vdot": (_multiply, (1, 1)),
    "mv": (_multiply, (2, 1)),
    "mm": (_multiply, (2, 2)),
    "bmm": (_multiply, (3, 3)),
    "addmv": (_add, (2, 1)),
    "addmm": (_add, (2, 2)),
    "baddbmm": (_add, (3, 3)),
    "addbmm": (_add_batches, (3, 3)),
}


def _suits_daemon(args: Any, ranks: tuple[int, int] | None) -> bool:
    """What does not is PyTorch's to compute, or to refuse in its own words."""
    if not all(isinstance(arg, torch.Tensor) and not arg.is_nested for arg in args):
        return False
    a, b = args[-2:]
    return (
        a.dtype in FLOATS
        and all(arg.dtype == a.dtype for arg in args)
        and (ranks is None or (ranks == (a.ndim, b.ndim) and a.shape[:-2] == b.shape[:-2]))
    )


def compute(gpu: Callable[[], Connection], operator: Any, args: Any, kwargs: Any) -> Any:
    """An aten product, also in place or with `out`; NotImplemented if it is not for the daemon."""
    name = operator.overloadpacket.__name__
    function, ranks = _PRODUCTS.get(name.removesuffix("_"), (None, None))
    if function is None or not _suits_daemon(args, ranks):
        return NotImplemented
    scalars = {key: value for key, value in kwargs.items() if key != "out"}
    out = args[0] if name.endswith("_") else kwargs.get("out")
    if out is not None and out.dtype != args[0].dtype:
        return NotImplemented
    # Autograd has recorded the operation already.
    with torch.no_grad(), torch.autograd.forward_ad._set_fwd_grad_enabled(False):
        result = function(gpu(), *args, **scalars)
        if out is None:
            return result
        if "out" in kwargs and out.shape != result.shape:
            out.resize_(result.shape)
        return out.copy_(result)
