import pytest
from daemons import Daemon


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as shared:
        yield shared


@pytest.fixture
def own_daemon():
    """For a test that stops it, or reads its counters."""
    with Daemon() as own:
        yield own


@pytest.fixture
def gpu(daemon):
    import gemmd  # Not above: the drop-in's tests run without it.

    with gemmd.connect(daemon.endpoint, timeout=60) as connection:
        yield connection
