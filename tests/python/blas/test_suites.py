"""NumPy's and SciPy's own tests, with every product offloaded. GEMMD_TEST_WHOLE_SUITES=1 runs all
of their linear algebra, which takes minutes."""

import os
import re
import sys

import preload
import pytest

SUITES = {
    "numpy": ["numpy.linalg", "numpy._core.tests.test_multiarray", "numpy._core.tests.test_einsum"],
    "scipy": ["scipy.linalg", "scipy.sparse.linalg"],
}
SAMPLES = {
    "numpy": ["numpy.linalg.tests.test_linalg", "-k", "Pinv or MultiDot or Cholesky"],
    "scipy": ["scipy.linalg.tests.test_blas", "scipy.linalg.tests.test_procrustes"],
}


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("package", SUITES)
def test_its_own_tests_pass(daemon, tmp_path, package):
    tests = (SUITES if os.environ.get("GEMMD_TEST_WHOLE_SUITES") else SAMPLES)[package]
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-m", "not slow", "--pyargs"]
    before = preload.problems(daemon)
    outcome = preload.run([*command, *tests], preload.environment(daemon.endpoint), cwd=tmp_path)
    print(outcome.output.splitlines()[-1], outcome.routines)
    assert re.search(r"\b\d{2,} passed", outcome.output), outcome.output
    offloaded, _, failed = outcome.reports[-1]
    assert preload.problems(daemon) - before >= offloaded > 50
    assert failed == 0
