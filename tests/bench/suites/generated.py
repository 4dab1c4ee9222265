"""Checkpoints of random weights, with the shapes and the names that published models have."""

import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers

CONFIGS = {
    "qwen3": {
        "model_type": "qwen3_moe", "hidden_size": 2048, "moe_intermediate_size": 768,
        "num_experts": 128, "num_experts_per_tok": 8, "norm_topk_prob": True, "head_dim": 128,
        "num_attention_heads": 32, "num_key_value_heads": 4, "num_hidden_layers": 4,
        "vocab_size": 32000,
    },
    "llama": {
        "model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "head_dim": 128,
        "num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 4,
        "vocab_size": 32000,
    },
    "gpt-oss-20b": {
        "model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880, "head_dim": 64,
        "num_local_experts": 32, "num_experts_per_tok": 4, "num_attention_heads": 64,
        "num_key_value_heads": 8, "num_hidden_layers": 24, "vocab_size": 201088,
        "quantization_config": {"quant_method": "mxfp4"},
    },
}  # fmt: skip

_SCALED = "hidden_size intermediate_size moe_intermediate_size head_dim vocab_size".split()  # noqa: SIM905
_POOL = 1 << 22
Entry = tuple[str, tuple[int, ...]]


def configure(name: str, scale: int) -> transformers.PreTrainedConfig:
    """With its widths divided by `scale`, to multiples of 32."""
    fields = dict(CONFIGS[name])
    for key in fields.keys() & _SCALED:
        fields[key] = max(fields[key] // scale // 32, 1) * 32
    tokens = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": 0}
    return transformers.AutoConfig.for_model(**fields, **tokens, dtype="bfloat16")


def _entries(config: transformers.PreTrainedConfig) -> Iterator[Entry]:
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    for name, tensor in model.state_dict().items():
        if tensor.ndim < 3:
            yield name, tuple(tensor.shape)
        elif hasattr(config, "quantization_config"):
            experts, k, n = tensor.shape
            yield f"{name}_blocks", (experts, n, k // 32, 16)
            yield f"{name}_scales", (experts, n, k // 32)
        else:
            (experts, n, k), (stem, _, kind) = tensor.shape, name.rpartition(".")
            parts = kind.split("_")[:-1]
            for expert in range(experts):
                for part in parts:
                    yield f"{stem}.{expert}.{part}_proj.weight", (n // len(parts), k)


def write(folder: Path, config: transformers.PreTrainedConfig) -> int:
    """Returns its size in bytes. Values come from random places in a pool, which is quick."""
    torch.manual_seed(1)
    pools = {
        "_blocks": torch.randint(256, (_POOL,), dtype=torch.uint8),
        "_scales": torch.randint(119, 121, (_POOL,), dtype=torch.uint8),
        "norm.weight": torch.ones(_POOL, dtype=torch.bfloat16),
        "": (0.02 * torch.randn(_POOL)).bfloat16(),
    }
    header, pieces, end = {}, [], 0
    for name, shape in _entries(config):
        pool = next(pool for ending, pool in pools.items() if name.endswith(ending))
        first, end = end, end + math.prod(shape) * pool.itemsize
        kind = "U8" if pool.itemsize == 1 else "BF16"
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": [first, end]}
        pieces.append((pool, math.prod(shape)))
    config.save_pretrained(folder)
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for pool, count in pieces:
            for done in range(0, count, _POOL // 2):
                start = int(torch.randint(_POOL // 2, ()))
                part = pool[start : start + min(_POOL // 2, count - done)]
                file.write(part.view(torch.uint8).numpy().data)
    return end
