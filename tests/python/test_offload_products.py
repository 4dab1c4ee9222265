"""Any product with an offloaded weight runs."""

import copy
import functools

import pytest
import torch
from checks import run_in_process
from torch import nn
from torch.utils._pytree import tree_flatten, tree_unflatten

import gemmd.torch

torch.set_num_threads(1)

IN_THE_DAEMON = "mm bmm mv dot vdot matmul __rmatmul__ addmm addmv addbmm baddbmm"
OTHERS = """
    einsum tensordot inner outer addr kron linalg.multi_dot linalg.vecdot linalg.matrix_power
    nn.functional.linear nn.functional.bilinear
"""
MODES = {
    torch.float32: torch.enable_grad,
    torch.float64: torch.inference_mode,
    torch.bfloat16: torch.no_grad,
    torch.int64: torch.no_grad,
}


def offloaded(gpu, tensor):
    layer = nn.Linear(1, 1, bias=False)
    layer.weight = nn.Parameter(tensor.detach(), requires_grad=False)
    gemmd.torch.offload(gpu, layer, "operand")
    return layer.weight


@functools.cache
def operations():
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def assert_close(result, expected):
    assert type(result) is torch.Tensor
    loose = {"atol": 4, "rtol": 0.05} if expected.dtype == torch.bfloat16 else {}
    loose = {"atol": 1e-3, "rtol": 1e-4} if expected.dtype == torch.float32 else loose
    torch.testing.assert_close(result, expected, equal_nan=True, **loose)


def check_sample(gpu, operation, sample):
    """With a weight in each operand's place. Gives how many it tried that had work to do."""
    leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))

    def call(function, operands, **more):
        args, kwargs = tree_unflatten(operands, structure)
        return function(*args, **kwargs, **more)

    expected = call(operation, leaves)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    for place in places:
        operands = [*leaves[:place], offloaded(gpu, leaves[place]), *leaves[place + 1 :]]
        result = call(operation, operands)
        assert_close(result.clone(), expected)
        if expected.requires_grad and (others := [leaves[i] for i in places if i != place]):
            ours, theirs = (
                torch.autograd.grad(y.sum(), others, retain_graph=True, materialize_grads=True)
                for y in (result, expected)
            )
            torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4, equal_nan=True)
        if operation.supports_out and not expected.requires_grad:
            assert_close(call(operation, operands, out=expected.new_empty(0)), expected)
        fits = place > 0 and getattr(leaves[0], "shape", None) == expected.shape
        if operation.inplace_variant and fits:
            operands[0] = leaves[0].clone()
            assert_close(call(operation.inplace_variant, operands), expected)
    return len(places) if expected.numel() else 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", (IN_THE_DAEMON + OTHERS).split())
def test_opinfo_samples_pass_with_a_weight_in_each_place(gpu, name):
    variants = [operation for operation in operations() if operation.name == name]
    assert variants
    for operation in variants:
        for dtype in MODES.keys() & operation.supported_dtypes("cpu"):
            torch.manual_seed(0)
            samples = list(operation.sample_inputs("cpu", dtype, dtype == torch.float32))
            before = gpu.stats()["problems"]
            with MODES[dtype]():
                tried = sum(check_sample(gpu, operation, sample) for sample in samples)
            assert tried > 0
            if name in IN_THE_DAEMON.split() and dtype.is_floating_point:
                assert gpu.stats()["problems"] - before >= tried


def test_a_wrong_product_fails_as_it_would_without_offload(gpu):
    weight = offloaded(gpu, torch.ones(4, 4))
    with pytest.raises(RuntimeError, match="matrix"):
        torch.mm(torch.ones(2, 4, 4), weight)
    with pytest.raises(RuntimeError, match="dtype"):
        torch.ones(4, 4).double() @ weight


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 4))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_autocast_rounds_the_weights_and_multiplies_in_the_daemon(gpu, dtype, mode):
    plain, model, x = network(), network(), torch.randn(2, 3, 16, requires_grad=True)
    gemmd.torch.offload(gpu, model, "autocast")
    before = gpu.stats()["problems"]
    with mode(), torch.autocast("cpu", dtype):
        result, expected = model(x), plain(x)
    assert gpu.stats()["problems"] == before + 2
    torch.testing.assert_close(result, expected)
    if result.requires_grad:
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, expected)))


def test_autocast_goes_on_after_a_fork(gpu):
    model, x = network(), torch.randn(3, 16)
    gemmd.torch.offload(gpu, model, "autocast")
    run = torch.autocast("cpu")(model.forward)
    expected = run(x)
    run_in_process("fork", lambda: torch.testing.assert_close(run(x), expected))


TRANSFORMS = {
    "vmap": lambda model, x: torch.vmap(model)(x),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x,)),
    "jacrev": lambda model, x: torch.func.jacrev(model)(x),
    "compile": lambda model, x: torch.compile(model, backend="aot_eager")(x),
    "sparse": lambda model, x: x.to_sparse() @ model[0].weight.T,
    "jagged": lambda model, x: model(
        torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged)
    ).values(),
    "nested": lambda model, x: model(torch.nested.nested_tensor([x, x[:1]])).unbind(),
    "router": lambda model, x: x.double() @ model[0].weight.double().T,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TRANSFORMS)
def test_what_an_input_carries_passes_through(gpu, name):
    plain, x = network(), torch.randn(3, 16)
    model = copy.deepcopy(plain)
    gemmd.torch.offload(gpu, model, "transforms")
    torch.testing.assert_close(TRANSFORMS[name](model, x), TRANSFORMS[name](plain, x))
