"""pip, as a user runs it: outside the checkout, with nothing of the build on any path."""

import os
import shutil
import subprocess
import sys

import pytest
from checks import ROOT

PROGRAM = """
import importlib.metadata, importlib.resources, sys, numpy, gemmd
assert gemmd.__file__.startswith(sys.argv[1]) and "torch" not in sys.modules
assert importlib.metadata.version("gemmd") == gemmd.__version__
assert (importlib.resources.files(gemmd) / "py.typed").is_file()
print(gemmd.connect(sys.argv[2]).matmul(numpy.ones(3), numpy.arange(3.0)))
"""


def run(*command, cwd, **variables):
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    return subprocess.check_output(command, cwd=cwd, env=environment | variables, text=True)


def from_sdist(folder):
    run(sys.executable, "-m", "build", "--sdist", "-o", ".", ROOT / "client/python", cwd=folder)
    (sdist,) = folder.glob("gemmd-*.tar.gz")
    return sdist


def from_git(folder):
    """A repository of its own, so that it has the working tree's changes."""
    repository = folder / "repository"
    for part in ("client", "deploy", "proto"):
        shutil.copytree(
            ROOT / part, repository / part, ignore=shutil.ignore_patterns(".*", "__pyc*")
        )
    shutil.copy(ROOT / "CMakeLists.txt", repository)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run(*git, *arguments, cwd=repository)
    return f"git+file://{repository}#subdirectory=client/python"


@pytest.mark.parametrize("source", [from_sdist, from_git])
def test_pip_installs_a_working_package(source, tmp_path, daemon):
    site = str(tmp_path / "site")
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--target", site)
    run(*pip, source(tmp_path), cwd=tmp_path)
    command = (sys.executable, "-c", PROGRAM, site, daemon.endpoint)
    assert run(*command, cwd=tmp_path, PYTHONPATH=site) == "3.0\n"
