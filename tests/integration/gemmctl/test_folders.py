"""A folder gives the weights that transformers' from_pretrained would load from it."""

import json
from pathlib import Path

import numpy as np
import pytest
from programs import Daemon, assert_same, save_safetensors

INDEX = "model.safetensors.index.json"


def save(path: str, **values: float) -> None:
    save_safetensors(path, {name: np.array([value], "f4") for name, value in values.items()})


def save_json(path: str, **content: object) -> None:
    Path(path).write_text(json.dumps(content))


def stored(daemon: Daemon, name: str = "folder") -> dict[str, float]:
    return {name: array.item() for name, array in daemon.get(name).items()}


def loaded(daemon: Daemon) -> dict[str, float]:
    daemon.run("put", "folder", ".")
    return stored(daemon)


@pytest.fixture(autouse=True)
def _old_shards(_scratch_folder: None) -> None:
    save("old-1.safetensors", a=1)
    save("old-2.safetensors", b=2)
    save_json(INDEX, weight_map={"a": "old-1.safetensors", "b": "old-2.safetensors"})


def test_a_whole_model_comes_before_a_stale_index(daemon: Daemon) -> None:
    save("model.safetensors", a=3, b=4)
    assert loaded(daemon) == {"a": 3, "b": 4}
    with Daemon("--load=m=.") as other:
        assert_same(other.get("system/m"), daemon.get("folder"))
    daemon.run("put", "folder", INDEX)
    assert stored(daemon) == {"a": 1, "b": 2}


def test_variants_and_other_files_are_passed_over(daemon: Daemon) -> None:
    save("model.fp16.safetensors", a=5)
    save_json("model.safetensors.index.fp16.json", weight_map={"a": "model.fp16.safetensors"})
    save_json("consolidated.safetensors.index.json", weight_map={"a": "model.fp16.safetensors"})
    Path("pytorch_model.bin").touch()
    Path("model.safetensors").symlink_to("not-downloaded")
    save_json("config.json", time_step_limit=float("inf"))
    assert loaded(daemon) == {"a": 1, "b": 2}


def test_the_config_may_name_the_weights(daemon: Daemon) -> None:
    save("model.safetensors", a=3)
    save("named.safetensors", a=6)
    save_json("config.json", transformers_weights="named.safetensors")
    assert loaded(daemon) == {"a": 6}
    save_json("config.json", transformers_weights="../named.safetensors")
    assert "must lie in the folder" in daemon.fail("put", "folder", ".")


def test_a_pickled_model_is_not_replaced_by_the_file_beside_it(daemon: Daemon) -> None:
    Path(INDEX).unlink()
    Path("old-2.safetensors").unlink()
    Path("pytorch_model.bin").touch()
    assert "the model is in pytorch_model.bin" in daemon.fail("put", "folder", ".")


def test_the_last_shard_gives_a_tensor_that_several_hold(daemon: Daemon) -> None:
    save("old-2.safetensors", a=7, b=2)
    [warning] = daemon.warn("put", "folder", ".")
    assert "1 tensor is left out for one of the same name in a later shard" in warning
    assert stored(daemon) == {"a": 7, "b": 2}
    with Daemon("--load=m=.") as other:
        assert warning in other.log


def test_an_adapter_is_not_left_out_silently(daemon: Daemon) -> None:
    save("adapter_model.safetensors", lora=8)
    save_json("adapter_config.json", peft_type="LORA")
    [warning] = daemon.warn("put", "folder", ".")
    assert f"adapter to its base model, but only {INDEX} is read" in warning
    assert stored(daemon) == {"a": 1, "b": 2}
