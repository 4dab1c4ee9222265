"""The short way through a linear layer, for a call that needs nothing of PyTorch's dispatcher.

Layers that are seen to take one tensor in turn, as attention's projections do, are from then on
sent as one call. A later one's result waits for it, and is used only if it then brings the very
bytes that were multiplied. So a hook or an adapter in between changes the speed and nothing else.
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from typing import Any, NamedTuple

import torch

from .. import _jobs, _problems
from .._link import Link
from .._native import DENSE, NO_VIEW, PROBLEM, lib
from .._quantized import read_weight
from .._strided import Strided
from .kinds import is_bare, is_watched
from .rows import new_rows, read_rows
from .source import Home

# A problem's fields after its bias: no scales, no sizes, no list, and no other epilogue.
_REST = NO_VIEW, NO_VIEW, NO_VIEW, 0, 0, *_problems.scalar_fields({}, DENSE)


class _Early(NamedTuple):
    inputs: tuple[object, ...]
    bias: bytes | None
    result: torch.Tensor


class _Waiting(threading.local):
    early: _Early | None = None


class _Recent(threading.local):
    """The latest two inputs that went to the daemon, each with the first layer that took it."""

    calls: tuple[tuple[weakref.ref[torch.Tensor], weakref.ref[Linear]], ...] = ()


_recent = _Recent()


def _bytes(tensor: torch.Tensor | None) -> bytes | None:
    if tensor is None:
        return None
    packed = tensor.contiguous()
    return bytes((ctypes.c_char * packed.nbytes).from_address(packed.data_ptr()))


def _inputs(x: torch.Tensor) -> tuple[object, ...]:
    return x.shape, torch.is_inference_mode_enabled(), _bytes(x)


class Linear:
    """x @ operand + bias"""

    def __init__(self, home: Home, operand: Any, dtype: torch.dtype) -> None:
        self._home, self._operand, self._dtype = home, operand, dtype
        self._k, self._n = operand.shape
        self._opened: tuple[Link, Strided, bytes] | None = None
        self._followers: list[tuple[weakref.ref[Linear], Any]] = []  # With their biases.
        self._waiting = _Waiting()
        self._may_follow = True

    def __call__(self, x: Any, bias: Any) -> torch.Tensor | None:
        """None if the call is one for PyTorch to see."""
        if is_watched() or not self._takes(x, self._k):
            return None
        if bias is not None and not (self._takes(bias, self._n) and bias.ndim == 1):
            return None
        if early := self._waiting.early:
            self._waiting.early = None
            if early.bias == _bytes(bias) and early.inputs == _inputs(x):
                return early.result
            self._may_follow = False
        self._learn(x, bias)
        return self._lead(x, bias) if self._followers else self._multiply(x, [(self, bias)])[0]

    def _takes(self, tensor: Any, columns: int) -> bool:
        return is_bare(tensor, self._dtype) and tensor.shape[-1:] == (columns,) and columns > 0

    def _on(self, link: Link) -> tuple[Link, Strided, bytes]:
        """The weight as that link has it, and its view."""
        opened = self._opened
        if opened is None or opened[0] is not link:
            weight = read_weight(self._operand, link)
            opened = self._opened = link, weight, weight.view()
        return opened

    def _multiply(self, x: torch.Tensor, layers: list[tuple[Linear, Any]]) -> list[torch.Tensor]:
        """x times each of these layers, with its bias, in one call."""
        link = self._home.connection()._link
        problems, results, used = [], [], list[object]()
        a = read_rows(x, link, used)
        for linear, bias in layers:
            result, d = new_rows(x, linear._n, link)
            vector = NO_VIEW if bias is None else read_rows(bias, link, used)
            used.append(opened := linear._on(link))
            problems.append(PROBLEM.pack(PROBLEM.size, a, opened[2], NO_VIEW, d, vector, *_REST))
            results.append(result)
        call = b"".join(problems), len(problems)
        _jobs.run(link.session(), _jobs.Job(lib.gemmd_matmul, (call,), tuple, (used, results)))
        return results

    def _learn(self, x: torch.Tensor, bias: Any) -> None:
        calls, leader = _recent.calls, None
        for taken, linear in calls:
            leader = linear() if taken() is x else leader
        if leader is None or leader is self or leader._home is not self._home:
            _recent.calls = (*calls[-1:], (weakref.ref(x), weakref.ref(self)))
        elif self._may_follow and not self._followers:
            own = weakref.ref(self)
            leader._followers = [*(f for f in leader._followers if f[0] != own), (own, bias)]

    def _still_follows(self, bias: Any) -> bool:
        """Not if its last result went unused."""
        if self._waiting.early:
            self._waiting.early, self._may_follow = None, False
        return self._may_follow and (bias is None or self._takes(bias, self._n))

    def _lead(self, x: torch.Tensor, bias: Any) -> torch.Tensor:
        followers = [
            (linear, its_bias)
            for reference, its_bias in self._followers
            if (linear := reference()) and linear._still_follows(its_bias)
        ]
        if len(followers) < len(self._followers):
            self._followers = [(weakref.ref(linear), its_bias) for linear, its_bias in followers]
        own, *others = self._multiply(x, [(self, bias), *followers])
        inputs = _inputs(x)
        for (linear, its_bias), result in zip(followers, others, strict=True):
            linear._waiting.early = _Early(inputs, _bytes(its_bias), result)
        return own
