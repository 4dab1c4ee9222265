"""syrk and the complex products, and calls that are longer than the pieces that they travel in."""

import subprocess
import sys

import preload
import pytest

# Small whole numbers make every product exact, so the local BLAS gives the same bits.
PRELUDE = """
import hashlib
import numpy as np

random = np.random.default_rng(1)

def matrix(rows, cols, dtype="f8"):
    real, imaginary = random.integers(-3, 4, (2, rows, cols))
    return (real + 1j * imaginary if dtype[0] == "c" else real).astype(dtype)

def show(result):
    print(hashlib.sha256((result + 0).tobytes()).hexdigest())  # Adding makes -0 into 0.
"""


def run(program, daemon, python=sys.executable, **settings):
    environment = preload.environment(daemon.endpoint, **settings)
    outcome = preload.run_as_without([python, "-c", PRELUDE + program], environment)
    assert outcome.warnings == []
    return outcome


@pytest.mark.parametrize("python", ["/usr/bin/python3", sys.executable], ids=["system", "pypi"])
def test_numpy_reaches_each_routine(daemon, python):
    program = """
for dtype in ("f4", "f8"):
    x = matrix(50, 40, dtype)[:, 3:30]
    show(x.T @ x), show(x @ x.T)
for dtype in ("c8", "c16"):
    show(matrix(50, 40, dtype)[:, 3:30] @ matrix(20, 27, dtype).T)
"""
    assert run(program, daemon, python).routines == {
        "ssyrk": (2, 2, 0),
        "dsyrk": (2, 2, 0),
        "cgemm": (1, 1, 0),
        "zgemm": (1, 1, 0),
    }


def test_every_name_is_served_for_every_routine():
    patterns = ["{}_", "cblas_{}", "cblas_{}64_", "scipy_{}_", "scipy_{}_64_", "scipy_cblas_{}64_"]
    routines = ["sgemm", "dgemm", "cgemm", "zgemm", "ssyrk", "dsyrk"]
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", preload.DROP_IN], text=True)
    assert {pattern.format(name) for pattern in patterns for name in routines} <= {*listing.split()}


@pytest.mark.parametrize("shared_memory", ["1", "0"])
def test_long_calls(daemon, shared_memory):
    program = """
from scipy.linalg import blas

show(matrix(2, 1_200_001) @ matrix(1_200_001, 2))
show(matrix(1100, 3) @ matrix(3, 2100))
c = np.asfortranarray(matrix(1100, 700, "c16"))
show(blas.zgemm(2 - 1j, matrix(3, 1100, "c16"), matrix(3, 700, "c16"), 3j, c, trans_a=2))
for lower, beta in ((0, 0), (1, -2)):
    c = np.asfortranarray(matrix(1500, 1500))
    c[np.triu_indices(1500, 1) if lower else np.tril_indices(1500, -1)] = np.inf
    show(blas.dsyrk(2, matrix(1500, 3), beta, c, lower=lower, overwrite_c=1))
"""
    assert run(program, daemon, GEMMD_SHARED_MEMORY=shared_memory).reports == [(5, 5, 0)]


def test_a_syrk_sends_its_operand_once(own_daemon):
    program = "x = matrix(50_000, 10); show(x.T @ x)"
    assert run(program, own_daemon, GEMMD_SHARED_MEMORY="0").routines == {"dsyrk": (1, 1, 0)}
    (tenant,) = (each for each in preload.stats(own_daemon)["tenants"] if each["moved_bytes"])
    # The daemon counts filling the new tensor with zeros too.
    assert tenant["moved_bytes"] == pytest.approx(2 * 50_000 * 10 * 8, rel=0.01)


def test_scikit_learn(daemon):
    program = """
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

x, y = random.normal(size=(600, 30)) * np.arange(1, 31), random.normal(size=600)
axes, slopes = PCA(5).fit(x).components_, Ridge().fit(x, y).coef_
for result in (np.cov(x.T), axes, slopes, cosine_similarity(x)):
    print(f"{np.abs(result).sum():.9g}")
"""
    outcome = run(program, daemon)
    assert outcome.routines["dsyrk"] == (4, 4, 0)
