"""Times eight workers that each run a language model: with its weights in a daemon, with a copy on
the GPU in each under MPS, and at the limit, where every linear layer and expert costs nothing.
--extras adds workers with no GPU, and workers with a plain CUDA context each."""

import contextlib
import functools
import importlib
import os
import tempfile
from functools import partial
from pathlib import Path

from .harness.bench import Bench
from .harness.case import CROWDED, Case, Target
from .harness.crowd import Crowd
from .harness.processes import gpu_memory_mib
from .harness.sides import OURS, MissingError, Side, Sides, WrongError, row_errors

WORKERS, PROMPT = 8, 256
MPS, LIMIT, CONTEXTS, CPU = "MPS", "limit", "contexts", "cpu"

# Of the median token's logits. A near tie may send any one token to another expert.
ALLOWANCE = 0.15


class Model:
    """A checkpoint, a daemon of its own, and each side's workers."""

    def __init__(self, bench: Bench, name: str) -> None:
        # transformers may start CUDA as it is imported, which the supervisor must not.
        generated = importlib.import_module("suites.generated")
        worker_type = importlib.import_module("suites.model_worker").Worker
        self.bench, stack, options = bench, bench.while_kept, bench.options
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)), name)
        self.recipes = [partial(worker_type, folder, *bench.scaled(PROMPT))] * (
            options.clients or WORKERS
        )
        self.sides = [OURS, MPS, LIMIT, *([CONTEXTS, CPU] if options.extras else [])]
        self.crowds: dict[str, Crowd] = {}
        self.gpu_mib: dict[str, int] = {}
        for side in self.sides if options.peers else [OURS]:
            with contextlib.suppress(MissingError):
                self._crowd(side)  # They import while the checkpoint is being written.

        generated.write(folder, generated.configure(name, bench.scale))
        plain = self.recipes[0]()
        plain.load_whole(bench.place)
        self.expected = plain.logits()

    def _crowd(self, side: str) -> Crowd:
        if side not in self.crowds:
            self.crowds[side] = self.bench.start_crowd(self.bench.while_kept, side, self.recipes)
        return self.crowds[side]

    @functools.cached_property
    def _endpoint(self) -> str:
        """The checkpoint is streamed to it once from here, and not by every worker at once."""
        endpoint = self.bench.start_daemon(self.bench.while_kept).local
        self.recipes[0]().load_in_daemon(endpoint)
        return endpoint

    def _load(self, side: str) -> None:
        """A side's GPU memory is what comes into use meanwhile. Ours includes the daemon."""
        crowd, place = self._crowd(side), self.bench.place
        self.bench.collect()
        before_mib = gpu_memory_mib(place)
        if side in (OURS, LIMIT):
            crowd.ask("load_in_daemon", self._endpoint, side == LIMIT)
        elif side == CPU:
            threads = max(len(os.sched_getaffinity(0)) // len(self.recipes), 1)
            crowd.ask("load_whole", "cpu", threads)
        else:
            crowd.ask("load_whole", place)
        crowd.ask("take_prompt")
        self.gpu_mib[side] = gpu_memory_mib(place) - before_mib

    def side(self, side: str, phase: str) -> Side:
        if side not in self.gpu_mib:
            self._load(side)
        crowd = self.crowds[side]

        def time(window_s: float) -> float:
            if phase == "decode":
                crowd.ask("take_prompt")
            return crowd.time(phase, window_s)

        def check() -> None:
            for logits in crowd.ask("logits") if side != LIMIT else ():
                errors = row_errors(self.expected, logits)
                if not (error := errors.median()) < ALLOWANCE or not errors.isfinite().all():
                    raise WrongError(f"WRONG by {error:g} of the plain model's logits")

        def details() -> dict[str, float]:
            """Those of a worker are the largest one's."""
            resident, private = map(max, zip(*crowd.ask("memory_mib"), strict=True))
            return {"gpu_mib": self.gpu_mib[side], "resident_mib": resident, "private_mib": private}

        return Side(time, check, details)


def workers(bench: Bench, name: str, phase: str) -> Sides:
    model = bench.keep(Model, name)
    return {side: partial(model.side, side, phase) for side in model.sides}


def case(name: str, phase: str, peer: str, must: float) -> Case:
    make, target = partial(workers, name=name, phase=phase), Target(f"{name}-{phase}", must)
    return Case(target.name, make, [peer], target, "tokens/s", CROWDED)


CASES = [
    case("qwen3", "decode", MPS, 1.25),
    case("qwen3", "prefill", LIMIT, 0.6),
    case("llama", "decode", MPS, 0.75),
    case("llama", "prefill", LIMIT, 0.7),
]
