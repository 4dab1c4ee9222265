"""What every case runs on: a daemon, PyTorch's device, and random operands for both."""

import argparse
import contextlib
import functools
import gc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch

import gemmd

from . import processes
from .crowd import NO_CUDA, Crowd, Recipe
from .sides import MissingError

ROTATION_BYTES = 4 * 50 * 2**20  # Four times a Hopper card's L2 cache.
MOST_SETS = 20
SCALED_FROM = 256
STAGE_ELEMENTS = 2**25

T = TypeVar("T")


@dataclass
class Matrix:
    """The same values as PyTorch's and as the daemon's."""

    local: torch.Tensor
    resident: gemmd.Tensor

    def transposed(self) -> "Matrix":
        return Matrix(self.local.mT, self.resident.mT)


class Bench:
    """`place` is PyTorch's device. `for_case` and `while_kept` hold what must be ended."""

    def __init__(
        self, options: argparse.Namespace, folder: Path, for_run: contextlib.ExitStack
    ) -> None:
        self.options, self.folder, self.scale = options, folder, options.scale
        self.endpoint = self.start_daemon(for_run).local
        self.gpu = for_run.enter_context(gemmd.connect(self.endpoint, timeout=60))
        self.while_kept = for_run.enter_context(contextlib.ExitStack())
        self.for_case = for_run.enter_context(contextlib.ExitStack())
        self.info = self.gpu.ping()
        self.has_cuda = self.info.device_name != "cpu" and torch.cuda.is_available()
        self.place = self.info.device_name if self.has_cuda else "cpu"
        if self.has_cuda:
            torch.cuda.set_device(self.place)
        self._kept: dict[object, Any] = {}

    def start_daemon(self, stack: contextlib.ExitStack, tcp: bool = False) -> processes.Daemon:
        options = self.options
        return stack.enter_context(
            processes.daemon(options.daemon, options.device, self.folder, tcp)
        )

    def start_crowd(
        self, stack: contextlib.ExitStack, kind: str, recipes: Sequence[Recipe]
    ) -> Crowd:
        """Only the kinds "contexts" and "MPS" have CUDA, with a context in each process."""
        variables = {} if kind == "contexts" else NO_CUDA
        if kind in ("contexts", "MPS"):
            self.require_cuda()
        if kind == "MPS":
            variables = stack.enter_context(
                processes.mps(self.options.programs / "gemmd-bench-mps")
            )
        start = "spawn" if self.has_cuda else "fork"  # CUDA does not survive a fork.
        return stack.enter_context(Crowd(recipes, variables, start))

    def require_cuda(self) -> None:
        if not self.has_cuda:
            raise MissingError("it needs a GPU")

    def keep(self, make: Callable[..., T], *arguments: object) -> T:
        """`make(self, *arguments)`, which lasts with its sets until another is kept."""
        if (key := (make, arguments)) not in self._kept:
            self._kept.clear()
            self.while_kept.close()
            for each in self.gpu.sets():
                self.gpu.remove(each.name)
            self.collect()
            self._kept[key] = make(self, *arguments)
        return self._kept[key]

    def collect(self) -> None:
        """A CUDA graph must not be collected while another is being captured."""
        gc.collect()
        torch.cuda.empty_cache()

    def scaled(self, *sizes: int) -> list[int]:
        return [
            size if size < SCALED_FROM else max(8, size // self.scale // 8 * 8) for size in sizes
        ]

    def sets(self, input_bytes: int) -> int:
        """How many sets of operands must take turns, for none to be found in the cache."""
        return min(MOST_SETS, 2 + ROTATION_BYTES // self.scale**2 // input_bytes)

    @functools.cached_property
    def _stage(self) -> torch.Tensor:
        return self.gpu.empty(STAGE_ELEMENTS // self.scale, torch.bfloat16)

    def normal(self, *shape: int, deviation: float = 1) -> Matrix:
        count = math.prod(shape)
        local = torch.empty(count, dtype=torch.bfloat16, device=self.place).normal_(0, deviation)
        resident = self.gpu.tensor(count, torch.bfloat16)
        for start in range(0, count, len(self._stage)):
            piece = local[start : start + len(self._stage)]
            staged = self._stage[: len(piece)].copy_(piece)
            self.gpu.put(staged, out=resident[start : start + len(piece)])
        return Matrix(local.reshape(shape), resident.reshape(shape))

    def weight(self, *shape: int) -> Matrix:
        """Stored as (..., n, k). Its products have the same deviation as their A."""
        return self.normal(*shape, deviation=shape[-1] ** -0.5).transposed()

    def zeros(self, *shape: int) -> Matrix:
        local = torch.zeros(shape, dtype=torch.bfloat16, device=self.place)
        return Matrix(local, self.gpu.tensor(shape, torch.bfloat16))

    def fetch(self, matrix: Matrix) -> torch.Tensor:
        """The daemon's copy."""
        return fetch(self.gpu, matrix.resident).to(self.place)


def fetch(gpu: gemmd.Connection, tensor: gemmd.Tensor) -> torch.Tensor:
    """Of bf16."""
    return gpu.get(tensor, out=torch.empty(tensor.shape, dtype=torch.bfloat16))
