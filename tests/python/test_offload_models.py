"""Hugging Face models and PEFT, built small from their configurations."""

import peft
import pytest
import torch
import transformers
from torch import nn

import gemmd
import gemmd.torch

pytestmark = pytest.mark.filterwarnings("error:(offload|the set) ")
torch.set_num_threads(1)

IDS = torch.arange(12).reshape(2, 6)
SIZES = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
}


def build(kind="llama", auto=transformers.AutoModelForCausalLM, seed=0, **more):
    torch.manual_seed(seed)
    return auto.from_config(transformers.AutoConfig.for_model(kind, **SIZES | more)).eval()


def logits(model):
    return model(input_ids=IDS).logits


def lora(**options):
    return peft.LoraConfig(r=2, init_lora_weights=False, **options)


ADAPTERS = {
    "lora": lambda: lora(target_modules=["q_proj", "v_proj"]),
    "other layers": lambda: lora(target_modules=["up_proj"]),
    "saved head": lambda: lora(target_modules=["q_proj"], modules_to_save=["lm_head"]),
    "dora": lambda: lora(target_modules=["q_proj"], use_dora=True),
    "ia3": lambda: peft.IA3Config(init_ia3_weights=False),
    "p-tuning": lambda: peft.PromptEncoderConfig(
        task_type="CAUSAL_LM", num_virtual_tokens=2, encoder_hidden_size=8
    ),
}


def adapted(name, seed, base=None):
    base = base or build()
    torch.manual_seed(seed)
    return peft.get_peft_model(base, ADAPTERS[name]()).eval()


def train(model):
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)
    logits(model).square().mean().backward()
    optimizer.step()


@pytest.mark.parametrize("name", ADAPTERS)
def test_models_on_one_base_share_it_and_train_their_own_adapters(gpu, name):
    first = gemmd.torch.offload(gpu, adapted("lora", seed=1), "base")
    plain, model = adapted(name, seed=2), adapted(name, seed=2)
    stored = gemmd.torch.offload(gpu, model, "base", if_absent=True)
    assert stored.version == first.version == gemmd.torch.offload(gpu, build(), "bare").version
    before = logits(plain)
    torch.testing.assert_close(logits(model), before)
    train(plain), train(model)
    assert not torch.allclose(logits(plain), before)
    torch.testing.assert_close(logits(model), logits(plain))


def test_an_adapter_added_after_offload_trains_and_is_saved(gpu, tmp_path):
    base = build()
    gemmd.torch.offload(gpu, base, "base")
    model = adapted("lora", 1, base)
    train(model)
    model.save_pretrained(tmp_path)
    loaded = peft.PeftModel.from_pretrained(build(), tmp_path)
    torch.testing.assert_close(logits(loaded), logits(model))
    with pytest.raises(gemmd.UnsupportedError, match="before offload"):
        model.merge_and_unload()


def test_a_set_that_release_0_1_stored_serves_its_base_and_not_its_adapter(gpu):
    gpu.put(dict(adapted("lora", seed=1).named_parameters()), "released")
    model = adapted("lora", seed=2)
    gemmd.torch.offload(gpu, model, "released", if_absent=True)
    torch.testing.assert_close(logits(model), logits(adapted("lora", seed=2)))


def test_if_absent_says_when_the_set_is_another_models(gpu):
    first, second = build(), build()
    second.model.layers[1].mlp.up_proj.weight.data[3, 5] += 1
    gemmd.torch.offload(gpu, first, "taken")
    with pytest.warns(UserWarning, match=r"other values for model\.layers\.1\.mlp\.up_proj"):
        gemmd.torch.offload(gpu, second, "taken", if_absent=True)
    assert torch.equal(logits(second), logits(first))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_save_pretrained_saves_the_values(gpu, tmp_path, tied, dtype):
    plain, model = (build(tie_word_embeddings=tied).to(dtype) for _ in range(2))
    gemmd.torch.offload(gpu, model, "saved")
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=dtype)
    torch.testing.assert_close(loaded.state_dict(), plain.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "layers"), [("gpt2", "Conv1D"), ("mixtral", "Experts"), ("qwen3_moe", "Experts")]
)
def test_leaving_most_weights_behind_gives_a_warning(gpu, kind, layers):
    sizes = {"num_experts": 8, "moe_intermediate_size": 64} if kind == "qwen3_moe" else {}
    model = build(kind, **sizes)
    expected = logits(model)
    with pytest.warns(UserWarning, match=rf"leaves \d+% .*{layers}"):
        gemmd.torch.offload(gpu, model, "mostly-not")
    torch.testing.assert_close(logits(model), expected)


def test_a_layer_in_training_is_frozen_with_a_warning_or_excluded(gpu):
    def partly_frozen():
        model = nn.ModuleDict({"body": nn.Linear(4, 4), "top": nn.Sequential(nn.Linear(4, 8))})
        model.body.requires_grad_(False)
        return model

    with pytest.warns(UserWarning, match=r"freezes 1 .* top\.0\.weight"):
        gemmd.torch.offload(gpu, partly_frozen(), "frozen")
    model = partly_frozen()
    with pytest.raises(gemmd.InvalidError, match="'tpo'"):
        gemmd.torch.offload(gpu, model, "frozen", exclude=["tpo"])
    assert list(gemmd.torch.offload(gpu, model, "frozen", exclude=["top"])) == ["body.weight"]
    assert model.top[0].weight.requires_grad
