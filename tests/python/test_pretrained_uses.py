"""What people do with a model once it is in the daemon: hooks, adapters, workers and compiling."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import peft
import pytest
import torch
from checks import run_in_process
from small_models import (
    CAUSAL,
    IDS,
    assert_close,
    assert_matches,
    logits,
    round_trips,
    saved,
)

import gemmd
from gemmd.transformers import from_pretrained


@pytest.fixture
def pair(gpu, tmp_path):
    def load(kind="llama", **more):
        plain = saved(tmp_path, kind, **more)
        return from_pretrained(gpu, CAUSAL, tmp_path, tmp_path.name), plain

    return load


def halve_input(_, args):
    args[0].mul_(0.5)


def raise_bias(module, _):
    module.bias.data.add_(1)


HOOKS = {
    "mlp": lambda layer: layer.mlp.register_forward_hook(lambda _, __, y: 2 * y),
    "up": lambda layer: layer.mlp.up_proj.register_forward_hook(lambda _, __, y: y + 1),
    "activation": lambda layer: layer.mlp.act_fn.register_forward_hook(lambda _, __, y: -y),
    "down": lambda layer: layer.mlp.down_proj.register_forward_pre_hook(halve_input),
    "key, in place": lambda layer: layer.self_attn.k_proj.register_forward_pre_hook(halve_input),
    "value's bias": lambda layer: layer.self_attn.v_proj.register_forward_pre_hook(raise_bias),
}


@pytest.mark.parametrize("name", HOOKS)
def test_a_hook_that_comes_later_takes_effect_until_it_is_removed(pair, name):
    model, plain = pair(attention_bias=True)
    before = logits(model)
    assert_matches(model, plain)
    handles = [HOOKS[name](each.model.layers[0]) for each in (model, plain)]
    with torch.inference_mode():
        for _ in range(2):
            assert_close(result := logits(model), logits(plain))
    assert not torch.allclose(result, before)
    for handle in handles:
        handle.remove()
    with round_trips() as trips:
        assert_matches(model, plain)
    assert trips["mlp"] == 4


def test_a_hook_on_every_module_sees_every_module(pair):
    model, plain = pair()
    seen = []
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(type(m))):
        logits(model), logits(plain)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]


def test_projections_still_go_together_after_two_threads_have_overlapped(pair):
    model, plain = pair()
    assert_matches(model, plain)
    attention, (x, y) = model.model.layers[0].self_attn, torch.randn(2, 3, 64)
    with ThreadPoolExecutor(1) as other, round_trips() as trips:
        for layer in (attention.q_proj, attention.k_proj, attention.v_proj):
            layer(x), other.submit(layer, y).result()
        assert_matches(model, plain)
    assert trips["matmul"] == 2 + 2 * 5


def lora(**options):
    return peft.LoraConfig(r=2, init_lora_weights=False, **options)


ADAPTERS = {
    "attention": ("llama", lambda: lora(target_modules=["q_proj", "v_proj"])),
    "mlp": ("llama", lambda: lora(target_modules=["up_proj", "down_proj"])),
    "embedding": ("llama", lambda: lora(target_modules=["embed_tokens"])),
    "dora": ("llama", lambda: lora(target_modules=["q_proj", "gate_proj"], use_dora=True)),
    "ia3": ("llama", lambda: peft.IA3Config(init_ia3_weights=False)),
    "round listed experts": ("mixtral", lambda: lora(target_modules=["q_proj", "v_proj"])),
    "round stacked experts": ("gpt_oss", lambda: lora(target_modules=["q_proj", "v_proj"])),
    "on experts": ("mixtral", lambda: lora(target_modules=[], target_parameters=["gate_up_proj"])),
}


def trained(base, name):
    torch.manual_seed(1)
    model = peft.get_peft_model(base, ADAPTERS[name][1]())
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)
    before = logits(model.eval())
    model.train()(input_ids=IDS, labels=IDS).loss.backward()
    optimizer.step()
    assert not torch.allclose(logits(model.eval()), before, atol=1e-3)
    return model


@pytest.mark.filterwarnings("ignore:.*fetches an attached weight")
@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_trains_as_it_does_on_the_plain_model(pair, name):
    model, plain = pair(ADAPTERS[name][0])
    assert_matches(model, plain)
    assert_matches(trained(model, name), trained(plain, name))


def train_adapter(endpoint, folder, name, barrier):
    barrier.wait()
    with gemmd.connect(endpoint) as gpu:
        trained(from_pretrained(gpu, CAUSAL, folder, "base"), name).save_pretrained(folder / name)


def test_two_workers_train_different_adapters_on_one_base(own_daemon, tmp_path):
    saved(tmp_path)
    fork, names = multiprocessing.get_context("fork"), ("attention", "mlp")
    arguments = [(own_daemon.endpoint, tmp_path, name) for name in names]
    barrier = fork.Barrier(2, timeout=300)
    workers = [fork.Process(target=train_adapter, args=(*each, barrier)) for each in arguments]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(300)
        assert worker.exitcode == 0
    with gemmd.connect(own_daemon.endpoint) as gpu:
        assert len(gpu.sets()) == 1
        for name in names:
            with pytest.raises(gemmd.UnsupportedError, match="holds an adapter"):
                from_pretrained(gpu, CAUSAL, tmp_path / name, "base")
            base = from_pretrained(gpu, CAUSAL, tmp_path, "base")
            model = peft.PeftModel.from_pretrained(base, tmp_path / name)
            assert_matches(model, trained(CAUSAL.from_pretrained(tmp_path), name))


def check_in_worker(model, expected):
    with round_trips() as trips:
        assert_close(logits(model), expected)
    assert (trips["mlp"], trips["moe"]) == (2, 1)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_model_works_in_another_process(pair, method):
    model, plain = pair("deepseek_v3")
    assert_matches(model, plain)
    run_in_process(method, check_in_worker, model, logits(plain))
    assert_matches(model, plain)


def test_a_model_outlasts_its_connection(gpu, pair):
    model, plain = pair("deepseek_v3")
    assert_matches(model, plain)
    gpu.close()
    assert_matches(model, plain)


def test_a_compiled_model_matches_and_still_runs_in_the_daemon(pair):
    model, plain = pair("deepseek_v3")
    graphs = []
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    with round_trips() as trips:
        assert_matches(compiled, plain)
    assert (trips["mlp"], trips["moe"], trips["tensor_read"]) == (4, 2, 0)
    assert graphs


def test_autocast_works(pair):
    model, plain = pair("gpt_oss")
    with torch.autocast("cpu"):
        result = logits(model)
    assert result.dtype == torch.bfloat16
    assert (result - logits(plain)).norm() < 0.1 * result.norm()
