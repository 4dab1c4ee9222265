"""fp8 on both sides, with a scale for each 1 x 128 of A and each 128 x 128 of B."""

import numpy as np
import pytest
from checks import wide
from quantized_reference import BF16, E4M3, E5M2, E8M0

import gemmd


def operands(m, n, k, *stack):
    """A and its scales, and B and its scales as a checkpoint has them."""
    random, depth = np.random.default_rng([m, n, k]), -(-k // 128)
    return (
        random.normal(0, 30, (m, k)).astype(E4M3),
        random.uniform(0.01, 1, (m, depth)).astype(np.float32),
        random.normal(0, 30, (*stack, n, k)).astype(E4M3),
        random.uniform(0.01, 1, (*stack, -(-n // 128), depth)).astype(np.float32),
    )


def assert_within(result, x, sx, w, sw, alpha=1, bias=0):
    """The bound of docs/numerics.md."""
    n, k = w.shape
    a = wide(x) * wide(sx).repeat(128, 1)[:, :k]
    b = wide(w) * wide(sw).repeat(128, 0).repeat(128, 1)[:n, :k]
    error = (k + 3) * 2.0**-23 + min(k + 1, 128) * 2.0**-13
    size = alpha * abs(a) @ abs(b).T
    assert (result.dtype, result.shape) == (np.float32, size.shape)
    bound = error * size + 2.0**-21 * (size + abs(bias))
    assert np.all(abs(result - (alpha * a @ b.T + bias)) <= bound)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (3, 128, 128), (5, 192, 300), (260, 300, 129), (2, 0, 5), (2, 3, 0)]
)
def test_any_shape_with_an_epilogue(gpu, shape):
    x, sx, w, sw = operands(*shape)
    bias = np.arange(shape[1], dtype=np.float32)
    y = gpu.matmul(x, gpu.put(w).T, scale_a=sx, scale_b=sw.T, scale_block=128, alpha=2, bias=bias)
    assert_within(y, x, sx, w, sw, 2, bias)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, E8M0])
def test_each_block_gets_its_own_scales_across_slices(gpu, dtype):
    """Whole numbers, so that the sums are exact."""
    random, (m, n, k) = np.random.default_rng(1), (3, 520, 8300)
    x, w = random.integers(-3, 4, (m, k)), random.integers(-3, 4, (n, k))
    sx, sw = 2 ** random.integers(0, 3, (m, 65)), 2 ** random.integers(0, 3, (5, 65))
    scales = {"scale_a": wide(sx).astype(dtype), "scale_b": wide(sw).astype(dtype).T}
    y = gpu.matmul(x.astype(E4M3), w.astype(E5M2).T, **scales, scale_block=128)
    a, b = x * sx.repeat(128, 1)[:, :k], w * sw.repeat(128, 0).repeat(128, 1)[:n, :k]
    assert np.array_equal(y, wide(a) @ wide(b).T)


@pytest.mark.parametrize("form", [lambda stack: stack, list])
@pytest.mark.parametrize("k", [200, 4200])
def test_ragged_groups_need_no_padding(gpu, form, k):
    x, sx, w, sw = operands(270, 260, k, 4)
    sizes = [3, 0, 259, 5]
    y = gpu.ragged_matmul(x, form(w.mT), sizes, scale_a=sx, scale_b=sw.mT, scale_block=128)
    for group, end in enumerate(np.cumsum(sizes)):
        rows = slice(end - sizes[group], end)
        assert_within(y[rows], x[rows], sx[rows], w[group], sw[group])
    assert not y[sum(sizes) :].any()


def test_a_batch_of_tokens(gpu):
    x, sx, w, sw = operands(6, 130, 200)
    y = gpu.matmul(
        x.reshape(2, 3, -1), w.T, scale_a=sx.reshape(2, 3, -1), scale_b=sw.T, scale_block=128
    )
    assert_within(y.reshape(6, -1), x, sx, w, sw)


def test_what_does_not_fit_is_refused(gpu):
    x, sx, w, sw = operands(4, 130, 300)
    good = {"a": x, "b": w.T, "scale_a": sx, "scale_b": sw.T, "scale_block": 128}
    for change, message in [
        ({"scale_b": sw}, "scale_b is 2x3, but in blocks of 128 it must be 3x2; did you mean"),
        ({"scale_a": sx[:, :2]}, "scale_a is 4x2, but in blocks of 128 it must be 4x3"),
        ({"scale_a": None}, "there is no scale_a"),
        ({"scale_a": wide(sx)}, "scale_a is f64, but must be f32"),
        ({"a": x.astype(BF16), "b": w.T.astype(BF16)}, "scale_block is for fp8 inputs"),
        ({"scale_block": 64}, "scale_block is 64, but must be 128"),
    ]:
        with pytest.raises(gemmd.Error, match=message):
            gpu.matmul(**good | change)
