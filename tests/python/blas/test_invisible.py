"""A program behaves as it does without the drop-in."""

import os
import subprocess
import sys

import preload
import pytest

PRELUDE = """
import os, sys, tempfile
import numpy as np

def check(side=40):
    assert (np.ones((side, 30)) @ np.ones((30, side)) == 30).all()

def open_files():
    files = [tempfile.TemporaryFile(buffering=0) for _ in range(20)]
    for file in files:
        file.write(b"mine")
    return files

def show(files):
    print([(file.fileno(), file.tell(), os.pread(file.fileno(), 99, 0)) for file in files])
    sys.stdout.flush()
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    blas = [f"{preload.REFERENCE}/libblas.so.3", f"-Wl,-rpath,{preload.REFERENCE}"]
    return preload.build("host.c", tmp_path_factory.mktemp("host") / "host", *blas, "-lm")


@pytest.fixture(params=["1", "0"], ids=["shared_memory", "zeromq"])
def run(request, daemon):
    environment = preload.environment(daemon.endpoint, GEMMD_SHARED_MEMORY=request.param)
    return lambda program: preload.run_as_without(
        [sys.executable, "-c", PRELUDE + program], environment
    )


@pytest.mark.parametrize(
    ("scene", "offloaded"),
    [
        ("keeps_errno", 3),
        ("keeps_flags", 2),
        ("keeps_rounding", 2),
        ("keeps_traps", 1),
        ("keeps_signals", 1),
        ("is_interrupted", 200),
        ("ends_its_last_thread", 1),
        ("cancels_a_thread", 2),
        ("multiplies_at_exit", 2),
        ("executes", 1),
    ],
)
def test_a_c_program(daemon, host, scene, offloaded):
    before = preload.problems(daemon)
    outcome = preload.run_as_without([host, scene], preload.environment(daemon.endpoint))
    assert outcome.warnings == []
    if scene in ("multiplies_at_exit", "executes"):  # The report comes too soon, or never.
        assert preload.problems(daemon) - before == offloaded
    else:
        assert outcome.reports[0][0] == offloaded


@pytest.mark.parametrize(
    "scene", ["keeps_errno", "keeps_flags", "keeps_stderr_unused", "reuses_stderr"]
)
def test_a_c_program_with_no_daemon(tmp_path, host, scene):
    preload.run_as_without([host, scene], preload.environment(f"ipc://{tmp_path}/absent"))


def test_a_warning_that_nobody_reads_is_not_fatal(tmp_path, host):
    reader, writer = os.pipe()
    os.close(reader)
    environment = preload.environment(f"ipc://{tmp_path}/absent")
    ended = subprocess.run([host, "keeps_errno"], env=environment, stderr=writer)
    os.close(writer)
    assert ended.returncode == 0


def test_it_holds_none_of_the_programs_descriptors(run):
    program = """
reader, writer = os.pipe()
check()
os.close(writer)
print(os.read(reader, 1), os.listdir("/proc/self/fd"))
"""
    assert run(program).reports == [(1, 1, 0)]


def test_descriptors_are_closed_and_reused(run):
    program = """
check()
os.closerange(3, 256)
files = open_files()
check()
check(1000)
show(files)
"""
    assert run(program).reports == [(3, 3, 0)]


def test_children_keep_the_programs_descriptors(run):
    program = """
check()
os.closerange(3, 256)
files = open_files()
for generation in range(3):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        break
    assert "memfd:" not in open("/proc/self/maps").read()
    if generation != 1:
        check()
check()
show(files)
"""
    assert [report[0] for report in run(program).reports] == [2, 1, 2, 2]


def test_numpy_hears_of_each_floating_point_error(run):
    program = """
np.seterr(all="raise")
for dtype in (np.float32, np.float64):
    big, small = np.finfo(dtype).max, np.finfo(dtype).tiny
    for a, b in ((big / 2, 1), (small, 0.3), (np.inf, 0), (np.nan, 1), (2, 3)):
        try:
            print((np.full((8, 8), a, dtype) @ np.full((8, 8), b, dtype))[7, 7])
        except FloatingPointError as error:
            print(error)
"""
    outcome = run(program)
    assert all(outcome.output.count(kind) == 2 for kind in ("overflow", "underflow", "invalid"))
    assert outcome.reports == [(4, 10, 0)]


def test_every_band_of_a_large_product_is_checked_and_copied(run):
    program = """
np.seterr(all="ignore")
a = np.arange(1201 * 500, dtype=np.float64).reshape(1201, 500) % 1009
b = np.arange(500 * 450, dtype=np.float64).reshape(500, 450) % 13
print((a @ b * np.arange(450)).sum(1).tolist())
for row in (0, 600, 1200):
    huge = a.copy()
    huge[row, -1] = np.finfo(np.float64).max
    huge @ b
"""
    assert run(program).reports == [(1, 4, 0)]


def test_a_program_may_use_libgemmd_itself(run):
    program = """
import gemmd
for _ in range(2):
    check()
    with gemmd.connect() as gpu:
        check()
        print(gpu.matmul(np.ones((500, 500)), np.ones((500, 500))).sum())
"""
    assert run(program).reports == [(4, 4, 0)]


def test_it_brings_no_other_library_into_the_program():
    dynamic = subprocess.check_output(["objdump", "-p", preload.DROP_IN], text=True)
    needed = {line.split()[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert "libc" in needed
    assert needed <= {"libc", "libm", "ld-linux-x86-64", "libasan", "libubsan", "libtsan"}
