import math

import ml_dtypes
import numpy as np
import pytest
from checks import assert_equal, integers, wide

import gemmd

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


@pytest.mark.parametrize(
    ("a_type", "b_type", "d_type"),
    [
        (np.float16, np.float16, np.float16),
        (BF16, BF16, BF16),
        (np.float32, np.float32, np.float32),
        (np.float64, np.float64, np.float64),
        (E4M3, E5M2, np.float32),
        (np.int8, np.int8, np.int32),
    ],
)
def test_each_type_has_its_default_result(gpu, a_type, b_type, d_type):
    a, b = integers(5, 19, dtype=a_type), integers(19, 7, dtype=b_type)
    assert_equal(gpu.matmul(a, b), wide(a) @ wide(b), d_type)


@pytest.mark.parametrize("name", [BF16, "bf16", "bfloat16", np.dtype(BF16)])
def test_out_dtype_has_several_spellings(gpu, name):
    a = integers(4, 4, dtype=E4M3)
    assert_equal(gpu.matmul(a, a, out_dtype=name), wide(a) @ wide(a), BF16)


def unaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


def in_records(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("tag", "u1")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1],
    "gaps": lambda array: np.repeat(np.repeat(array, 2, 0), 3, 1)[::2, ::3],
    "big_endian": lambda array: array.astype(">f4"),
    "unaligned": unaligned,
    "records": in_records,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_is_read_and_written(gpu, layout):
    a, b = layout(integers(6, 9)), layout(integers(9, 4))
    out = layout(np.full((6, 4), np.nan, np.float32))
    assert gpu.matmul(a, b, out=out) is out
    assert np.array_equal(out, wide(a) @ wide(b))


def test_broadcast_and_read_only_inputs(gpu):
    a, b = np.broadcast_to(integers(9), (6, 9)), integers(9, 4)
    assert_equal(gpu.matmul(a, b), a @ b)


def test_nothing_outside_out_is_written(gpu):
    a, b, whole = integers(2, 16), integers(16, 16), np.full((4, 20), 7, np.float32)
    expected = whole.copy()
    expected[1:3, 2:18] = a @ b
    gpu.matmul(a, b, out=whole[1:3, 2:18])
    assert_equal(whole, expected)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((2, 4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 4, 5), (5, 3)),
        ((4, 5), (2, 5, 3)),
        ((2, 1, 4, 5), (3, 5, 2)),
        ((1, 4, 5), (1, 5, 2)),
        ((0, 4, 5), (5, 3)),
        ((0, 4, 5), (0, 5, 3)),
        ((2, 4, 0), (0, 3)),
        ((0, 5), (5, 3)),
        ((0,), (0,)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_shapes_follow_numpy(gpu, a_shape, b_shape, order):
    a, b = np.asarray(integers(*a_shape), order=order), integers(*b_shape)
    assert_equal(gpu.matmul(a, b), a @ b)
    c = integers(*np.shape(a @ b))
    assert_equal(gpu.matmul(a, gpu.put(b), c=c, beta=2), a @ b + 2 * c)


def test_a_batch_on_one_weight_is_one_problem(gpu):
    before = gpu.stats()["problems"]
    gpu.matmul(integers(3, 2, 4, 5), integers(5, 6), bias=integers(6))
    assert gpu.stats()["problems"] == before + 1


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_whole_epilogue(gpu, activation):
    a, b, c, bias = integers(6, 9), integers(9, 4), integers(6, 4), integers(4)
    result = gpu.matmul(a, b, alpha=0.125, beta=0.5, c=c, bias=bias, activation=activation)
    expected = ACTIVATIONS[activation](0.125 * wide(a @ b) + 0.5 * c + bias)
    np.testing.assert_allclose(result, expected, atol=2e-5)


def test_a_bias_of_plain_numbers_suits_an_int32_result(gpu):
    a, b = integers(3, 5, dtype=np.int8), integers(5, 2, dtype=np.int8)
    assert_equal(gpu.matmul(a, b, bias=[1, -2]), wide(a) @ wide(b) + [1, -2], np.int32)
    with pytest.raises(gemmd.InvalidError, match="int32"):
        gpu.matmul(a, b, bias=[0.5, 1])


def test_c_alone_is_added_and_may_be_out(gpu):
    a, b, c = integers(6, 9), integers(9, 4), integers(6, 4)
    expected = a @ b + c
    assert_equal(gpu.matmul(a, b, c=c, out=c), expected)


def test_scales_may_be_numbers_vectors_or_batched(gpu):
    a, b = integers(2, 6, 9, dtype=np.int8), integers(9, 4, dtype=np.int8)
    product, rows, columns = wide(a) @ wide(b), integers(2, 6, 1), integers(4)
    assert_equal(gpu.matmul(a, b, scale_a=0.5), product / 2)
    assert_equal(gpu.matmul(a, b, scale_a=rows[0, :, 0]), product * rows[0])
    assert_equal(gpu.matmul(a, b, scale_a=rows, scale_b=columns), product * rows * columns)


def test_a_bias_with_batch_axes_broadcasts(gpu):
    a, b, bias = integers(2, 6, 9), integers(9, 4), integers(2, 1, 4)
    assert_equal(gpu.matmul(a, b, bias=bias), a @ b + bias)


def test_grouped_products_take_lists_or_shared_keywords(gpu):
    a, b = [integers(3, 5), integers(2, 1, 7)], [integers(5, 2), integers(7, 9)]
    bias, out = integers(2), np.empty((2, 1, 9), np.float32)
    results = gpu.grouped_matmul(a, b, alpha=2, bias=[bias, None], out=[None, out])
    assert_equal(results[0], 2 * a[0] @ b[0] + bias)
    assert results[1] is out
    assert_equal(out, 2 * a[1] @ b[1])
    assert gpu.grouped_matmul([], []) == []


def test_more_problems_than_a_session_may_have_open(gpu):
    a, b = integers(2000, 2, 3), integers(2000, 3, 2)
    assert_equal(gpu.matmul(a, b), a @ b)
    with pytest.raises(gemmd.Error, match=r"^problem 1500: .*f64"):
        gpu.grouped_matmul(a, [*b[:1500], wide(b[0]), *b[1501:]])


@pytest.mark.parametrize("form", ["stack", "list", "resident"])
def test_ragged_m(gpu, form):
    tokens, experts, bias, sizes = integers(9, 5), integers(3, 5, 4), integers(3, 4), [5, 0, 3]
    expected = np.zeros((9, 4))
    expected[:5] = tokens[:5] @ experts[0] + bias[0]
    expected[5:8] = tokens[5:8] @ experts[2] + bias[2]
    if form == "resident":
        experts, sizes = gpu.put(experts), gpu.put(np.array(sizes, np.int32))
    weights = list(experts) if form == "list" else experts
    assert_equal(gpu.ragged_matmul(tokens, weights, sizes, bias=bias), expected)


def test_ragged_k(gpu):
    tokens, dy, out = integers(8, 5), integers(8, 4), np.full((3, 5, 4), np.nan, np.float32)
    gpu.ragged_matmul(tokens.T, dy, np.array([5, 0, 3]), ragged="k", out=out)
    assert_equal(out, [tokens[:5].T @ dy[:5], np.zeros((5, 4)), tokens[5:].T @ dy[5:]])


def test_ragged_products_with_no_groups(gpu):
    assert_equal(gpu.ragged_matmul(integers(2, 5), integers(0, 5, 4), []), np.zeros((2, 4)))
    assert gpu.ragged_matmul(integers(2, 0), integers(0, 4), [], ragged="k").shape == (0, 2, 4)


X = integers(4, 4)
STACK = integers(2, 4, 4)
MISTAKES = {
    "transpose": lambda gpu: gpu.matmul(X, integers(5, 4)),
    "needs an axis": lambda gpu: gpu.matmul(X, 2.0),
    "do not broadcast": lambda gpu: gpu.matmul(STACK, integers(3, 4, 4)),
    "f64": lambda gpu: gpu.matmul(X, wide(X)),
    "complex128": lambda gpu: gpu.matmul(X, X.astype(np.complex128)),
    "c64": lambda gpu: gpu.matmul(X.astype(np.complex64), X.astype(np.complex64)),
    "masked": lambda gpu: gpu.matmul(X, np.ma.masked_less(X, 9)),
    "out has shape": lambda gpu: gpu.matmul(X, X, out=STACK),
    "read-only": lambda gpu: gpu.matmul(X, X, out=np.broadcast_to(X, (4, 4))),
    "out_dtype": lambda gpu: gpu.matmul(X, X, out=X.copy(), out_dtype="f16"),
    "overlap": lambda gpu: gpu.matmul(X, X, out=X),
    "c has shape": lambda gpu: gpu.matmul(X, X, c=integers(3)),
    "bias has shape": lambda gpu: gpu.matmul(X, X, bias=integers(4, 1)),
    "tanh": lambda gpu: gpu.matmul(X, X, activation="tanh"),
    "deadline": lambda gpu: gpu.matmul(X, X, deadline=-1),
    "2 items but b has 1": lambda gpu: gpu.grouped_matmul([X, X], [X]),
    "problem 1": lambda gpu: gpu.grouped_matmul([X, X], [X, X[:3]]),
    "group 1": lambda gpu: gpu.ragged_matmul(X, STACK, [1, -1]),
    "float64": lambda gpu: gpu.ragged_matmul(X, STACK, [1.5, 1]),
    "groups, k, n": lambda gpu: gpu.ragged_matmul(X, X, [4]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_the_next_call_works(gpu, message):
    with pytest.raises(gemmd.Error, match=message) as raised:
        MISTAKES[message](gpu)
    assert raised.value.code in ("invalid", "unsupported")
    assert_equal(gpu.matmul(X, X), X @ X)


def test_an_unknown_keyword_is_refused(gpu):
    with pytest.raises(TypeError, match="biass"):
        gpu.matmul(X, X, biass=X[0])
