"""The names and keywords of release 0.1, which every later release keeps."""

import inspect
import operator
import re

import pytest

import gemmd
import gemmd.torch
from gemmd._problems import Options

NAMES = """
    Error InvalidError UnsupportedError NotFoundError DeniedError QuotaError NoMemoryError
    StaleError DependencyError DeadlineError CancelledError DisconnectedError DeviceLostError
    StorageError Error.code Set.name Set.version Set.close Tensor.name Tensor.shape Tensor.ndim
    Tensor.dtype Tensor.T Tensor.mT Tensor.reshape Tensor.close
"""
SIGNATURES = """
    connect(endpoint key_file server_key timeout device shared_memory)
    Info(release tenant device_name model device_count shared_memory)
    SetInfo(name version size_bytes tensor_count published)
    Connection.matmul(a b) Connection.matmul_async(a b)
    Connection.grouped_matmul(a b) Connection.grouped_matmul_async(a b)
    Connection.ragged_matmul(a b sizes ragged) Connection.ragged_matmul_async(a b sizes ragged)
    Connection.put(value name publish if_absent out)
    Connection.put_async(value name publish if_absent out)
    Connection.get(tensor out) Connection.get_async(tensor out)
    Connection.open(name) Connection.remove(name) Connection.sets()
    Connection.tensor(shape dtype) Connection.empty(shape dtype)
    Connection.ping() Connection.stats() Connection.close()
    torch.offload(gpu model name publish if_absent) torch.ragged_matmul(gpu tokens weights sizes)
"""
KEYWORDS = "alpha beta c bias scale_a scale_b activation out out_dtype tf32 priority deadline"


def test_names_stay():
    for name in NAMES.split():
        assert operator.attrgetter(name)(gemmd) is not None
    assert set(KEYWORDS.split()) <= set(Options.__annotations__)


@pytest.mark.parametrize(("name", "released"), re.findall(r"([\w.]+)\((.*?)\)", SIGNATURES))
def test_parameters_keep_their_names_and_order(name, released):
    parameters = inspect.signature(operator.attrgetter(name)(gemmd)).parameters
    present = [parameter for parameter in parameters if parameter != "self"]
    assert present[: len(released.split())] == released.split()
