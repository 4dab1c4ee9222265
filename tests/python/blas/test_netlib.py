"""Netlib's testers of the routines that are served. They exit with 0 whatever they find."""

import re

import preload
import pytest

# The reference BLAS, which the CBLAS testers need, is here too.
TESTERS = preload.REFERENCE


def calls_with_a_product(routine, settings):
    """In one layout: for sizes that are not 0, two alphas that are not 0, and three betas."""
    sizes = len(set(re.search(r"^([\d ]+) VALUES OF N$", settings, re.M)[1].split()) - {"0"})
    transposes, triangles = 3, 2
    shapes = sizes**2 * transposes * triangles if "syrk" in routine else sizes**3 * transposes**2
    return shapes * 2 * 3


@pytest.mark.parametrize("routine", ["sgemm", "dgemm", "cgemm", "zgemm", "ssyrk", "dsyrk"])
@pytest.mark.parametrize(
    ("tester", "input_name", "layouts"),
    [("xblat3{}", "{}blat3.in", 1), ("x{}cblat3", "{}in3", 2)],
    ids=["fortran", "cblas"],
)
def test_it_passes_in_the_daemon(daemon, tmp_path, routine, tester, input_name, layouts):
    settings = (TESTERS / input_name.format(routine[0])).read_text()
    others = rf"^(?!\w*{routine})(\w+ +)T(?= PUT)"
    only_this = re.sub(others, r"\1F", settings, flags=re.M | re.I)
    environment = preload.environment(daemon.endpoint, LD_LIBRARY_PATH=str(TESTERS))
    before = preload.problems(daemon)
    command = [TESTERS / tester.format(routine[0])]
    outcome = preload.run(command, environment, input=only_this, cwd=tmp_path)
    report = outcome.output + "".join(path.read_text() for path in tmp_path.glob("*.out"))

    assert not re.search("FAIL|FATAL|SUSPECT|\\*\\*\\*", report), report
    assert re.search(f"{routine} +PASSED THE TESTS OF ERROR-EXITS", report, re.I), report
    assert len(re.findall(f"{routine} +PASSED THE .*COMPUTATIONAL TESTS", report, re.I)) == layouts

    expected = layouts * calls_with_a_product(routine, settings)
    ((name, (offloaded, _, failed)),) = outcome.routines.items()
    assert (name, offloaded, failed, outcome.warnings) == (routine, expected, 0, [])
    real_products = 4 if routine[0] in "cz" else 1
    assert preload.problems(daemon) - before == real_products * expected
