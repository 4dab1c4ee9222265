"""The GEMM part of Netlib's testers, which exit with 0 whatever they find."""

import re
import sysconfig
from pathlib import Path

import preload
import pytest

# The reference BLAS, which the CBLAS testers need, is here too.
TESTERS = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "blas")


@pytest.mark.parametrize(
    ("tester", "input_name", "layouts"),
    [
        ("xblat3s", "sblat3.in", 1),
        ("xblat3d", "dblat3.in", 1),
        ("xscblat3", "sin3", 2),
        ("xdcblat3", "din3", 2),
    ],
)
def test_gemm_passes_in_the_daemon(daemon, tmp_path, tester, input_name, layouts):
    settings = (TESTERS / input_name).read_text()
    only_gemm = re.sub(r"^(?!\w+gemm)(\w+ +)T(?= PUT)", r"\1F", settings, flags=re.M | re.I)
    environment = preload.environment(daemon.endpoint, LD_LIBRARY_PATH=str(TESTERS))
    before = preload.problems(daemon)
    outcome = preload.run([TESTERS / tester], environment, input=only_gemm, cwd=tmp_path)
    report = outcome.output + "".join(path.read_text() for path in tmp_path.glob("*.out"))

    assert not re.search("FAIL|FATAL|SUSPECT|\\*\\*\\*", report), report
    assert re.search("GEMM +PASSED THE TESTS OF ERROR-EXITS", report, re.I), report
    assert len(re.findall("GEMM +PASSED THE .*COMPUTATIONAL TESTS", report, re.I)) == layouts

    # Every call with something to multiply: sizes that are not 0, nine pairs of transposes, two
    # alphas that are not 0, and three betas.
    sizes = set(re.search(r"^([\d ]+) VALUES OF N$", settings, re.M)[1].split())
    expected = layouts * len(sizes - {"0"}) ** 3 * 9 * 2 * 3
    ((offloaded, _, failed),) = outcome.reports
    assert (offloaded, failed, outcome.warnings) == (expected, 0, [])
    assert preload.problems(daemon) - before == expected
