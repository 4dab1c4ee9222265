"""MLPs and expert layers in f64, with the error bounds that docs/numerics.md states."""

import math

import ml_dtypes
import numpy as np
from checks import wide

U = 2.0**-24
ACTIVATIONS = {
    None: lambda v: v,
    "relu": lambda v: np.maximum(v, 0),
    "gelu": lambda v: v / 2 * (1 + np.vectorize(math.erf, otypes="d")(v / math.sqrt(2))),
    "gelu_tanh": lambda v: v / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))),
    "silu": lambda v: v / 2 * (1 + np.tanh(v / 2)),
    "quick_gelu": lambda v: v / 2 * (1 + np.tanh(0.851 * v)),
}


def rounded(value, error, dtype):
    kind = ml_dtypes.finfo(dtype)
    return value, error + (abs(value) + error) * float(kind.eps) / 2 + float(
        kind.smallest_subnormal
    )


def product(a, a_error, b, bias, dtype):
    b, bias = wide(b), 0 if bias is None else wide(bias)
    size = (abs(a) + a_error) @ abs(b)
    summing = (b.shape[0] + 1) * U * (1 if dtype == np.float32 else 2)
    return a @ b + bias, a_error @ abs(b) + summing * size + 8 * U * (size + abs(bias))


def activated(name, value, error):
    return ACTIVATIONS[name](value), 1.13 * error + 8 * U * abs(value)


def mlp(x, up, down, *, gate=None, activation=None, limit=None, up_offset=0, **biases):
    """The exact result before its last rounding, and how far the computed one may be from it."""
    tokens, exact, limit = wide(x), np.zeros(x.shape), limit or np.inf
    value, error = product(tokens, exact, up, biases.get("up_bias"), x.dtype)
    if gate is None:
        value, error = activated(activation, value, error)
    else:
        opening, doubt = product(tokens, exact, gate, biases.get("gate_bias"), x.dtype)
        opening, doubt = activated(activation, np.minimum(opening, limit), doubt)
        value, error = rounded(np.clip(value, -limit, limit) + up_offset, error, np.float32)
        error = abs(opening) * error + doubt * (abs(value) + error)
        value, error = rounded(opening * value, error, np.float32)
    return product(*rounded(value, error, x.dtype), down, biases.get("down_bias"), x.dtype)


def moe(x, choices, weights, up, down, columns, **options):
    value, error, size = np.zeros((3, len(x), columns))
    each = {name: options.pop(name) for name in [*options] if "gate" in name or "bias" in name}
    for expert in range(len(up)):
        tokens, slots = np.nonzero(choices == expert)
        own = {name: values[expert] for name, values in each.items()}
        result, doubt = mlp(x[tokens], up[expert], down[expert], **own, **options)
        factors = wide(weights[tokens, slots])[:, None]
        np.add.at(value, tokens, factors * result)
        np.add.at(error, tokens, abs(factors) * doubt)
        np.add.at(size, tokens, abs(factors) * (abs(result) + doubt))
    return value, error + (choices.shape[1] + 1) * U * size


def assert_within(result, reference, dtype):
    value, bound = rounded(*reference, dtype)
    assert (result.dtype, result.shape) == (np.dtype(dtype), value.shape)
    assert np.all(abs(wide(result) - value) <= bound)
