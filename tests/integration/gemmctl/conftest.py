import os

import pytest

pytest.register_assert_rewrite("programs")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def daemon():
    from programs import Daemon

    with Daemon(device=os.environ.get("GEMMD_TEST_DEVICE", "cpu")) as running:
        yield running
