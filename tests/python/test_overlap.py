"""An output overlaps nothing else of its call, however that is cut into problems."""

import numpy as np
import pytest
from checks import assert_equal, integers
from numpy.lib.stride_tricks import as_strided

import gemmd

B = np.ones((2, 2), np.float32)


def stack(count):
    return np.ones((count, 2, 2), np.float32)


def swapped(array):
    """The same memory, as a type that is written through a copy."""
    return array.view(array.dtype.newbyteorder())


OVERLAPS = {
    "a": lambda gpu, x: gpu.matmul(x[:-1], stack(x.shape[0] - 1), out=x[1:]),
    "folded a": lambda gpu, x: gpu.matmul(x[:-1], B, out=x[1:]),
    "reversed a": lambda gpu, x: gpu.matmul(x[::-1], stack(x.shape[0]), out=x),
    "b": lambda gpu, x: gpu.matmul(stack(x.shape[0] - 1), x[:-1], out=x[1:]),
    "c": lambda gpu, x: gpu.matmul(B, stack(x.shape[0] - 1), c=x[:-1], out=x[1:]),
    "reversed c": lambda gpu, x: gpu.matmul(B, stack(x.shape[0]), c=x[::-1], out=x),
    "bias": lambda gpu, x: gpu.matmul(B, stack(x.shape[0] - 1), bias=x[:-1, :1], out=x[1:]),
    "scale": lambda gpu, x: gpu.matmul(B, stack(x.shape[0] - 1), scale_b=x[:-1, :1], out=x[1:]),
    "future": lambda gpu, x: gpu.matmul_async(B, x[:-1], out=x[1:]).result(60),
    "grouped batch": lambda gpu, x: gpu.grouped_matmul([B], [x[:-1]], out=[x[1:]]),
}
HOST_OVERLAPS = {
    "itself": lambda gpu, x: gpu.matmul(B, stack(3), out=as_strided(x, (3, 2, 2), (8, 8, 4))),
    "grouped a": lambda gpu, x: gpu.grouped_matmul(x[:-1], [B] * (x.shape[0] - 1), out=list(x[1:])),
    "first and last": lambda gpu, x: gpu.grouped_matmul(
        stack(x.shape[0] + 1), stack(x.shape[0] + 1), out=[*x, x[0]]
    ),
    "copied outs": lambda gpu, x: gpu.grouped_matmul([B, B], [B, B], out=[swapped(x[0])] * 2),
    "new result": lambda gpu, x: gpu.grouped_matmul([B, x[0]], [B, B], out=[x[0], None]),
}


@pytest.mark.parametrize("count", [4, 2500])
@pytest.mark.parametrize("name", OVERLAPS | HOST_OVERLAPS)
def test_an_overlap_is_refused_before_anything_is_written(gpu, name, count):
    x = stack(count)
    with pytest.raises(gemmd.InvalidError, match="overlap"):
        (OVERLAPS | HOST_OVERLAPS)[name](gpu, x)
    assert_equal(x, stack(count))


@pytest.mark.parametrize("name", OVERLAPS)
def test_an_overlap_in_a_resident_tensor_is_refused(gpu, name):
    with pytest.raises(gemmd.InvalidError, match="overlap"):
        OVERLAPS[name](gpu, gpu.put(stack(4)))


def test_interleaved_windows_do_not_overlap(gpu):
    whole, b = integers(6, 3, 8), integers(3, 4, 4)
    expected = whole.copy()
    expected[1::2, :, 4:] += whole[::2, :, :4] @ b
    out = whole[1::2, :, 4:]
    gpu.matmul(whole[::2, :, :4], b, c=out, out=out)
    assert_equal(whole, expected)
    columns = [whole[0, :, i : i + 1] for i in range(8)]
    gpu.grouped_matmul(columns[::2], [B[:1, :1]] * 4, out=columns[1::2])
    assert_equal(whole[0, :, 1::2], expected[0, :, ::2])


def test_what_is_not_read_may_overlap(gpu):
    x = stack(4)
    gpu.matmul(B, stack(3), c=x[:-1], beta=0, out=x[1:])
    assert_equal(x[1:], 2 * stack(3))
