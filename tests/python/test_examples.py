import contextlib
import os
import subprocess
import sys

import pytest
from checks import ROOT, code_blocks
from daemons import Daemon

import gemmd


def test_the_manual_runs(daemon, monkeypatch):
    monkeypatch.setenv("GEMMD_ENDPOINT", daemon.endpoint)
    exec("\n".join(code_blocks("docs/python.md", "python")), {})


def test_dask_spreads_a_product_over_two_daemons():
    distributed = pytest.importorskip("distributed")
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
        assert [gpu.sets() for gpu in connections] == [[], []]
