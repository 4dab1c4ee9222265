"""Release 0.1's own tests, with some of its parts replaced by today's."""

import re
import subprocess
import sys

import pytest
from releases import NEW, OLD

# Whose daemon, whose library, and whose gemmctl and Python package.
MIXES = {
    "old programs, new daemon": (NEW, OLD, OLD),
    "old programs, new library and daemon": (NEW, NEW, OLD),
    "new programs, old daemon": (OLD, NEW, NEW),
}
SUITES = {
    "python": [
        "tests/python",
        "--ignore=tests/python/blas",
        "--ignore=tests/python/test_install.py",
    ],
    "gemmctl": ["tests/integration/gemmctl"],
}

# The tests that fail on purpose, by the part that has changed.
CHANGED_DAEMON = {
    "python": set(),
    "gemmctl": {"test_a_damaged_file_is_set_aside_and_the_rest_load"},  # Found at the first read.
}
CHANGED_PROGRAMS = {
    "python": {
        "test_a_mistake_is_named_and_the_next_call_works[complex64]",  # The daemon refuses it.
        "test_get_and_put_take_out",  # `out` may have gaps.
    },
    "gemmctl": {
        "test_help_has_examples_and_the_manual_has_its_flags[matmul]",  # It has more flags.
        "test_other_things_that_numpy_saves_are_refused[<lambda>-.npz]",  # It reads .npz.
    },
}
# These expect the daemon to have the library's version number.
MIXED_VERSIONS = {
    "python": {f"test_ping_and_a_large_product_on_each_transport[{on}]" for on in (True, False)},
    "gemmctl": set(),
}


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("mix", MIXES)
def test_they_pass(tmp_path, mix, suite):
    daemon, library, programs = MIXES[mix]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gemmd").symlink_to(daemon.build / "bin/gemmd")
    (tmp_path / "bin/gemmctl").symlink_to(programs.build / "bin/gemmctl")
    env = library.environment(
        PYTHONPATH=f"{programs.source}/client/python/src:{OLD.source}/tests/support",
        GEMMD_TEST_BUILD=str(tmp_path),
        GEMMD_TEST_BIN=str(tmp_path / "bin"),
    )
    command = [sys.executable, "-m", "pytest", "--tb=short", "-rfE", *SUITES[suite]]
    ended = subprocess.run(command, env=env, cwd=OLD.source, capture_output=True, text=True)
    print(f"{mix}, {suite}:", ended.stdout.splitlines()[-1].strip("= "))
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S+?::(\S+)", ended.stdout, re.M))
    changed = (CHANGED_DAEMON if daemon is NEW else CHANGED_PROGRAMS)[suite]
    mixed = set() if daemon is library else MIXED_VERSIONS[suite]
    assert failed == changed | mixed, ended.stdout
    assert ended.returncode == (1 if failed else 0), ended.stdout + ended.stderr
