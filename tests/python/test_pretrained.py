"""from_pretrained, on small checkpoints that transformers saved."""

import copy
import json
import pickle

import pytest
import safetensors.torch
import torch
import transformers
from daemons import Daemon
from small_models import (
    CAUSAL,
    EXPERT_KINDS,
    IDS,
    KINDS,
    assert_close,
    assert_matches,
    build,
    logits,
    round_trips,
    saved,
)

import gemmd
from gemmd.transformers import from_pretrained

pytestmark = pytest.mark.filterwarnings("error:.*(attached weight|stay in this process)")


def without_weights(folder):
    for path in folder.glob("model*"):
        path.unlink()
    return folder


@pytest.mark.parametrize("kind", [*KINDS, "phi3", "gemma2", "gpt_neox"])
def test_a_model_matches_with_one_request_for_each_mlp_or_expert_layer(gpu, tmp_path, kind):
    plain = saved(tmp_path, kind)
    model = from_pretrained(gpu, CAUSAL, tmp_path, tmp_path.name)
    assert type(model) is type(plain)
    assert model.gemmd_report.fraction > 0.95
    assert len(model.gemmd_report.sets) == 1
    assert_matches(model, plain)
    with round_trips() as trips:
        logits(model)
    fused = {"deepseek_v3": (2, 1)}.get(kind, (0, 2) if kind in EXPERT_KINDS else (2, 0))
    assert (trips["mlp"], trips["moe"], trips["take"], trips["tensor_read"]) == (*fused, 1, 0)
    assert trips["matmul"] == (9 if kind == "deepseek_v3" else 5)
    options = {"max_new_tokens": 3, "attention_mask": torch.ones_like(IDS)}
    assert torch.equal(model.generate(IDS, **options), plain.generate(IDS, **options))


@pytest.mark.parametrize("kind", ["llama", "mixtral"])
def test_it_is_saved_copied_and_pickled_as_any_model_is(gpu, tmp_path, kind):
    plain = saved(tmp_path, kind, tie_word_embeddings=True)
    model = from_pretrained(gpu, plain.__class__, tmp_path, tmp_path.name)
    assert model.lm_head.weight is model.model.embed_tokens.weight
    model.save_pretrained(tmp_path / "again")
    again = CAUSAL.from_pretrained(tmp_path / "again")
    torch.testing.assert_close(again.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert_matches(copy.deepcopy(model), plain)
    assert_matches(pickle.loads(pickle.dumps(model)), plain)


def test_a_set_that_exists_needs_only_the_configuration(gpu, tmp_path):
    plain = saved(tmp_path, "qwen3_moe")
    from_pretrained(gpu, CAUSAL, tmp_path, "once")
    with round_trips() as trips:
        from_pretrained(gpu, CAUSAL, tmp_path, "once")
        assert_matches(from_pretrained(gpu, CAUSAL, without_weights(tmp_path), "once"), plain)
    assert trips["set_replace"] == 0
    with pytest.raises(gemmd.NotFoundError, match=r"no set absent.*model\.safetensors"):
        from_pretrained(gpu, CAUSAL, tmp_path, "absent")


def test_another_type_is_converted_once_into_a_set_that_workers_share(gpu, tmp_path):
    plain = build("gpt_oss").bfloat16()
    plain.save_pretrained(tmp_path)
    assert from_pretrained(gpu, CAUSAL, tmp_path, "narrow").dtype == torch.bfloat16
    with round_trips() as trips:
        wide = [from_pretrained(gpu, CAUSAL, tmp_path, "narrow", dtype="float32") for _ in range(2)]
    assert trips["set_replace"] == 1
    assert wide[0].gemmd_report.sets == wide[1].gemmd_report.sets
    assert "experts, converted" in str(wide[1].gemmd_report)
    assert_matches(wide[1], CAUSAL.from_pretrained(tmp_path, dtype="float32"))


UP = "model.layers.1.mlp.up_proj.weight"
CHANGES = {
    "lacks one": (lambda tensors: tensors.pop(UP), f"it has no {UP}"),
    "shape": (lambda tensors: tensors.update({UP: torch.ones(3, 64)}), rf"its {UP} .*\(3, 64\)"),
}


@pytest.mark.parametrize("has_files", [True, False])
@pytest.mark.parametrize("name", CHANGES)
def test_a_set_that_differs_is_refused_with_the_tensor(gpu, tmp_path, name, has_files):
    tensors, (change, message) = saved(tmp_path).state_dict(), CHANGES[name]
    change(tensors)
    gpu.put(tensors, "differs")
    with pytest.raises(gemmd.InvalidError, match=f"differs does not match the model: {message}"):
        from_pretrained(
            gpu, CAUSAL, tmp_path if has_files else without_weights(tmp_path), "differs"
        )


def test_another_checkpoint_of_the_same_shapes_is_refused(gpu, tmp_path):
    tensors = saved(tmp_path).state_dict()
    tensors[UP][-1, -1] += 1
    gpu.put(tensors, "tuned")
    with pytest.raises(gemmd.InvalidError, match=f"its {UP} has other values"):
        from_pretrained(gpu, CAUSAL, tmp_path, "tuned")


def test_a_set_that_lacks_an_expert_is_refused(gpu, tmp_path):
    build("mixtral").save_pretrained(tmp_path)
    tensors = safetensors.torch.load_file(tmp_path / "model.safetensors")
    del tensors["model.layers.1.block_sparse_moe.experts.2.w2.weight"]
    gpu.put(tensors, "short")
    with pytest.raises(gemmd.InvalidError, match=r"layers\.1\.mlp\.experts\.down_proj .*\(3, 64"):
        from_pretrained(gpu, CAUSAL, without_weights(tmp_path), "short")


def test_the_wrong_set_for_a_huge_model_is_refused_without_making_the_model(gpu, tmp_path):
    gpu.put(saved(tmp_path).state_dict(), "little")
    with pytest.raises(gemmd.InvalidError, match=r"embed_tokens\.weight has shape \(64, 64\)"):
        from_pretrained(gpu, CAUSAL, without_weights(tmp_path), "little", vocab_size=2**36)


def test_a_new_head_must_be_excluded_and_what_is_left_over_is_reported(gpu, tmp_path):
    plain, auto = saved(tmp_path), transformers.AutoModelForSequenceClassification
    with pytest.raises(gemmd.InvalidError, match=r"no score\.weight; what exclude names"):
        from_pretrained(gpu, auto, tmp_path, "headless", num_labels=3)
    model = from_pretrained(gpu, auto, tmp_path, "headless", num_labels=3, exclude="score")
    assert model.gemmd_report.unused == ("lm_head.weight",)
    assert model.score.weight.requires_grad
    assert_close(logits(model), model.score(plain.model(IDS).last_hidden_state[:, -1]))


def test_exclude_may_name_a_weight_that_the_checkpoint_lacks(gpu, tmp_path):
    tensors = saved(tmp_path).state_dict()
    del tensors["model.norm.weight"]
    gpu.put(tensors, "normless")
    model = from_pretrained(
        gpu, CAUSAL, without_weights(tmp_path), "normless", exclude="norm.weight"
    )
    assert torch.equal(model.model.norm.weight, torch.ones(64))
    with pytest.raises(gemmd.InvalidError, match=r"'norm\.wieght', which names no"):
        from_pretrained(gpu, CAUSAL, tmp_path, "normless", exclude="norm.wieght")


def test_an_excluded_head_stays_tied_to_its_embedding(gpu, tmp_path):
    plain = saved(tmp_path, tie_word_embeddings=True)
    model = from_pretrained(gpu, CAUSAL, tmp_path, "tied", exclude="lm_head")
    for each in (model, plain):
        each(input_ids=IDS, labels=IDS).loss.backward()
        torch.optim.SGD(each.lm_head.parameters(), lr=1).step()
    assert_matches(model, plain)


def test_bad_files_and_keywords_are_refused(gpu, tmp_path):
    build().save_pretrained(tmp_path)
    with pytest.raises(gemmd.UnsupportedError, match="device_map"):
        from_pretrained(gpu, CAUSAL, tmp_path, "bad", device_map="auto")
    with pytest.raises(TypeError, match="hidden_sise"):
        from_pretrained(gpu, CAUSAL, tmp_path, "misspelt", hidden_sise=3)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(gemmd.InvalidError, match="not a whole safetensors file"):
        from_pretrained(gpu, CAUSAL, tmp_path, "bad")


def test_the_folders_generation_settings_are_used(gpu, tmp_path):
    saved(tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"max_new_tokens": 2}))
    assert from_pretrained(gpu, CAUSAL, tmp_path, "settings").generate(IDS).shape == (2, 8)


def test_connections_of_different_tenants_are_refused(daemon, tmp_path, name):
    saved(tmp_path)
    gpus = [gemmd.connect(each) for each in (daemon.endpoint, daemon.tcp_endpoint)]
    with pytest.raises(gemmd.InvalidError, match="must be of one tenant"):
        from_pretrained(gpus, CAUSAL, tmp_path, name)


def test_several_connections_each_hold_their_share_of_the_layers(own_daemon, tmp_path):
    plain = saved(tmp_path, "qwen3_moe", num_hidden_layers=4)
    with Daemon() as second:
        gpus = [gemmd.connect(each.endpoint) for each in (own_daemon, second)]
        model = from_pretrained(gpus, CAUSAL, tmp_path, "spread")
        assert_matches(model, plain)
        assert_matches(pickle.loads(pickle.dumps(model)), plain)
        places = {each.name: each.connection for each in model.gemmd_report.weights}
        assert [places[f"model.layers.{n}.mlp.experts.down_proj"] for n in range(4)] == [0, 0, 1, 1]
        total = 4 * plain.num_parameters()
        assert all(0.4 * total < gpu.stats()["device_bytes"] < 0.6 * total for gpu in gpus)
        gpus[1].put({"other": torch.ones(1)}, "spread")
        with pytest.raises(gemmd.InvalidError, match="but connection 1 has"):
            from_pretrained(gpus, CAUSAL, tmp_path, "spread")
