"""The peer of gemmd-bench's ragged cases: CUTLASS, as PyTorch's _grouped_mm.

gemmd-bench keeps this running, and sends it one command a line:

    load GRADIENT N K SETS SIZE...    make and check a layer; answers "ok"
    time CALLS HOLD_US                run one window; answers "ok DEVICE_US HOST_US", for one call

Any other answer says what went wrong.
"""

import importlib
import itertools
import sys
import time
from typing import Any

# The kernel needs each group of a ragged k to start on 16 bytes.
GRADIENT_MULTIPLE = 8

# No GPU's clock is faster, so a hold lasts at least as long as was asked.
CYCLES_PER_US = 2000


class Layer:
    """Sets of operands for one ragged product, used in turn."""

    def __init__(self, torch: Any, gradient: bool, n: int, k: int, sets: int, sizes: list[int]):
        self.torch = torch
        self.gradient = gradient
        multiple = GRADIENT_MULTIPLE if gradient else 1
        self.ends = [end // multiple * multiple for end in itertools.accumulate(sizes)]
        self.offsets = torch.tensor(self.ends, dtype=torch.int32, device="cuda")
        self.operands = [self.draw(len(sizes), sum(sizes), n, k) for _ in range(sets)]
        self.outputs: list[Any] = [None] * sets
        self.turns = itertools.cycle(range(sets))
        for _ in range(2 * sets):
            self.enqueue()

    def draw(self, groups: int, rows: int, n: int, k: int) -> tuple[Any, Any]:
        def normal(*shape: int) -> Any:
            return self.torch.randn(shape, dtype=self.torch.bfloat16, device="cuda")

        if self.gradient:
            return normal(rows, n).t(), normal(rows, k)
        return normal(rows, k), normal(groups, n, k).transpose(1, 2)

    def enqueue(self) -> None:
        turn = next(self.turns)
        self.outputs[turn] = None  # So that the allocator hands this set its own output again.
        self.outputs[turn] = self.torch._grouped_mm(*self.operands[turn], offs=self.offsets)

    def check(self) -> None:
        """Compares the last rows of each group with f32 products."""
        (a, b), d = self.operands[0], self.outputs[0]
        verdicts = []
        for group, (start, end) in enumerate(itertools.pairwise([0, *self.ends])):
            if start == end:
                continue
            if self.gradient:
                left, right, got = a[-4:, start:end], b[start:end], d[group, -4:]
            else:
                rows = slice(max(start, end - 4), end)
                left, right, got = a[rows], b[group], d[rows]
            expected = left.float() @ right.float()
            allowed = expected.abs() / 128 + left.shape[1] ** 0.5 / 64
            verdicts.append(((got.float() - expected).abs() <= allowed).all())
        if not self.torch.stack(verdicts).all().item():
            raise ArithmeticError("_grouped_mm gave a wrong result")

    def run_window(self, calls: int, hold_us: int) -> tuple[float, float]:
        cuda = self.torch.cuda
        start, stop = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        cuda._sleep(hold_us * CYCLES_PER_US)
        start.record()
        began = time.perf_counter()
        for _ in range(calls):
            self.enqueue()
        host_us = (time.perf_counter() - began) * 1e6
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) * 1e3 / calls, host_us / calls


def complain(error: Exception) -> None:
    print(type(error).__name__ + ":", *str(error).split(), flush=True)


def serve(torch: Any) -> None:
    layer = None
    for line in sys.stdin:
        command, *words = line.split()
        numbers = [int(word) for word in words]
        try:
            if command == "time" and layer:
                print("ok", *layer.run_window(*numbers), flush=True)
                continue
            layer = None  # Its memory serves the next one.
            gradient, n, k, sets, *sizes = numbers
            layer = Layer(torch, bool(gradient), n, k, sets, sizes)
            layer.check()
            print("ok", flush=True)
        except (ArithmeticError, AssertionError, AttributeError, RuntimeError) as error:
            complain(error)


def main() -> None:
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        for _ in sys.stdin:
            complain(error)
    else:
        serve(torch)


if __name__ == "__main__":
    main()
