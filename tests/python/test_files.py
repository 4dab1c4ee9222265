"""Sets whose bytes are read from files as they are sent."""

import os

import numpy as np
import pytest
from checks import paused

import gemmd
from gemmd import _jobs
from gemmd._transfers import SourceFile, put_files


def put(gpu, name, tensors):
    return _jobs.run(gpu._link.session(), put_files(gpu._link, name, tensors))


def test_tensors_from_several_files_make_the_set_that_arrays_make(each_gpu, tmp_path):
    gpu, random = each_gpu, np.random.default_rng(1)
    arrays = {
        "wide": random.standard_normal((700, 1001), np.float32),
        "empty": np.zeros((0, 3), np.float16),
        "odd": random.integers(0, 255, 1_500_001, np.uint8),
    }
    (tmp_path / "a").write_bytes(b"header!" + arrays["wide"].tobytes())
    (tmp_path / "b").write_bytes(arrays["odd"].tobytes() + b"trailer")
    with SourceFile(tmp_path / "a") as a, SourceFile(tmp_path / "b") as b:
        places = {"wide": (a, 7), "empty": (a, 0), "odd": (b, 0)}
        stored = put(gpu, "files", [(k, v.dtype, v.shape, *places[k]) for k, v in arrays.items()])
    assert stored.version == gpu.put(arrays, "arrays").version


def test_a_tensor_past_the_end_of_its_file_is_refused(gpu, tmp_path):
    (tmp_path / "a").write_bytes(bytes(100))
    with SourceFile(tmp_path / "a") as file, pytest.raises(gemmd.InvalidError) as refusal:
        put(gpu, "short", [("w", np.float32, (25,), file, 4)])
    assert "'w': it has 100 bytes, but the array takes 100 from 4 on" in str(refusal.value)


def rewrite(path):
    before = path.stat().st_ctime_ns
    with open(path, "r+b", buffering=0) as file:
        while path.stat().st_ctime_ns == before:  # The clock of files is coarse.
            os.pwrite(file.fileno(), b"new", 10)


def test_a_file_that_changed_after_its_header_was_read_is_refused(gpu, tmp_path):
    (tmp_path / "a").write_bytes(bytes(100))
    with SourceFile(tmp_path / "a") as file:
        rewrite(tmp_path / "a")
        with pytest.raises(gemmd.StorageError, match="'w': it has changed"):
            put(gpu, "changed", [("w", np.uint8, (100,), file, 0)])


@pytest.mark.parametrize("size", [100, 5 << 20])
@pytest.mark.parametrize("change", [rewrite, lambda path: os.truncate(path, 50)])
def test_a_file_that_changes_under_a_put_leaves_the_old_set(
    each_gpu, daemon, tmp_path, change, size
):
    gpu = each_gpu
    old = gpu.put({"w": np.ones(3)}, "kept")
    (tmp_path / "a").write_bytes(bytes(size))
    with SourceFile(tmp_path / "a") as file:
        with paused(daemon):  # Nothing is read until it gives credit.
            job = put_files(gpu._link, "kept", [("w", np.uint8, (size,), file, 0)])
            future = gpu._link.submit(job)
            change(tmp_path / "a")
        with pytest.raises(gemmd.StorageError, match="'w': it has changed"):
            future.result()
    assert gpu.open("kept").version == old.version
