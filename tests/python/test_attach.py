"""attach, on modules of the user's own and on transformers' models that exist already."""

import copy
import types

import peft
import pytest
import torch
from small_models import (
    CAUSAL,
    assert_close,
    assert_matches,
    build,
    logits,
    on_meta,
    round_trips,
    saved,
)
from torch import nn
from torch.nn import functional

import gemmd
from gemmd.torch import attach
from gemmd.transformers import from_pretrained

pytestmark = pytest.mark.filterwarnings("error:.*(attached weight|stay in this|no place for)")


@pytest.fixture
def name(tmp_path):
    return tmp_path.name


class Block(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.c, self.a, self.b = nn.Linear(24, 8), nn.Linear(16, 24), nn.Linear(16, 24)
        self.body, self.limit = body, 0.5

    def forward(self, x):
        return self.body(self, x)


def clamped(m, x):
    return m.c(functional.silu(m.a(x).clamp(max=m.limit)) * m.b(x).clamp(-m.limit, m.limit))


def recording(m, x):
    m.hidden = m.a(x).relu()
    return m.c(m.hidden)


def editing(key):
    def body(m, x):
        hidden = m.a(x).relu()
        hidden[key].zero_()
        return m.c(hidden)

    return body


# Whether each is an MLP that the daemon has.
BODIES = {
    "gated": (True, lambda m, x: m.c(m.b(x) * functional.silu(m.a(x)))),
    "gelu": (True, lambda m, x: m.c(functional.gelu(m.a(x)))),
    "tanh gelu": (True, lambda m, x: m.c(functional.gelu(m.a(x), approximate="tanh") * m.b(x))),
    "clamped": (True, clamped),
    "squared relu": (False, lambda m, x: m.c(m.a(x).relu().square())),
    "relu6": (False, lambda m, x: m.c(functional.relu6(m.a(x)))),
    "scaled result": (False, lambda m, x: 1.001 * m.c(m.a(x).relu())),
    "changed input": (False, lambda m, x: m.c(m.a(x).relu() * m.b(x + 1))),
    "residual": (False, lambda m, x: m.c(m.a(x).relu()) + x[..., :8]),
    "across tokens": (False, lambda m, x: m.c(m.a(x).relu().flip(0))),
    "own product": (False, lambda m, x: m.c((x @ m.a.weight.T).relu())),
    "recording": (False, recording),
    "later tokens": (False, editing(slice(2, None))),
    "by length": (False, lambda m, x: m.c(m.a(x).relu() * (2 if x.shape[1] == 5 else 1))),
}


@pytest.mark.parametrize("body", BODIES)
@torch.no_grad()
def test_a_module_is_fused_only_if_it_behaves_as_an_mlp(gpu, name, body):
    is_mlp, function = BODIES[body]
    plain, x = Block(function).eval(), 10 * torch.randn(3, 5, 16)
    model = copy.deepcopy(plain)
    report = attach(gpu, model, name)
    with round_trips() as trips:
        assert_close(model(x), plain(x))
    assert trips["mlp"] == is_mlp == (report.layers.get("") == "MLP in one request")


@torch.no_grad()
def test_a_fused_module_follows_every_change(gpu, name):
    plain, x = Block(clamped).eval(), torch.randn(5, 16)
    model = copy.deepcopy(plain)
    attach(gpu, model, name)
    changes = [
        lambda m: setattr(m, "limit", 0.25),
        lambda m: m.a.bias.add_(1),
        lambda m: setattr(m.c.bias, "data", torch.ones(8)),
        lambda m: setattr(m.c, "bias", None),
        lambda m: setattr(m.b, "weight", nn.Parameter(torch.ones(24, 16))),
    ]
    for change in changes:
        before = model(x)
        change(model), change(plain)
        assert_close(model(x), plain(x))
        assert not torch.allclose(model(x), before)


FACTOR = 1


def by_global(m, x):
    return m.c(FACTOR * m.a(x).relu())


def by_closure():
    factor = 1

    def change(*_):
        nonlocal factor
        factor = 2

    return lambda m, x: m.c(factor * m.a(x).relu()), change


def double(kind, patch):
    forward = kind.forward
    patch.setattr(kind, "forward", lambda module, x: 2 * forward(module, x))


class Doubled(Block):
    def forward(self, x):
        return 2 * super().forward(x)


# Each has a body, a change that is outside the module's attributes, and whether it starts fused.
OUTSIDE = {
    "global": (by_global, lambda _, patch: patch.setitem(globals(), "FACTOR", 2), True),
    "closure": (*by_closure(), True),
    "its class's code": (clamped, lambda _, patch: double(Block, patch), True),
    "Linear's code": (clamped, lambda _, patch: double(nn.Linear, patch), True),
    "another class": (clamped, lambda m, _: setattr(m, "__class__", Doubled), True),
    "settings": (
        lambda m, x: m.c(m.settings.factor * m.a(x).relu()),
        lambda m, _: setattr(m.settings, "factor", 2),
        True,
    ),
    "mask": (lambda m, x: m.c(m.mask * m.a(x).relu()), lambda m, _: m.mask[3:].zero_(), False),
}


@pytest.mark.parametrize("case", OUTSIDE)
@torch.no_grad()
def test_a_module_follows_all_that_its_code_reaches(gpu, name, monkeypatch, case):
    body, change, is_fused = OUTSIDE[case]
    model, x = Block(body).eval(), torch.randn(5, 16)
    model.settings, model.mask = types.SimpleNamespace(factor=1), torch.ones(24)
    attach(gpu, model, name)
    with round_trips() as trips:
        before = model(x)
    assert trips["mlp"] == is_fused
    change(model, monkeypatch)
    assert_close(result := model(x), type(model).forward(model, x))
    assert not torch.allclose(result, before)


@torch.no_grad()
def test_a_recorder_gets_each_call_and_no_sample(gpu, name):
    log = types.SimpleNamespace(seen=[])
    model = Block(lambda m, x: m.c(log.seen.append(hidden := m.a(x).relu()) or hidden))
    attach(gpu, model, name)
    model(torch.ones(16))
    assert [each.shape for each in log.seen] == [(24,)]


@torch.no_grad()
def test_a_change_to_any_one_neuron_of_a_wide_layer_is_seen(gpu, name):
    class Ablate(nn.Module):
        def forward(self, x):
            return torch.relu(x) * (torch.arange(4096) != self.neuron)

    model = nn.Sequential(nn.Linear(2, 4096), ablate := Ablate(), nn.Linear(4096, 2))
    ablate.neuron = -1
    assert attach(gpu, model, name).layers == {"": "MLP in one request"}
    with round_trips() as trips:
        for ablate.neuron in range(60):
            model(torch.ones(2))
    assert trips["mlp"] == 0


@torch.no_grad()
def test_dropout_in_training_is_not_fused_away(gpu, name):
    model = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 4)).eval()
    attach(gpu, model, name)
    x = torch.ones(4)
    assert torch.equal(model(x), model(x))
    assert not torch.equal(model.train()(x), model(x))


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 16), nn.Embedding(9, 16)
        self.normed, self.head = nn.Embedding(8, 16, max_norm=1), nn.Linear(16, 50, bias=False)
        self.mixers = nn.Parameter(torch.randn(2, 16, 16))
        self.head.weight = self.words.weight
        self.register_buffer("shift", torch.randn(16))

    def forward(self, ids):
        x = self.words(ids) + self.normed(ids) + self.places.weight[: ids.shape[1]] + self.shift
        return self.head(torch.bmm(x, self.mixers))


def test_the_next_worker_starts_from_the_meta_device_and_a_direct_read_warns(gpu, name):
    plain, ids = Tables(), torch.tensor([[1, 2, 3], [6, 0, 7]])
    attach(gpu, copy.deepcopy(plain), name)
    with torch.device("meta"):
        model = Tables()
    with pytest.raises(gemmd.NotFoundError, match="meta device cannot make it"):
        attach(gpu, model, "absent")
    report = attach(gpu, model, name)
    assert {each.name: (each.connection, each.reason) for each in report.weights} == {
        "mixers": (0, "stack of matrices"),
        "words.weight": (0, "embedding"),
        "places.weight": (0, "embedding"),
        "normed.weight": (None, "max_norm changes it"),
        "head.weight": (0, "tied to words.weight"),
    }
    with pytest.warns(UserWarning, match=r"places\.weight"):
        assert_close(model(ids), plain(ids))
    with pytest.raises(gemmd.InvalidError, match="in the daemon already"):
        attach(gpu, model, name)


def test_rows_that_are_indexed_are_looked_up_in_the_daemon(gpu, name):
    model, ids = nn.Embedding(9, 4), torch.tensor([[8, -9], [-1, 3]])
    expected = model.weight[ids]
    attach(gpu, model, name)
    assert torch.equal(model.weight[ids], expected)
    with pytest.raises(gemmd.InvalidError, match="the table has 9"):
        model.weight[torch.tensor([-10])]


def test_a_lookup_keeps_pytorchs_own_checks(gpu, name):
    model, ids = nn.Embedding(9, 4), torch.tensor([8, 0])
    expected = model(ids)
    attach(gpu, model, name)
    for padding in (None, -9, 8):
        assert torch.equal(nn.functional.embedding(ids, model.weight, padding), expected)
    for padding in (-10, 9):
        with pytest.raises(AssertionError, match="Padding_idx"):
            nn.functional.embedding(ids, model.weight, padding)
    with pytest.raises(IndexError):
        nn.functional.embedding(ids + 1, model.state_dict()["weight"])


def test_an_attached_weight_can_be_read_as_an_array_but_not_changed(gpu, name):
    model = nn.Sequential(nn.Linear(5, 4))
    expected = model[0].weight.tolist()
    attach(gpu, model, name)
    weight = model[0].weight
    with pytest.warns(UserWarning, match=r"numpy\(\) fetches an attached weight"):
        array = weight.detach().cpu().numpy()
    assert (array.tolist(), array.flags.writeable) == (expected, False)
    with pytest.warns(UserWarning, match="tolist"):
        assert weight[1].tolist() == expected[1]
    with pytest.raises(gemmd.UnsupportedError, match="data_ptr"):
        weight.data_ptr()
    with pytest.raises(gemmd.UnsupportedError, match=r"would change .*<0\.weight "):
        weight.zero_()


def test_what_a_weight_is_computed_from_stays(gpu, name):
    normed = nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 2, 16))
    plain, x = nn.Sequential(nn.Linear(200, 16), normed), torch.randn(16, 200)
    attach(gpu, model := copy.deepcopy(plain), name)
    assert_close(model(x), plain(x))


def test_a_checkpoints_older_names_are_not_left_over(gpu, name):
    model = build("bert", is_decoder=True)
    tensors = model.state_dict().items()
    gpu.put({key.replace("Norm.weight", "Norm.gamma"): each for key, each in tensors}, name)
    assert attach(gpu, model, name).unused == ()


@pytest.mark.parametrize("make", [build, on_meta])
@pytest.mark.parametrize("kind", ["mixtral", "gpt_oss"])
def test_a_checkpoint_serves_a_model_whose_names_differ(gpu, tmp_path, name, kind, make):
    plain, model = saved(tmp_path, kind), make(kind)
    from_pretrained(gpu, CAUSAL, tmp_path, name)
    report = attach(gpu, model, name, exclude=["layers.0.mlp"])
    assert report.layers == {"model.layers.1.mlp.experts": "experts in one request"}
    assert "excluded" in str(report)
    assert_matches(model, plain)


def test_adapters_stay_out_of_the_set_and_in_the_model(gpu, name):
    def adapted(layer):
        config = peft.LoraConfig(r=2, target_modules=[layer], init_lora_weights=False)
        return peft.get_peft_model(build(), config).eval()

    for layer in ("q_proj", "up_proj"):
        model = adapted(layer)
        attach(gpu, model, name)
        assert_matches(model, adapted(layer))
    assert set(gpu.open(name)) == set(build().state_dict())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: build(seed=1), r"its model\.embed_tokens\.weight has other values"),
        (lambda: build().half(), r"embed_tokens\.weight is torch\.float32, but .*float16"),
        (lambda: build(intermediate_size=8), r"0\.mlp\.gate_proj\.weight has shape \(128, 64\)"),
        (lambda: build(num_hidden_layers=3), r"no model\.layers\.2\.self_attn\.q_proj\.weight"),
    ],
)
def test_a_set_that_differs_is_refused_and_the_model_is_left_whole(gpu, name, make, message):
    attach(gpu, build(), name)
    model = make()
    before = logits(model)
    with pytest.raises(gemmd.InvalidError, match=message), round_trips() as trips:
        attach(gpu, model, name)
    assert torch.equal(logits(model), before)
    assert trips["matmul"] == 0


def test_what_is_left_behind_gives_a_warning(gpu, name):
    with pytest.warns(UserWarning, match=r"\d+% .* mostly in Conv2d"):
        attach(gpu, nn.Sequential(nn.Conv2d(8, 8, 3), nn.Linear(4, 4)), "convolutions")
    attach(gpu, build(), name)
    with pytest.warns(UserWarning, match=r"no place for 9 .* model\.layers\.1\."):
        attach(gpu, on_meta(num_hidden_layers=1), name)


@pytest.mark.parametrize("way", ["attach", "from_pretrained"])
def test_a_published_model_serves_another_tenant(daemon, gpu, tmp_path, name, way):
    plain = saved(tmp_path, "llama")

    def load(connection, set_name, **options):
        if way == "from_pretrained":
            return from_pretrained(connection, CAUSAL, tmp_path, set_name, **options)
        attach(connection, model := copy.deepcopy(plain), set_name, **options)
        return model

    for _ in ("it is made", "it exists"):
        load(gpu, name, publish=True)
    with gemmd.connect(daemon.tcp_endpoint, timeout=60) as other:
        assert other.ping().tenant != gpu.ping().tenant
        assert_matches(load(other, gpu.open(name).name), plain)
    load(gpu, f"{name}-private")
    with pytest.raises(gemmd.InvalidError, match="exists, and is not published"):
        load(gpu, f"{name}-private", publish=True)
