import math
from pathlib import Path

import numpy as np
import pytest
from programs import assert_same, integers, load_safetensors, save_safetensors

A, B = integers(5, 7), integers(7, 3)


def words_for(line, arrays):
    for name, array in {"a": A, "b": B, **arrays}.items():
        np.save(name, array)
    return ["matmul", *line.split(), "-o", "d.npy"]


@pytest.fixture
def matmul(daemon):
    def run(line="a.npy b.npy", **arrays):
        daemon.run(*words_for(line, arrays))
        return np.load("d.npy")

    return run


@pytest.mark.parametrize(
    ("dtype", "out"), [("f2", "f2"), ("f4", "f4"), ("f8", "f8"), (">f4", "f4"), ("i1", "i4")]
)
def test_each_type_has_its_default_output(matmul, dtype, out):
    assert_same(matmul(a=A.astype(dtype), b=B.astype(dtype)), (A @ B).astype(out))


@pytest.mark.parametrize("flags", ["--dtype bf16", "--dtype e4m3", "--dtype e5m2", "--tf32"])
def test_types_that_numpy_lacks_come_back_as_f32(matmul, flags):
    assert_same(matmul(f"a.npy b.npy {flags}"), A @ B)


def test_dtype_rounds_the_inputs(matmul):
    got = matmul("a.npy b.npy --dtype bf16 --out-dtype f32", a=[[257.0, 259.0]], b=np.eye(2))
    assert got.tolist() == [[256, 260]]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((0, 7), (7, 3)),
        ((5, 0), (0, 3)),
        ((2, 5, 7), (7, 3)),
        ((5, 7), (2, 7, 3)),
        ((2, 5, 7), (2, 7, 3)),
        ((2, 5, 7), (7,)),
        ((0, 5, 7), (7, 3)),
    ],
)
def test_shapes_follow_numpy(matmul, a, b):
    a, b = integers(*a), integers(*b, seed=1)
    c = integers(*(a @ b).shape, seed=2)
    assert_same(matmul("a.npy b.npy --add c.npy", a=a, b=b, c=c), a @ b + c)


def test_transposes(matmul):
    assert_same(matmul("a.npy b.npy --transpose-a --transpose-b", a=A.T, b=B.T.copy()), A @ B)


def test_the_whole_epilogue(matmul):
    c, bias, rows = integers(5, 3), integers(3, dtype="f8"), integers(5)
    flags = "--alpha -2 -c c.npy --beta 0.5 --bias v.npy --scale-a r.npy --scale-b 1,2,4"
    got = matmul(f"a.npy b.npy {flags} --activation relu", c=c, v=bias, r=rows)
    expected = np.maximum(-2 * (A @ B) * rows[:, None] * [1, 2, 4] + 0.5 * c + bias, 0)
    assert_same(got, expected.astype("f4"))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("gelu", lambda x: x / 2 * (1 + math.erf(x / 2**0.5))),
        ("gelu_tanh", lambda x: x / 2 * (1 + math.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + math.exp(-x))),
    ],
)
def test_activations(matmul, name, function):
    got = matmul(f"a.npy b.npy --dtype f64 --activation {name}")
    assert np.abs(got - np.vectorize(function)((A @ B).astype("f8"))).max() < 1e-8


def test_int8_with_a_scale_gives_f32(matmul):
    assert_same(matmul("a.npy b.npy --dtype int8 --scale-a 0.5"), A @ B / 2)


@pytest.mark.parametrize("sizes", ["3,0,1", "s.npy", "@sizes"])
def test_ragged_m_with_a_bias_for_each_group(daemon, matmul, sizes):
    weights, bias = integers(3, 4, 7), integers(3, 4)
    np.save("s", np.array([3, 0, 1], "i4"))
    daemon.run("put", "sizes", "s.npy")
    got = matmul(f"a.npy b.npy --transpose-b --sizes {sizes} --bias v.npy", b=weights, v=bias)
    blocks = [A[:3] @ weights[0].T + bias[0], A[3:4] @ weights[2].T + bias[2], np.zeros((1, 4))]
    assert_same(got, np.vstack(blocks).astype("f4"))


def test_ragged_k(matmul):
    expected = np.stack([A[:, :2] @ B[:2], np.zeros((5, 3), "f4"), A[:, 2:] @ B[2:]])
    assert_same(matmul("a.npy b.npy --ragged k --sizes 2,0,5"), expected)


def test_tensors_of_a_file_and_of_the_daemon(daemon, matmul):
    bias = integers(3)
    save_safetensors("m:1.safetensors", {"fc:w": B.T, "fc.bias": bias, "x": A})
    daemon.run("put", "model", "m:1.safetensors")
    got = matmul("m:1.safetensors:x @model:fc:w --transpose-b --bias @model:fc.bias")
    assert_same(got, A @ B + bias)
    assert "pick one" in daemon.fail(*words_for("a.npy m:1.safetensors", {}))
    assert "--dtype f32" in daemon.fail(*words_for("a.npy @model:x", {"a": A.astype("f8")}))


def test_text_in_and_out(daemon):
    a = np.random.default_rng(0).normal(size=(4, 2))
    np.savetxt("a.txt", a, header="x y")
    Path("b.csv").write_bytes(b"\xef\xbb\xbf;p;q\r\n1;0,5;0\r\n2;0;2\r\n")
    assert "--skip-columns b.csv=1" in daemon.fail("matmul", "a.txt", "b.csv", "-o", "-")
    for name in ("d.csv", "d.safetensors"):
        daemon.run("matmul", "a.txt", "b.csv", "--skip-columns", "b.csv=1", "-o", name)
    assert_same(np.loadtxt("d.csv", delimiter=","), a * [0.5, 2])
    assert_same(load_safetensors("d.safetensors"), {"d": a * [0.5, 2]})
    assert daemon.run("matmul", "-", "1,10", "-o", "-", input="1 2\n3 4\n") == "21\n43\n"


@pytest.mark.parametrize(
    ("flags", "arrays", "message"),
    [
        (
            "",
            {"b": B.astype("f8")},
            "A is f32 but B is f64; give them one type, such as with --dtype f64",
        ),
        (
            "",
            {"a": A.astype("i8")},
            "a.npy is int64, which no product takes; convert it with --dtype",
        ),
        ("", {"a": A.astype("c8")}, "a.npy is c64, which no product takes\n"),
        ("", {"b": B.T}, "A is 5x7 but B is 3x7; would --transpose-b help?"),
        ("", {"a": integers(1, 1, 5, 7)}, "at most 3 dimensions"),
        ("", {"a": integers(2, 5, 7), "b": integers(3, 7, 3)}, "A has 2 matrices but B has 3"),
        ("--dtype f16", {"a": A + 1e6}, "which f16 cannot hold"),
        ("--dtype e4m3", {"a": A + 1000}, "which e4m3 cannot hold"),
        ("--dtype int8", {"a": A + 0.5}, "which int8 cannot hold"),
        ("-c c.npy", {"c": integers(3, 5)}, "C is 3x5 but D is 5x3"),
        ("-c c.npy", {"c": integers(5, 3, dtype="f8")}, "--out-dtype"),
        ("--bias 1,2", {}, "bias"),
        ("--bias gone.npy", {}, "gone.npy: no such file"),
        ("--bias @gone", {}, "not_found"),
        ("--sizes 1,2", {}, "a stack"),
        ("--sizes 4,4", {"b": integers(2, 7, 3)}, "group 1"),
        ("--sizes 1.5,2", {"b": integers(2, 7, 3)}, "1.5"),
        ("--out-dtype int8", {}, "int8"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_output(daemon, flags, arrays, message):
    Path("d.npy").write_text("precious")
    assert message in daemon.fail(*words_for(f"a.npy b.npy {flags}", arrays))
