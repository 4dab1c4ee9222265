"""Every way to read, change or export an offloaded weight works or raises."""

import copy
import io
import pickle

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils._pytree import tree_map_only

import gemmd
import gemmd.torch

pytestmark = pytest.mark.filterwarnings("ignore")
torch.set_num_threads(1)

VALUES = torch.arange(1.0, 17).reshape(4, 4)
OTHER = VALUES.flip(0) / 2


def linear():
    layer = nn.Linear(4, 4, bias=False)
    layer.weight = nn.Parameter(VALUES.clone(), requires_grad=False)
    return layer


@pytest.fixture
def layer(gpu):
    made = linear()
    gemmd.torch.offload(gpu, made, "weight")
    return made


def in_use(layer):
    return layer(torch.eye(4, dtype=layer.weight.dtype)).T


def comparable(result):
    result = tree_map_only(torch.Tensor, lambda t: t.clone().detach().to_dense().numpy(), result)
    return tree_map_only(torch.dtype, str, result)


def check_works_or_raises(layer, action):
    """It has the result and the effect that it has on a plain layer, or it raises and has none."""
    theirs = linear()
    try:
        torch.default_generator.manual_seed(0)
        expected = comparable(action(theirs))
        expected_effect = in_use(theirs)
    except Exception:
        return False
    ours = copy.deepcopy(layer)
    try:
        torch.default_generator.manual_seed(0)
        result = action(ours)
    except (gemmd.UnsupportedError, RuntimeError, TypeError, ValueError):
        assert torch.equal(in_use(ours), VALUES)
    else:
        np.testing.assert_equal(comparable(result), expected)
        torch.testing.assert_close(in_use(ours), expected_effect, equal_nan=True)
    return True


# They tell of the object, not of its values; or their values are not set.
NOT_OF_VALUES = """
    __class__ __dict__ __dir__ __doc__ __format__ __getstate__ __hash__ __module__ __reduce__
    __reduce_ex__ __repr__ __sizeof__ __str__ _cdata __iter__ __reversed__ __weakref__ _base
    __annotations__ __torch_dispatch__ __torch_function__ new new_empty new_empty_strided
    register_hook register_post_accumulate_grad_hook share_memory_ __init__ __new__ __firstlineno__
    __static_attributes__ _python_dispatch is_shared _reduce_ex_internal
"""
ARGUMENTS = [(), (OTHER,), (0,), (2.0,), (0, 1), (OTHER, OTHER), (0, 2.0), ((16,),), (torch.int32,)]


@pytest.mark.parametrize("reach", ["weight", "data", "state_dict"])
def test_all_of_the_tensor_interface(layer, reach):
    def use(name, arguments):
        def action(module):
            weight = module.state_dict()["weight"] if reach == "state_dict" else module.weight
            found = getattr(weight.data if reach == "data" else weight, name)
            result = found(*copy.deepcopy(arguments)) if callable(found) else found
            return bool(result) if "data_ptr" in name else result

        return action

    names = set(dir(torch.Tensor)) - set(NOT_OF_VALUES.split())
    names -= {name for name in names if "storage" in name and reach == "state_dict"}
    tried, wrong = 0, []
    for name in sorted(names):
        is_method = callable(getattr(torch.Tensor, name, None))
        for arguments in ARGUMENTS if is_method else [()]:
            try:
                tried += check_works_or_raises(layer, use(name, arguments))
            except Exception as error:
                wrong.append(f"{name} of {len(arguments)} arguments: {error!r:.100}")
    assert not wrong, "\n".join(wrong)
    assert tried > 700


def step(optimizer, **options):
    def action(layer):
        layer.requires_grad_()
        layer(OTHER).sum().backward()
        optimizer(layer.parameters(), lr=1, **options).step()

    return action


def with_swaps(action):
    def swapping(layer):
        torch.__future__.set_swap_module_params_on_conversion(True)
        try:
            action(layer)
        finally:
            torch.__future__.set_swap_module_params_on_conversion(False)

    return swapping


def aliased(weight):
    other = torch.empty(0)
    other.data = weight
    return other + 0


ACTIONS = {
    "data =": lambda m: setattr(m.weight, "data", OTHER),
    "data = its transpose": lambda m: setattr(m.weight, "data", m.weight.T),
    "__setstate__": lambda m: m.weight.__setstate__((OTHER, None, None, False, None)),
    "real =": lambda m: setattr(m.weight, "real", OTHER),
    "as another's data": lambda m: aliased(m.weight),
    "as another's set_": lambda m: torch.empty(0).set_(m.weight).zero_(),
    "a view in place": lambda m: m.weight.T[0].zero_(),
    "negated view": lambda m: OTHER @ torch._neg_view(m.weight),
    "out": lambda m: torch.add(OTHER, 1, out=m.weight),
    "out of a product": lambda m: torch.mm(OTHER, OTHER, out=m.weight),
    "foreach": lambda m: torch._foreach_add_([m.weight], 1),
    "init": lambda m: m.reset_parameters(),
    "vector_to_parameters": lambda m: nn.utils.vector_to_parameters(OTHER.ravel(), m.parameters()),
    "swap_tensors": lambda m: torch.utils.swap_tensors(m.weight, nn.Parameter(OTHER.clone())),
    "load_state_dict": lambda m: m.load_state_dict({"weight": OTHER}),
    "assign": lambda m: m.load_state_dict({"weight": OTHER}, assign=True),
    "swapped load": with_swaps(lambda m: m.load_state_dict({"weight": OTHER})),
    "double": lambda m: m.double().weight,
    "swapped double": with_swaps(lambda m: m.double()),
    "_apply": lambda m: m._apply(torch.zeros_like).weight,
    "sgd": step(torch.optim.SGD),
    "foreach adam": step(torch.optim.Adam, foreach=True),
    "fused adam": step(torch.optim.Adam, fused=True),
    "numpy": lambda m: np.asarray(m.weight),
    "through numpy": lambda m: m.state_dict()["weight"].numpy().fill(0),
    "from_dlpack": lambda m: torch.from_dlpack(m.weight.detach()),
    "to_dlpack": lambda m: torch.from_dlpack(torch.utils.dlpack.to_dlpack(m.weight)),
    "storage": lambda m: m.weight.untyped_storage().tolist(),
    "tensor": lambda m: torch.tensor(m.weight),
    "safetensors": lambda m: safetensors.torch.save(dict(m.named_parameters())),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_other_ways_in(layer, name):
    assert check_works_or_raises(layer, ACTIONS[name])


def test_a_refusal_says_what_to_do(gpu, layer):
    with pytest.raises(gemmd.UnsupportedError, match="before offload"):
        layer.weight.data = OTHER
    with pytest.raises(gemmd.UnsupportedError, match=r"clone\(\)"):
        layer.weight.data_ptr()
    with pytest.raises(gemmd.UnsupportedError, match="cannot be changed"):
        gpu.matmul(OTHER.double(), OTHER.double(), out=layer.weight.double())
    assert torch.equal(layer.weight.clone().add_(1), VALUES + 1)


def test_a_weight_that_asks_for_a_gradient_gets_it(layer):
    plain = linear()
    for module in (layer, plain):
        module.requires_grad_()(OTHER).square().sum().backward()
    assert torch.equal(layer.weight.grad, plain.weight.grad)
    for clone in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert clone.weight.requires_grad


def test_a_state_dict_is_saved_as_plain_values(layer):
    file = io.BytesIO()
    torch.save(layer.state_dict(), file)
    file.seek(0)
    from_safetensors = safetensors.torch.load(safetensors.torch.save(layer.state_dict()))
    for state in (torch.load(file), from_safetensors, copy.deepcopy(layer.state_dict())):
        assert type(state["weight"]) is torch.Tensor
        assert torch.equal(state["weight"], VALUES)
        layer.load_state_dict(state)
    fresh = nn.Linear(4, 4, bias=False)
    fresh.load_state_dict(layer.state_dict())
    assert torch.equal(fresh.weight, VALUES)


def test_a_weight_counts_as_shared_between_processes(layer):
    assert torch.Tensor.share_memory_(layer.weight) is layer.weight
    assert layer.weight.is_shared()


def test_a_pickled_model_holds_handles(layer):
    pickled = pickle.dumps(layer)
    assert VALUES.numpy().tobytes() not in pickled
    assert torch.equal(in_use(pickle.loads(pickled)), VALUES)
    layer.weight = gemmd.torch._parameter(layer.weight.resident.T)  # As release 0.1 pickled it.
    assert torch.equal(in_use(layer), VALUES.T)
