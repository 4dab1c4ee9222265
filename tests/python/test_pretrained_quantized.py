"""A checkpoint in each quantised format, against its twin with the decoded weights."""

import json
import pickle

import numpy as np
import peft
import pytest
import safetensors.torch
import torch
from quantized_reference import sample
from small_models import CAUSAL, IDS, build, logits, on_meta, round_trips

import gemmd
import gemmd.torch
from gemmd.transformers import from_pretrained

pytestmark = pytest.mark.filterwarnings("error:.*attached weight")

PACKED = {"data": "weight_packed", "scales": "weight_scale", "zeros": "weight_zero_point"}
PACKED |= {"global_divisor": "weight_global_scale", "g_idx": "weight_g_idx"}
SCALED = {"data": "weight", "scales": "weight_scale", "global_scale": "weight_scale_2"}
WORDS = {"data": "qweight", "scales": "scales", "zeros": "qzeros", "g_idx": "g_idx"}
BLOCKS = {"data": "weight", "scales": "weight_scale_inv"}


def compressed(**weights):
    return {"quant_method": "compressed-tensors", "config_groups": {"all": {"weights": weights}}}


def grouped(method, **more):
    return {"quant_method": method, "bits": 4, "group_size": 32, **more}


ROWS, SHUFFLED = {"block": (1, 1024)}, {"is_ordered": False}

# Each has a model, a format, its tensors' names, the options of its samples and its configuration.
CASES = {
    "fp8": (
        "deepseek_v3", "fp8", BLOCKS, {"block": (48, 48)},
        {"quant_method": "fp8", "weight_block_size": [48, 48]},
    ),
    "fp8 by rows": ("llama", "fp8", SCALED, ROWS, compressed(num_bits=8, symmetric=True)),
    "int8": ("llama", "int8", SCALED, ROWS, compressed(num_bits=8, symmetric=True)),
    "int4": ("qwen3_moe", "int4", PACKED, {}, compressed(num_bits=4, group_size=32)),
    "mxfp4": ("llama", "mxfp4", PACKED, {}, compressed(num_bits=4, group_size=32)),
    "nvfp4": ("llama", "nvfp4", PACKED, {}, compressed(num_bits=4, group_size=16)),
    "modelopt": ("qwen3_moe", "nvfp4", SCALED, {}, {"quant_method": "modelopt"}),
    "gptq": ("mixtral", "gptq", WORDS, SHUFFLED, grouped("gptq", desc_act=True)),
    "gptq_v2": ("phi3", "gptq_v2", WORDS, {}, grouped("gptq", checkpoint_format="gptq_v2")),
    "awq": ("llama", "awq", WORDS, {}, grouped("awq", version="GEMM")),
    "gpt-oss": ("gpt_oss", "mxfp4", None, {}, {"quant_method": "mxfp4"}),
}  # fmt: skip


def as_torch(array):
    array = np.array(array, order="C", ndmin=1)
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


def tame(given, names):
    """Scales it by a power of two, which is exact, to the size of a model's weights."""
    factor = 2.0 ** np.round(np.log2(0.1 / given.values.std()))
    planes, scales = dict(given.planes), given.planes["scales"]
    if given.format == "nvfp4":
        del planes["global_scale" if "global_scale" in planes else "global_divisor"]
        name = "global_scale" if "global_scale" in names else "global_divisor"
        planes[name] = np.float32(2**-2 if name == "global_scale" else 2**2)
        one = {"global_scale": np.float32(1), "global_divisor": np.float32(1)} | given.planes
        factor = 2**-2 / one["global_scale"] * one["global_divisor"]
    elif given.format == "mxfp4":
        planes["scales"] = (scales + np.log2(factor)).astype(np.uint8)
    else:
        planes["scales"] = scales.astype(np.float32) * np.float32(factor)
    return planes, torch.from_numpy(given.values * np.float32(factor))


def quantize(name, shape, random, format, names, options):
    """The tensors that stand for a weight, and its values."""
    if names is None:
        planes, values = tame(sample(random, format, shape[0], shape[2], shape[1]), {})
        blocks = planes["data"].reshape(*planes["scales"].shape, 16)
        return {f"{name}_blocks": blocks, f"{name}_scales": planes["scales"]}, values.mT
    given = sample(random, format, *shape, **options)
    while given.planes["data"].dtype.name == "float8_e5m2":  # A model's experts are of one type.
        given = sample(random, format, *shape, **options)
    planes, values = tame(given, names)
    tensors = {name.removesuffix("weight") + names[key]: plane for key, plane in planes.items()}
    return tensors | ({f"{name}_shape": np.array(shape)} if format == "int4" else {}), values


def write(folder, case, **changes):
    """Returns the twin."""
    kind, format, names, options, config = CASES[case]
    # A gradient jumps at the limit, so few values should be near enough to round across it.
    build(kind, **({} if names else {"swiglu_limit": 7.0})).half().save_pretrained(folder)
    path, random = folder / "model.safetensors", np.random.default_rng(1)
    decoded, stored = safetensors.torch.load(path.read_bytes()), {}
    for name, tensor in sorted(decoded.items()):
        is_layer = ".layers." in name and tensor.ndim == 2 and not name.endswith(".gate.weight")
        if is_layer if names else tensor.ndim == 3:
            tensors, values = quantize(name, tuple(tensor.shape), random, format, names, options)
            stored |= {key: as_torch(array) for key, array in tensors.items()}
            decoded[name] = values.half().contiguous()
        else:
            stored[name] = tensor
    safetensors.torch.save_file(decoded, path)
    twin = CAUSAL.from_pretrained(folder, dtype=torch.float32)
    safetensors.torch.save_file(stored, path)
    settings = json.loads((folder / "config.json").read_text())
    settings["quantization_config"] = config | changes
    (folder / "config.json").write_text(json.dumps(settings))
    return twin


def assert_near(result, expected, share=0.01):
    """Of f16 and f32."""
    assert (result - expected).norm() < share * expected.norm()


@pytest.mark.parametrize("case", CASES)
def test_it_runs_as_stored_and_matches_its_decoded_twin(gpu, tmp_path, case):
    twin = write(tmp_path, case)
    model = from_pretrained(gpu, CAUSAL, tmp_path, tmp_path.name)
    report = model.gemmd_report
    assert (len(report.sets), report.unused) == (1, ())
    assert report.fraction > 0.95
    assert any(each.reason.endswith("quantised") for each in report.weights)
    assert all(how.endswith("in one request") for how in report.layers.values())
    with round_trips() as trips:
        for _ in range(2):
            assert_near(logits(model), logits(twin))
    assert trips["mlp"] + trips["moe"] == 2 * len(report.layers) >= 4
    decoded = {name: weight.clone().float() for name, weight in model.state_dict().items()}
    torch.testing.assert_close(decoded, twin.state_dict(), rtol=2**-10, atol=0)


@pytest.mark.parametrize("case", ["gpt-oss", "int4", "awq"])
def test_an_adapter_gets_its_gradient_through_quantised_weights(gpu, tmp_path, case):
    twin, gradients = write(tmp_path, case), []
    model = pickle.loads(pickle.dumps(from_pretrained(gpu, CAUSAL, tmp_path, tmp_path.name)))
    for base in (model, twin):
        torch.manual_seed(1)
        config = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False)
        adapted = peft.get_peft_model(base, config)
        with round_trips() as trips:
            adapted(input_ids=IDS, labels=IDS).loss.backward()
        assert trips["tensor_read"] == 0
        gradients.append(
            torch.cat([p.grad.ravel() for p in adapted.parameters() if p.requires_grad])
        )
    assert_near(*gradients, share=0.03)


def test_attach_reads_the_models_quantization_config(gpu, tmp_path):
    twin = write(tmp_path, "gpt-oss")
    from_pretrained(gpu, CAUSAL, tmp_path, "oss")
    model = on_meta(
        "gpt_oss", quantization_config=CASES["gpt-oss"][-1], dtype="float16", swiglu_limit=7.0
    )
    gemmd.torch.attach(gpu, model, "oss")
    assert_near(logits(model), logits(twin))


@pytest.mark.parametrize(
    ("case", "changes", "message"),
    [
        ("awq", {"quant_method": "bitsandbytes"}, "quant_method = 'bitsandbytes'"),
        ("awq", {"version": "gemv"}, "version = 'gemv'"),
        ("awq", {"bits": 8}, "bits = 8"),
        ("awq", {"group_size": 16}, r"_proj\.weight does not fit quantization_config"),
        ("int8", {"transform_config": {"config_groups": {}}}, "transform_config"),
        ("int8", {"quant_method": "awq"}, "is int8, but no quantization_config explains it"),
        ("nvfp4", {"quant_method": "fp8"}, r"the set has no model\..*\.weight$"),
    ],
)
def test_what_the_daemon_cannot_use_as_stored_is_refused(gpu, tmp_path, case, changes, message):
    write(tmp_path, case, **changes)
    with pytest.raises(gemmd.Error, match=message):
        from_pretrained(gpu, CAUSAL, tmp_path, tmp_path.name)


def test_other_tensors_of_a_quantised_layer_are_reported_or_refused(gpu, tmp_path):
    write(tmp_path, "modelopt")
    with pytest.raises(gemmd.UnsupportedError, match="must be float16 or bfloat16"):
        from_pretrained(gpu, CAUSAL, tmp_path, "wide", dtype="float32")
    path, layer = tmp_path / "model.safetensors", "model.layers.0.self_attn.q_proj"
    tensors = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file(tensors | {f"{layer}.input_scale": torch.ones(())}, path)
    model = from_pretrained(gpu, CAUSAL, tmp_path, "spare")
    assert model.gemmd_report.unused == (f"{layer}.input_scale",)
    safetensors.torch.save_file(tensors | {f"{layer}.pre_quant_scale": torch.ones(64)}, path)
    with pytest.raises(gemmd.UnsupportedError, match="pre_quant_scale changes its layer"):
        from_pretrained(gpu, CAUSAL, tmp_path, "smoothed")
