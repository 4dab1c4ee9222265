import uuid

import pytest
from daemons import Daemon


@pytest.fixture(scope="session")
def daemon():
    with Daemon(tcp=True) as shared:
        yield shared


@pytest.fixture
def own_daemon():
    """For a test that stops it, or reads its counters."""
    with Daemon() as own:
        yield own


@pytest.fixture
def durable_daemon(tmp_path):
    with Daemon(f"[daemon]\nstate_dir = {tmp_path / 'state'}\n") as own:
        yield own


@pytest.fixture
def name():
    """For a set that no other test has."""
    return uuid.uuid4().hex


@pytest.fixture(params=["rings", "ipc", "tcp"])
def each_gpu(request, daemon):
    import gemmd

    endpoint = daemon.tcp_endpoint if request.param == "tcp" else daemon.endpoint
    with gemmd.connect(endpoint, timeout=60, shared_memory=request.param == "rings") as connection:
        yield connection


@pytest.fixture
def gpu(daemon):
    import gemmd  # Not above: the drop-in's tests run without it.

    with gemmd.connect(daemon.endpoint, timeout=60) as connection:
        yield connection


@pytest.fixture(params=[True, False], ids=["rings", "zeromq"])
def either(daemon, request):
    import gemmd

    with gemmd.connect(daemon.endpoint, timeout=60, shared_memory=request.param) as connection:
        yield connection
