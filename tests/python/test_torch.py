import copy

import pytest
import torch
from checks import integers, run_in_process, wide
from daemons import DEVICE
from torch import nn

import gemmd
import gemmd.torch

# OpenMP's threads do not survive fork.
torch.set_num_threads(1)

needs_cuda = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def tensor(*shape, dtype=torch.float32, device="cpu"):
    return torch.from_numpy(integers(*shape)).to(device, dtype)


def assert_same(result, expected):
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("inputs", "result"),
    [
        (torch.bfloat16, torch.bfloat16),
        (torch.float64, torch.float64),
        (torch.float8_e4m3fn, torch.float32),
        (torch.int8, torch.int32),
    ],
)
def test_tensors_come_back_as_tensors_on_their_device(gpu, device, inputs, result):
    a, b = tensor(2, 19, 5, dtype=inputs, device=device).mT, tensor(19, 7, dtype=inputs)
    expected = (a.double() @ b.double().to(device)).to(result)
    assert_same(gpu.matmul(a, b.to(device)), expected)
    assert_same(gpu.matmul(a, gpu.put(b.T.to(device)).T), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_out_may_be_a_window(gpu, device):
    a, b, whole = tensor(2, 5), tensor(5, 3), torch.zeros(4, 6, device=device)
    expected = torch.zeros(4, 6)
    expected[1:3, ::2] = a @ b
    gpu.matmul_async(a, b, out=whole[1:3, ::2]).result(60)
    assert_same(whole.cpu(), expected)
    assert_same(gpu.get(gpu.put(a).T, out=whole[:, :2].new_empty(5, 2)).cpu(), a.T)


def test_sparse_expanded_and_negated_tensors(gpu):
    a, b = tensor(4, 5), tensor(1, 3).expand(5, 3)
    negated = torch.complex(a, a).conj().imag
    assert_same(gpu.matmul(a.to_sparse(), b), a @ b)
    assert_same(gpu.matmul(negated, b), -a @ b)


def test_empty_gives_a_tensor_for_a_torch_dtype(gpu):
    out, a = gpu.empty((4, 4), torch.bfloat16), tensor(4, 4, dtype=torch.bfloat16)
    assert_same(gpu.matmul(a, a, out=out), a @ a)


def test_a_gradient_is_never_lost_silently(gpu):
    a, saved = tensor(4, 4).requires_grad_(), tensor(4, 4)
    with pytest.raises(gemmd.InvalidError, match="gradient"):
        gpu.matmul(a, a)
    loss = (a * saved).sum()
    with torch.no_grad():
        gpu.matmul(a, a, out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_ragged_gradients_match_a_loop(gpu, device, dtype):
    tokens = tensor(9, 5, dtype=dtype, device=device).requires_grad_()
    experts = tensor(3, 5, 4, dtype=dtype, device=device).requires_grad_()
    dy, sizes = tensor(9, 4, dtype=dtype, device=device), torch.tensor([5, 0, 3], device=device)
    loop = torch.cat([tokens[:5] @ experts[0], tokens[5:8] @ experts[2], dy[8:] * 0])
    expected = torch.autograd.grad(loop, (tokens, experts), dy)
    y = gemmd.torch.ragged_matmul(gpu, tokens, experts, sizes)
    resident = gemmd.torch.ragged_matmul(gpu, tokens, gpu.put(experts), sizes.tolist())
    sizes.zero_()
    assert_same(y, loop)
    assert_same(torch.autograd.grad(y, (tokens, experts), dy), expected)
    assert_same(torch.autograd.grad(resident, tokens, dy), expected[:1])


def test_ragged_gradients_match_finite_differences(gpu):
    inputs = [torch.randn(shape).double().requires_grad_() for shape in ((4, 2), (2, 2, 3))]
    assert torch.autograd.gradcheck(lambda *x: gemmd.torch.ragged_matmul(gpu, *x, [1, 3]), inputs)


def transformer():
    torch.manual_seed(0)
    return nn.Transformer(32, 4, 2, 1, 64, dropout=0, batch_first=True).eval()


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_an_offloaded_transformer_matches_and_runs_in_the_daemon(gpu, mode):
    plain, model = transformer(), transformer()
    source, target = torch.randn(2, 7, 32), torch.randn(2, 5, 32)
    padding = torch.arange(7) >= torch.tensor([[7], [4]])
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    stored = gemmd.torch.offload(gpu, model, "transformer")
    assert len(stored) == 2 * 4 + 6
    before = gpu.stats()["problems"]
    with mode():
        result = model(source, target, **masks)
    assert gpu.stats()["problems"] - before >= len(stored)
    torch.testing.assert_close(result, plain(source, target, **masks), atol=1e-4, rtol=0)


def test_gradients_flow_through_offloaded_weights(gpu):
    plain = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 3, bias=False))
    model, x = copy.deepcopy(plain), torch.randn(2, 4, 6, requires_grad=True)
    gemmd.torch.offload(gpu, model, "frozen")
    ours, theirs = (torch.autograd.grad(m(x).sum(), (x, m[0].bias)) for m in (model, plain))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(model(x[0, 0]), plain(x[0, 0]))


def check_model(model, x, expected):
    torch.testing.assert_close(model(x), expected)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_an_offloaded_model_works_in_other_processes(gpu, method):
    model, x = nn.Linear(6, 5), torch.randn(4, 6)
    expected = model(x).detach()
    gemmd.torch.offload(gpu, model, "workers")
    model = copy.deepcopy(model).to("cpu").float().share_memory()
    run_in_process(method, check_model, model, x, expected)


def test_workers_that_each_offload_share_one_copy(own_daemon):
    models = [nn.Linear(256, 256) for _ in range(3)]
    connections = [gemmd.connect(own_daemon.endpoint) for _ in models]
    for model, gpu in zip(models, connections, strict=True):
        model.load_state_dict({"weight": torch.eye(256), "bias": torch.zeros(256)})
        gemmd.torch.offload(gpu, model, "same")
        assert_same(model(torch.ones(256)), torch.ones(256))
    assert connections[0].stats()["tensor_bytes"] < 2 * 256 * 256 * 4


@pytest.mark.filterwarnings("ignore:offload leaves")
def test_tied_weights_are_stored_once_and_an_embedding_keeps_its_own(gpu):
    model = nn.Sequential(nn.Embedding(6, 6), nn.Linear(6, 6), nn.Linear(6, 6))
    model[1].weight = model[2].weight = model[0].weight
    expected = model(torch.arange(3))
    assert list(gemmd.torch.offload(gpu, model, "tied")) == ["1.weight"]
    torch.testing.assert_close(model(torch.arange(3)), expected)


def test_what_cannot_work_is_refused(gpu):
    model, other = nn.Linear(6, 5), nn.Linear(6, 4)
    weights = wide(model.weight.detach())
    gemmd.torch.offload(gpu, model, "refusals")
    assert (gpu.get(model.weight.resident) == weights).all()
    with pytest.raises(gemmd.UnsupportedError, match="offloaded weight"):
        model.weight.sum()
    with pytest.raises(gemmd.InvalidError, match="already"):
        gemmd.torch.offload(gpu, model, "refusals")
    with pytest.raises(gemmd.InvalidError, match=r"\(4, 6\)"):
        gemmd.torch.offload(gpu, other, "refusals", if_absent=True)
    assert type(other.weight) is nn.Parameter
