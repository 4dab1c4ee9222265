"""Work that is laid out beforehand on either side, so that Python costs it next to nothing."""

import ctypes
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

import gemmd
from gemmd import _errors, _layers, _native, _problems

PRODUCTS = 20  # In a call.

T = TypeVar("T")


def in_turn(sets: Sequence[T]) -> list[T]:
    """One for each product of a call."""
    return list(itertools.islice(itertools.cycle(sets), PRODUCTS))


class Packed:
    """One call of the library, with its arguments as a C program would have them."""

    def __init__(
        self, function: Callable[..., int], arguments: tuple[Any, ...], used: object
    ) -> None:
        self._function, self._arguments, self._used = function, arguments, used

    @classmethod
    def products(
        cls,
        gpu: gemmd.Connection,
        products: Sequence[tuple[Any, Any, Mapping[str, Any]]],
        sizes: Any = None,
    ) -> "Packed":
        """Each is A, B and the keywords of `matmul`. With `sizes` they are ragged."""
        link = gpu._link
        jobs = [
            _problems.matmul(link, a, b, options)
            if sizes is None
            else _problems.ragged(link, a, b, sizes, "m", options)
            for a, b, options in products
        ]
        problems = b"".join(job.parts[0][0] for job in jobs)
        return cls(_native.lib.gemmd_matmul, (link.session(), problems, len(jobs)), jobs)

    @classmethod
    def layer(
        cls, gpu: gemmd.Connection, inputs: Sequence[Any], up: Any, down: Any, **options: Any
    ) -> "Packed":
        """The inputs are the tokens, and for an expert layer their choices and weights."""
        job = _layers.whole_layer(
            gpu._link, inputs[0], tuple(inputs[1:]) or None, up, down, options
        )
        return cls(job.function, (gpu._link.session(), *job.parts[0]), (job, gpu))

    def run(self) -> None:
        _errors.check(self._function(*self._arguments, None))

    def repeat(self, times: int) -> None:
        """Makes the calls back to back, and then waits for them."""
        calls = [ctypes.c_void_p() for _ in range(times)]
        try:
            for call in calls:
                _errors.check(self._function(*self._arguments, call))
            for call in calls:
                _errors.check(_native.lib.gemmd_call_wait(call, -1))
        finally:
            for call in calls:
                _native.lib.gemmd_call_free(call)


def waiter(place: str) -> Callable[[], object]:
    """What waits for PyTorch's work on that device."""
    return tuple if place == "cpu" else torch.cuda.current_stream(place).synchronize


def graphed(function: Callable[[], T], place: str) -> Callable[[], T]:
    """The function as a CUDA graph, which the result enqueues. On the cpu it stays as it is."""
    if place == "cpu":
        return function
    function()  # Kernels are compiled and tuned before the capture.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()

    def replay(_operands: object = function) -> T:
        """The graph has only the addresses of the function's tensors, so this holds them."""
        graph.replay()
        return result

    return replay
