"""No kind of array crashes the client, and nothing that one carries is dropped."""

import contextlib

import numpy as np
import pytest
import torch
from checks import integers
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import gemmd

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

X = torch.from_numpy(integers(4, 4))

USES = {
    "a": lambda gpu, t: gpu.matmul(t, X),
    "b": lambda gpu, t: gpu.matmul_async(X, t).result(60),
    "c": lambda gpu, t: gpu.matmul(X, X, c=t),
    "grouped": lambda gpu, t: gpu.grouped_matmul([t], [X])[0],
    "ragged": lambda gpu, t: gpu.ragged_matmul(X, [t], [4]),
    "put": lambda gpu, t: torch.from_numpy(gpu.get(gpu.put(t))),
    "set": lambda gpu, t: torch.from_numpy(gpu.get(gpu.put({"t": t}, "kinds")["t"])),
}
OUTS = {
    "out": lambda gpu, t: gpu.matmul(X, X, out=t),
    "get": lambda gpu, t: gpu.get(gpu.put(X), out=t),
}


class Tagged(torch.Tensor):
    pass


WITH_VALUES = {
    "subclass": (lambda: X.as_subclass(Tagged), X),
    "parameter": (lambda: torch.nn.Parameter(X, requires_grad=False), X),
    "coo": (X.to_sparse, X),
    "csr": (X.to_sparse_csr, X),
    "mkldnn": (X.to_mkldnn, X),
    "negated": (lambda: torch._neg_view(X), -X),
    "zero": (lambda: torch._efficientzerotensor(5, 4)[1:], 0 * X),
}


@pytest.mark.parametrize("kind", WITH_VALUES)
def test_a_tensor_that_stands_for_values_gives_them(gpu, kind):
    make, values = WITH_VALUES[kind]
    for use in USES.values():
        assert torch.equal(use(gpu, make()), use(gpu, values))


@contextlib.contextmanager
def distributed():
    from torch.distributed.tensor import Replicate, distribute_tensor, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=1, store=FakeStore())
    try:
        yield distribute_tensor(torch.ones(5, 4), init_device_mesh("cpu", (1,)), [Replicate()])[1:]
    finally:
        torch.distributed.destroy_process_group()


@contextlib.contextmanager
def dual():
    with forward_ad.dual_level():
        yield forward_ad.make_dual(X.clone(), X)


def freed():
    tensor = torch.ones(5, 4)[1:]
    tensor.untyped_storage().resize_(0)
    return tensor


def made_by(function):
    return lambda: contextlib.nullcontext(function())


REFUSED = {
    "DTensor": distributed,
    "TwoTensor": made_by(lambda: TwoTensor(torch.ones(5, 4), torch.ones(5, 4))[1:]),
    "FakeTensor": made_by(lambda: FakeTensorMode().from_tensor(X)),
    "MaskedTensor": made_by(lambda: torch.masked.masked_tensor(X, X > 0)),
    "meta": made_by(lambda: X.to("meta")),
    "nested": made_by(lambda: torch.nested.nested_tensor(list(X))),
    "nested|dense": made_by(lambda: torch.nested.nested_tensor(list(X), layout=torch.jagged)),
    "quantized": made_by(lambda: torch.quantize_per_tensor(X, 0.5, 0, torch.qint8)),
    "tangent": dual,
    "storage of 0 bytes": made_by(freed),
    "masked": made_by(lambda: np.ma.masked_less(X.numpy().copy(), 9)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_any_other_is_refused_by_name(gpu, cause):
    with REFUSED[cause]() as tensor:
        for use in (USES | OUTS).values():
            with pytest.raises(gemmd.InvalidError, match=cause):
                use(gpu, tensor)


@pytest.mark.parametrize("key", [np.s_[0, 1:, ::2], np.s_[:, 1:, ::2], np.s_[0, 1, ::2]])
def test_a_storage_must_hold_the_last_element(gpu, key):
    whole = torch.ones(2, 5, 8)
    tensor, last = whole[key], int(torch.arange(80).reshape(2, 5, 8)[key].max())
    whole.untyped_storage().resize_(4 * (last + 1))
    assert (gpu.matmul(tensor, X) == X.sum(0)).all()
    whole.untyped_storage().resize_(4 * last)
    with pytest.raises(gemmd.InvalidError, match=f"storage of {4 * last} bytes"):
        gpu.matmul(tensor, X)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: torch.vmap(f)(X[None]),
        lambda f: torch.func.jvp(f, (X,), (X,)),
        lambda f: torch.func.grad(lambda x: f(x).sum())(X),
        lambda f: torch.func.functionalize(f)(X),
        lambda f: make_fx(f)(X),
    ],
)
def test_a_transform_or_a_trace_is_refused(gpu, transform):
    with pytest.raises(gemmd.InvalidError, match=r"torch\.func|gradient|tracing"):
        transform(lambda x: gpu.matmul(x, X))


def test_a_compiled_function_may_multiply_at_any_size(gpu):
    compiled = torch.compile(lambda x: gpu.matmul(2 * x, X) + 1, backend="eager")
    for rows in (2, 3):
        x = torch.from_numpy(integers(rows, 4))
        assert torch.equal(compiled(x), 2 * x @ X + 1)


def test_a_fake_result_is_refused(gpu):
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        pytest.raises(gemmd.InvalidError, match="Fake"),
    ):
        gpu.matmul(X, X)
    assert torch.equal(gpu.matmul(X, X), X @ X)


def test_numbers_and_lists_hide_no_gradient_or_mask(gpu):
    learnt, masked = torch.tensor(2.0, requires_grad=True), np.ma.masked_less(X.numpy(), 9)
    for options in ({"alpha": learnt}, {"c": X, "beta": learnt}, {"bias": [learnt] * 4}):
        with pytest.raises(gemmd.InvalidError, match="gradient"):
            gpu.matmul(X, X, **options)
    for options in (
        {"alpha": np.ma.masked},
        {"c": list(masked)},
        {"bias": [1, 2, 3, masked[0, 0]]},
    ):
        with pytest.raises(gemmd.InvalidError, match="masked"):
            gpu.matmul(X, X, **options)
    assert torch.equal(gpu.matmul(X, X, alpha=learnt.detach()), 2 * X @ X)


def test_a_whole_set_is_no_operand(gpu, name):
    stored = gpu.put({"w": np.eye(2)}, name)
    with pytest.raises(gemmd.UnsupportedError, match="got a Set: index it by name"):
        gpu.matmul(np.eye(2), stored)
