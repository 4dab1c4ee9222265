"""What a call of an attached layer costs in Python, beside a call of gpu.matmul, for one token.

The time inside the library, which includes the wait for the daemon, is taken off.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import gemmd
import gemmd.torch
from gemmd import _jobs

from .harness.study import Figures, Site, Study

CALLS, WIDTH = 300, 64


def attached(gpu: gemmd.Connection, kind: str, **fields: Any) -> Any:
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_key_value_heads": 2}
    sizes |= {"intermediate_size": WIDTH, "num_hidden_layers": 1, "vocab_size": WIDTH}
    config = transformers.AutoConfig.for_model(kind, **sizes, **fields)
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    gemmd.torch.attach(gpu, model, kind)
    return model


def cases(gpu: gemmd.Connection) -> dict[str, Callable[[], object]]:
    dense = attached(gpu, "qwen2")
    experts = attached(gpu, "qwen3_moe", moe_intermediate_size=WIDTH).layers[0].mlp.experts
    attention, mlp = dense.layers[0].self_attn, dense.layers[0].mlp
    x, other = torch.randn(2, 1, 1, WIDTH).bfloat16()
    row, weight, ids = x[0], gpu.put(torch.randn(WIDTH, WIDTH).bfloat16()), torch.tensor([[3]])
    routing = torch.arange(8)[None], torch.rand(1, 8).bfloat16()
    return {
        "`gpu.matmul`": lambda: gpu.matmul(row, weight),
        "Linear": lambda: attention.o_proj(other),
        "q, k and v, with biases": lambda: [getattr(attention, f"{n}_proj")(x) for n in "qkv"],
        "MLP": lambda: mlp(x),
        "128 experts": lambda: experts(row, *routing),
        "Embedding": lambda: dense.embed_tokens(ids),
    }


def python_us(call: Callable[[], object], count: int) -> float:
    run, inside, times = _jobs.run, [0.0], []

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = run(*arguments)
        inside[0] += time.perf_counter() - start
        return result

    _jobs.run = timed
    for _ in range(count):
        inside[0], start = 0.0, time.perf_counter()
        call()
        times.append(time.perf_counter() - start - inside[0])
    _jobs.run = run
    return 1e6 * statistics.median(times)


def measure(site: Site) -> Figures:
    torch.set_num_threads(1)
    with site.daemon() as (_, gpu):
        for name, call in cases(gpu).items():
            with torch.no_grad():
                taken_us = python_us(call, max(CALLS // site.options.scale, 1))
            yield f"{name}, µs", taken_us


STUDIES = [Study("one-token", measure, 5)]
