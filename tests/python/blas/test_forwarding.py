"""A call that stays local goes to the BLAS that its caller would have reached."""

import sys

import preload
import pytest

PRELUDE = """
import os
from _ctypes import dlclose
from ctypes import CDLL, byref, c_double, c_int, c_void_p

libc = CDLL(None)
libc.dlopen.restype = c_void_p

def load(name, mode=0):  # ctypes alone would always bind at once.
    path = f"{FOLDER}/{name}.so"
    return CDLL(path, handle=libc.dlopen(path.encode(), mode | BINDING))

def show(dgemm):
    one, c = byref(c_int(1)), c_double()
    alpha, a, b, beta = (byref(c_double(value)) for value in (1, 20, 30, 0))
    dgemm(b"N", b"N", one, one, one, alpha, a, one, b, one, beta, byref(c), one)
    print(int(c.value))
"""

MARKS = range(1, 11)
WAYS = {
    "call": ["-O0"],
    "tail_call": [],
    "no_plt": ["-fno-plt", "-Wl,-z,now,-z,relro"],
    "pointer": ["-DBY_POINTER"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """blasN.so, which gives N, and libraries that use the BLAS with their number."""
    folder = tmp_path_factory.mktemp("libraries")

    def library(source, name, *flags, needs=()):
        linking = ["-Wl,--no-as-needed", *(folder / f"{other}.so" for other in needs)]
        preload.build(source, folder / f"{name}.so", "-shared", "-fPIC", *flags, *linking)

    for mark in MARKS:
        library("marked_blas.c", f"blas{mark}", f"-DMARK={mark}")
        for way in WAYS if mark <= 2 else ["tail_call"]:
            library("plugin.c", f"{way}{mark}", *WAYS[way], needs=[f"blas{mark}"])
    library("plugin.c", "early2", "-DIN_CONSTRUCTOR", needs=["blas2"])
    library("plugin.c", "bare")
    library("plugin.c", "linked", "-Wl,--no-as-needed", preload.DROP_IN)
    library("dgemm.h", "parent2", "-xc", "/dev/null", "-xnone", needs=["bare", "blas2"])
    return folder


@pytest.fixture(params=["NOW", "LAZY"])
def run(request, folder, daemon):
    def run(program, mode="never"):
        settings = f"import os\nFOLDER, BINDING = '{folder}', os.RTLD_{request.param}\n"
        command = [sys.executable, "-c", settings + PRELUDE + program]
        environment = preload.environment(daemon.endpoint, mode)
        if mode == "never":
            outcome = preload.run_as_without(command, environment)
        else:
            outcome = preload.run(command, environment, timeout=120)
        return [int(mark) for mark in outcome.output.split()]

    return run


@pytest.mark.parametrize("way", WAYS)
def test_two_libraries_each_keep_their_own(run, way):
    program = f"""
first, second = load("{way}1"), load("{way}2")
for library in (second, first, second, first):
    show(library.pass_on)
"""
    assert run(program) == [2, 1, 2, 1]


def test_a_global_blas_comes_first(run):
    assert run('load("blas1", os.RTLD_GLOBAL); show(load("tail_call2").pass_on)') == [1]


def test_a_later_global_blas_reaches_only_what_is_not_bound_yet(run):
    program = """
used, unused = load("tail_call1"), load("tail_call2")
show(used.pass_on)
load("blas3", os.RTLD_GLOBAL)
show(unused.pass_on)
show(used.pass_on)
"""
    assert run(program) in ([1, 2, 1], [1, 3, 1])


def test_a_library_with_no_blas_uses_that_of_the_one_that_loaded_it(run):
    assert run('load("blas1"); show(load("parent2").pass_on)') == [2]


def test_a_constructor_multiplies(run):
    program = 'load("blas1"); print(int(c_double.in_dll(load("early2"), "early").value))'
    assert (run(program), run(program, "always")) == ([2], [6])


def test_a_closed_library_is_unloaded_and_forgotten(run):
    program = f"""
for mark in {MARKS}:
    library = load(f"tail_call{{mark}}")
    show(library.pass_on)
    dlclose(library._handle)
    assert FOLDER not in open("/proc/self/maps").read()
"""
    assert run(program) == [*MARKS]
    assert run(program, "always") == [600] * len(MARKS)


def test_a_global_blas_outlasts_its_handle_while_it_is_used(run):
    program = """
blas, user = load("blas1", os.RTLD_GLOBAL), load("bare")
show(user.pass_on)
dlclose(blas._handle)
show(user.pass_on)
"""
    assert run(program) == [1, 1]


def test_ten_at_once(run):
    program = f"""
for library in [load(f"tail_call{{mark}}") for mark in {MARKS}]:
    show(library.pass_on)
"""
    assert run(program) == [*MARKS]


def test_a_function_from_dlsym(run):
    program = """
other = load("tail_call2")
show(other.pass_on)
load("blas1", os.RTLD_GLOBAL)
for _ in range(3):
    show(libc.dgemm_)
    show(other.pass_on)
"""
    assert run(program) == [2] + [1, 2] * 3


@pytest.mark.parametrize(("mode", "offloaded"), [("never", 0), ("always", 1)])
def test_a_library_linked_with_no_other_blas_gets_the_systems(folder, daemon, mode, offloaded):
    environment = preload.without_drop_in(preload.environment(daemon.endpoint, mode))
    program = PRELUDE + f"show(CDLL('{folder}/linked.so').pass_on)"
    outcome = preload.run([sys.executable, "-c", program], environment)
    assert (outcome.output, outcome.reports) == ("600\n", [(offloaded, 1, 0)])


def test_pytorch_beside_other_wheels_keeps_its_bits_and_can_be_offloaded(daemon):
    program = """
import faiss, hashlib, numpy, scipy.linalg, torch

for dtype in ("f4", "f8"):
    a, b = numpy.random.default_rng(1).random((2, 300, 700)).astype(dtype)
    gemm = scipy.linalg.get_blas_funcs("gemm", [a])
    by_torch = (torch.from_numpy(a) @ torch.from_numpy(b).T).numpy()
    for product in (faiss.pairwise_distances(a, b), by_torch, a @ b.T, gemm(1, a, b.T)):
        print(hashlib.sha256(product.tobytes()).hexdigest())
"""
    command = [sys.executable, "-c", program]
    outcome = preload.run_as_without(command, preload.environment(daemon.endpoint, "never"))
    assert outcome.reports == [(0, 8, 0)]
    assert preload.run(command, preload.environment(daemon.endpoint)).reports == [(8, 8, 0)]
