"""Small models of transformers' own classes, and ways to compare and to watch them."""

import contextlib
from collections import Counter
from unittest import mock

import torch
import transformers

from gemmd import _jobs

torch.set_num_threads(1)

CAUSAL = transformers.AutoModelForCausalLM
IDS = torch.tensor([[5, 9, 2, 40, 17, 3], [7, 7, 61, 1, 30, 12]])
SIZES = {
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
    "initializer_range": 0.1,
}
KINDS = {
    "llama": {},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 96},
    "mixtral": {"num_local_experts": 4},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2, "swiglu_limit": 1.5},
    "deepseek_v3": {
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 96,
        "n_group": 2,
        "topk_group": 1,
        "first_k_dense_replace": 1,
        "q_lora_rank": 32,
        "kv_lora_rank": 32,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 8,
        "v_head_dim": 16,
    },
}
EXPERT_KINDS = [kind for kind in KINDS if kind != "llama"]


def configure(kind="llama", **more):
    return transformers.AutoConfig.for_model(kind, **SIZES | KINDS.get(kind, {}) | more)


def build(kind="llama", seed=0, **more):
    """Its biases and norms are random too, so that none can be lost unnoticed."""
    torch.manual_seed(seed)
    model = CAUSAL.from_config(configure(kind, **more)).eval()
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1 or "bias" in name:
            tensor.add_(0.1 * torch.randn_like(tensor))
    return model


def on_meta(kind="llama", **more):
    with torch.device("meta"):
        return CAUSAL.from_config(configure(kind, **more)).eval()


def saved(folder, kind="llama", **more):
    model = build(kind, **more)
    model.save_pretrained(folder, max_shard_size="200KB")
    return model


@torch.no_grad()
def logits(model):
    return model(input_ids=IDS).logits


def assert_close(result, expected):
    torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4)


def assert_matches(model, plain):
    """Twice, since projections go together only once they have been seen to."""
    expected = logits(plain)
    for _ in range(2):
        assert_close(logits(model), expected)


@contextlib.contextmanager
def round_trips():
    """Counts the library's blocking calls, by their names."""
    counts, run = Counter(), _jobs.run

    def counting(session, job):
        counts[job.function.__name__.removeprefix("gemmd_")] += 1
        return run(session, job)

    with mock.patch.object(_jobs, "run", counting):
        yield counts
