"""A language model as one worker process holds and runs it."""

import functools
import re
import time
from pathlib import Path
from typing import Any

import torch
import transformers

import gemmd
import gemmd.transformers

from .harness.sides import time_window

CAUSAL = transformers.AutoModelForCausalLM
CHECKED_TOKENS = 32


def _make_free(model: Any) -> None:
    """Every linear layer and expert answers at once, with values that it has ready."""
    ready = functools.cache(lambda *shape: torch.randn(shape).bfloat16())
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = lambda x, n=module.out_features: ready(*x.shape[:-1], n)
        elif hasattr(module, "has_gate"):
            module.forward = lambda x, *_: ready(*x.shape)


class Worker:
    """One of the two `load` methods comes first. The prompt has `tokens`."""

    def __init__(self, folder: Path, tokens: int) -> None:
        transformers.logging.disable_progress_bar()
        self.folder, self.tokens = folder, tokens

    def load_in_daemon(self, endpoint: str, is_free: bool = False) -> None:
        gpu = gemmd.connect(endpoint, timeout=600)
        self._adopt(gemmd.transformers.from_pretrained(gpu, CAUSAL, self.folder, self.folder.name))
        if is_free:
            _make_free(self.model)

    def load_whole(self, place: str, threads: int = 1) -> None:
        torch.set_num_threads(threads)
        torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for every length.
        self._adopt(CAUSAL.from_pretrained(self.folder, device_map=place))

    def _adopt(self, model: Any) -> None:
        generator, size = torch.Generator().manual_seed(2), model.config.vocab_size
        self.prompt = torch.randint(1, size, (1, self.tokens), generator=generator).to(model.device)
        self.model = model

    @torch.inference_mode()
    def _step(self, ids: torch.Tensor, cache: Any = None) -> None:
        """The token comes to the host, as it must to be shown."""
        output = self.model(ids, past_key_values=cache, logits_to_keep=1)
        token = int(output.logits[0, -1].argmax())
        self._next = torch.tensor([[token]], device=ids.device), output.past_key_values

    @torch.inference_mode()
    def logits(self) -> torch.Tensor:
        return self.model(self.prompt, logits_to_keep=CHECKED_TOKENS).logits[0].cpu()

    def take_prompt(self) -> None:
        self._step(self.prompt)

    def prefill(self, window_s: float) -> float:
        """Seconds for a token."""
        return time_window(self.take_prompt, self.tokens, window_s)

    def decode(self, window_s: float) -> float:
        """Likewise, after `take_prompt`."""
        return time_window(lambda: self._step(*self._next), 1, window_s)

    def generate(self, count: int) -> tuple[list[int], float]:
        """The tokens, and the seconds that they took."""
        start, mask = time.perf_counter(), torch.ones_like(self.prompt)
        ids = self.model.generate(self.prompt, attention_mask=mask, max_new_tokens=count)
        return ids[0, -count:].tolist(), time.perf_counter() - start

    def memory_mib(self) -> tuple[float, float]:
        """Resident, and private. Some sandboxes have no smaps_rollup."""
        text = Path("/proc/self/smaps").read_text()
        patterns = r"\nRss: +(\d+)", r"\nPrivate_(?:Clean|Dirty): +(\d+)"
        resident, private = (sum(map(int, re.findall(each, text))) / 1024 for each in patterns)
        return resident, private
