import contextlib
import os
import subprocess
import sys

import pytest
from checks import ROOT, code_blocks
from daemons import Daemon

import gemmd


@pytest.fixture
def _default_daemon(own_daemon, monkeypatch):
    monkeypatch.setenv("GEMMD_ENDPOINT", own_daemon.endpoint)


@pytest.mark.usefixtures("_default_daemon")
@pytest.mark.parametrize("page", ["docs/python.md", "docs/pytorch.md"])
def test_the_manual_runs(page):
    exec("\n".join(code_blocks(page, "python")), {})


@pytest.mark.usefixtures("_default_daemon")
@pytest.mark.parametrize(
    ("page", "index", "printed"),
    [
        ("README.md", 0, "['The capital of France is Paris', 'One, two, three, four']"),
        ("README.md", 1, "[0 1 2]"),
        ("client/python/README.md", 0, "[[3. 3. 3. 3.]]"),
    ],
    ids=["model", "search", "package"],
)
def test_a_readmes_program_prints_its_answer(tmp_path, page, index, printed):
    program = tmp_path / "example.py"
    program.write_text(code_blocks(page, "python")[index])
    assert subprocess.check_output([sys.executable, program], text=True).strip() == printed


def test_dask_spreads_a_product_and_a_corpus_over_two_daemons():
    import distributed

    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon()) for _ in range(2)]
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
        )
        address = cluster.scheduler_address
        for daemon in daemons:
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
            command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-dashboard"]
            environment = os.environ | {"GEMMD_ENDPOINT": daemon.endpoint}
            stack.callback(stack.enter_context(subprocess.Popen(command, env=environment)).kill)
        cluster.wait_for_workers(2, timeout=300)
        example = ROOT / "client/python/examples/blocked_product.py"
        assert "matches" in subprocess.check_output([sys.executable, example, address], text=True)
        connections = [gemmd.connect(daemon.endpoint) for daemon in daemons]
        problems = [gpu.stats()["problems"] for gpu in connections]
        assert sum(problems) == 16
        assert min(problems) > 0
        example = example.with_name("sharded_search.py")
        assert "match" in subprocess.check_output([sys.executable, example, address], text=True)
        assert [gpu.sets() for gpu in connections] == [[], []]
