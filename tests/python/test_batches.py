"""How a matmul with batch axes becomes problems."""

import numpy as np
import pytest
from checks import assert_equal, integers

from gemmd import _batches

CASES = {
    "one axis": (integers(7, 4, 5), integers(7, 5, 6), 1),
    "axes that merge": (integers(3, 1, 7, 4, 5), integers(3, 1, 7, 5, 6), 1),
    "one a": (integers(4, 5), integers(3, 7, 5, 6), 1),
    "a vector": (integers(3, 7, 4, 5)[:, :, :2], integers(5), 1),
    "heads": (integers(2, 4, 7, 5).swapaxes(1, 2), integers(2, 7, 5, 6), 2),
    "the longest axis first": (integers(7, 1, 4, 5), integers(1, 3, 5, 6), 3),
    "backwards": (integers(7, 4, 5)[::-1], integers(14, 6, 5)[::2].mT, 1),
    "more than a stack holds": (integers(8193, 1, 2), integers(8193, 2, 1), 2),
    "more than a part holds": (integers(3, 1200, 2), integers(3, 2, 1500), 2),
    "none": (integers(3, 0, 4, 5), integers(3, 0, 5, 6), 0),
}


def count_problems(gpu, a, b):
    before = gpu.stats()["problems"]
    assert_equal(gpu.matmul(a, b), a @ b)
    return gpu.stats()["problems"] - before


@pytest.mark.parametrize("case", CASES)
def test_a_batch_is_as_few_problems_as_its_strides_allow(gpu, case):
    a, b, expected = CASES[case]
    assert count_problems(gpu, a, b) == expected


def test_a_daemon_without_batches_gets_each_product(gpu, monkeypatch):
    monkeypatch.setattr(_batches.lib, "gemmd_private_takes_batches", lambda _: 0)
    assert count_problems(gpu, *CASES["heads"][:2]) == 14


def test_each_product_has_the_bits_that_it_has_alone(each_gpu):
    random = np.random.default_rng(1)
    a, b, c = random.standard_normal((3, 5, 300, 300), np.float32)
    bias = random.standard_normal((5, 1, 300), np.float32)
    alone = [each_gpu.matmul(a[i], b[i], c=c[i], bias=bias[i], activation="gelu") for i in range(5)]
    each_gpu.matmul(a, each_gpu.put(b), c=c, bias=bias, activation="gelu", out=c)
    assert_equal(c, alone)
