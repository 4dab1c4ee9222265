"""Types that no product takes, against the safetensors package."""

import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch
from daemons import BUILD

BYTES = torch.arange(48, dtype=torch.uint8).reshape(3, 16)
WHOLE = ["float8_e8m0fnu", "float8_e4m3fnuz", "float8_e5m2fnuz", "complex64"]


def gemmctl(daemon, *words):
    subprocess.run([BUILD / "bin/gemmctl", "-e", daemon.endpoint, *words], check=True)


def test_a_checkpoint_with_newer_types_is_listed_and_comes_back(daemon, gpu, tmp_path):
    tensors = {name: BYTES.clone().view(getattr(torch, name)) for name in WHOLE}
    tensors["packed"] = BYTES.clone().view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file(tensors, tmp_path / "in.safetensors")
    gemmctl(daemon, "put", "newer", tmp_path / "in.safetensors")

    stored = gpu.open("newer")
    assert [stored[name].dtype.name for name in WHOLE] == WHOLE
    packed = stored["packed"]
    assert (packed.dtype, packed.shape, packed.packing) == (np.uint8, (3, 16), "float4_e2m1fn")
    for name in tensors:
        assert gpu.get(stored[name][1:]).tobytes() == BYTES[1:].numpy().tobytes()

    gemmctl(daemon, "get", "newer", "-o", tmp_path / "out.safetensors")
    back = safetensors.torch.load_file(tmp_path / "out.safetensors")
    for name, tensor in tensors.items():
        assert back[name].dtype == tensor.dtype
        assert torch.equal(back[name].view(torch.uint8), BYTES)


@pytest.mark.parametrize("name", WHOLE)
def test_a_torch_tensor_is_stored_as_it_is(gpu, name):
    back = gpu.get(gpu.put(BYTES.view(getattr(torch, name))))
    assert (back.dtype.name, back.tobytes()) == (name, BYTES.numpy().tobytes())


def test_a_lazy_conjugate_is_stored_conjugated(gpu):
    assert gpu.get(gpu.put(torch.tensor([1 + 2j]).conj())).tolist() == [1 - 2j]
