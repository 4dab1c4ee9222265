"""Sets whose tensors are opened as they are needed."""

import pickle
import tracemalloc

import numpy as np
import pytest

import gemmd


def numbered(count):
    values = np.arange(count, dtype=np.int32)
    return {f"t{index}": values[index : index + 1] for index in range(count)}


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_opening_a_tensor_takes_the_same_memory_in_any_set(gpu):
    gpu.put(numbered(16), "few")
    gpu.put(numbered(16384), "many")
    few = peak_bytes(lambda: gpu.open("few")["t7"])
    assert peak_bytes(lambda: gpu.open("many:t7")) < 2 * few
    assert peak_bytes(lambda: gpu.open("many")["t7"]) < 2 * few


def test_a_large_set_is_a_mapping_of_one_version(gpu):
    arrays = numbered(17000)
    stored = gpu.put(arrays, "large")
    copy = pickle.loads(pickle.dumps(stored))
    assert gpu.get(copy["t16999"]) == [16999]
    first = stored["t900"]
    gpu.put(numbered(1), "large")
    assert not any(key in stored for key in ("t17000", "", "\n", 5))
    assert list(stored) == sorted(arrays)
    assert stored["t900"] is first
    assert gpu.get(stored["t12345"]) == [12345]
    with pytest.raises(gemmd.NotFoundError, match="no tensor 't1'"):
        gpu.open("large:t1")
