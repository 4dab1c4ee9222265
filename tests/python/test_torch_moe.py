"""Expert layers against transformers' own modules, and their gradients."""

import copy

import pytest
import torch
from small_models import assert_close, build, round_trips

import gemmd
import gemmd.torch


def experts_of(kind):
    model = build(kind)
    model.set_experts_implementation("eager")
    return model.model.layers[1].mlp.experts.requires_grad_(False)


def arguments(module):
    first, down = module.gate_up_proj, module.down_proj
    if not module.is_transposed:
        gate, up = first.mT.chunk(2, -1)
        return {"up": up, "gate": gate, "down": down.mT, "activation": "silu"}
    bias = module.gate_up_proj_bias
    return {
        "up": first[..., 1::2],
        "gate": first[..., ::2],
        "down": down,
        "up_bias": bias[:, 1::2],
        "gate_bias": bias[:, ::2],
        "down_bias": module.down_proj_bias,
        "activation": "quick_gelu",
        "limit": module.limit,
        "up_offset": 1,
    }


def routed(tokens=11):
    torch.manual_seed(2)
    return 2 * torch.randn(tokens, 64), torch.randint(4, (tokens, 2)), torch.rand(tokens, 2)


def with_gradients(layer, x, choices, weights):
    x, weights = x.clone().requires_grad_(), weights.clone().requires_grad_()
    y = layer(x, choices, weights)
    y.backward(torch.arange(y.numel()).sin().reshape(y.shape))
    return y.detach(), x.grad, weights.grad


@pytest.mark.parametrize("kind", ["qwen3_moe", "mixtral", "gpt_oss"])
def test_moe_and_its_gradients_match_transformers_own_module(gpu, kind):
    module, inputs = experts_of(kind), routed()
    options = arguments(module)
    assert_close(gpu.moe(*inputs, **options), module(*inputs))
    resident = {k: gpu.put(v) if torch.is_tensor(v) else v for k, v in options.items()}
    listed = {k: list(v) if torch.is_tensor(v) else v for k, v in options.items()}
    for given in (options, resident, listed):
        result = with_gradients(lambda *each: gemmd.torch.moe(gpu, *each, **given), *inputs)  # noqa: B023
        assert_close(result, with_gradients(module, *inputs))


def test_bf16_is_as_near_to_f32_as_transformers_own_module(gpu):
    module, (x, choices, weights) = experts_of("gpt_oss").bfloat16(), routed()
    options, x = arguments(module), x.bfloat16()
    options = {k: gpu.put(v) if torch.is_tensor(v) else v for k, v in options.items()}
    ours = with_gradients(lambda *each: gemmd.torch.moe(gpu, *each, **options), x, choices, weights)
    theirs = with_gradients(module, x, choices, weights)
    exact = with_gradients(module.float(), x.float(), choices, weights)
    for result, peer, value in zip(ours, theirs, exact, strict=True):
        assert result.dtype == peer.dtype
        assert (result - value).norm() < 1.5 * (peer - value).norm()


@pytest.mark.parametrize("absent", [-1, 4])
@pytest.mark.parametrize("tokens", [0, 1, 6])
def test_a_slot_with_no_expert_has_no_gradient(gpu, absent, tokens):
    options, (x, choices, weights) = arguments(experts_of("mixtral")), routed(tokens)

    def layer(*inputs):
        return gemmd.torch.moe(gpu, *inputs, **options)

    choices[:, 1] = absent
    y, to_x, to_weights = with_gradients(layer, x[None], choices[None], weights[None])
    expected = with_gradients(layer, x, choices[:, :1], weights[:, :1])
    assert_close((y[0], to_x[0], to_weights[0, :, :1]), expected)
    assert not to_weights[..., 1].any()


def test_no_gradient_is_lost_silently(gpu):
    options = arguments(experts_of("mixtral"))
    with pytest.raises(gemmd.InvalidError, match="out cannot be given"):
        gemmd.torch.moe(gpu, *routed(), **options, out=torch.empty(11, 64))
    options["down"] = [each.clone().requires_grad_() for each in options["down"]]
    with pytest.raises(gemmd.InvalidError, match="down requires a gradient"):
        gemmd.torch.moe(gpu, *routed(), **options)


def unknown_gate(module):
    module._apply_gate = lambda both: both[..., ::2].tanh() * both[..., 1::2]


CHANGES = {
    "none": lambda module: None,
    "gate": unknown_gate,
    "activation": lambda module: setattr(module, "act_fn", torch.nn.Mish()),
    "hook": lambda module: module.act_fn.register_forward_hook(lambda _, __, y: y + 1),
    "backward hook": lambda module: module.act_fn.register_full_backward_hook(
        lambda _, gradients, __: (2 * gradients[0],)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_attached_experts_follow_their_own_code_when_it_is_not_the_daemons(gpu, tmp_path, change):
    plain = experts_of("gpt_oss" if change == "gate" else "qwen3_moe")
    module = copy.deepcopy(plain)
    assert gemmd.torch.attach(gpu, module, tmp_path.name).layers == {"": "experts in one request"}
    CHANGES[change](module), CHANGES[change](plain)
    with round_trips() as trips:
        assert_close(with_gradients(module, *routed()), with_gradients(plain, *routed()))
    assert trips["moe"] == (change == "none")
    assert trips["matmul"] == 6


def test_attached_experts_follow_a_gate_that_their_class_gets_later(gpu, name, monkeypatch):
    plain = experts_of("gpt_oss")
    gemmd.torch.attach(gpu, module := copy.deepcopy(plain), name)
    gate = type(plain)._apply_gate
    monkeypatch.setattr(type(plain), "_apply_gate", lambda self, both: 2 * gate(self, both))
    assert_close(module(*routed()), plain(*routed()))
