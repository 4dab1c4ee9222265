"""Published models, loaded by name, against the same ones in plain transformers."""

import pytest
import sentence_transformers
import torch
import transformers
from checks import code_blocks
from small_models import CAUSAL, round_trips

import gemmd.torch
from gemmd.transformers import from_pretrained

pytestmark = pytest.mark.filterwarnings("error:.*(attached weight|stay in this process)")

SMOL, MINI = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A cat sleeps on the mat.", "Kittens like to nap.", "Interest rates rose in May."]


@pytest.fixture
def gpu(own_daemon):
    """Its sets are large, so they end with the test."""
    with gemmd.connect(own_daemon.endpoint, timeout=60) as connection:
        yield connection


def in_daemon(model):
    """The share of its parameters that have no memory here."""
    sizes = [(hasattr(each, "resident"), each.numel()) for each in model.parameters()]
    return sum(size for went, size in sizes if went) / sum(size for _, size in sizes)


@pytest.mark.parametrize(
    ("auto", "name", "prompt"),
    [
        (CAUSAL, "openai-community/gpt2", "The capital of France is"),
        (transformers.AutoModelForSeq2SeqLM, "google-t5/t5-small", "translate to German: Thanks."),
    ],
)
def test_it_generates_what_the_plain_model_does(gpu, auto, name, prompt):
    model, plain = from_pretrained(gpu, auto, name, "model"), auto.from_pretrained(name)
    assert type(model) is type(plain)
    assert model.gemmd_report.fraction == pytest.approx(in_daemon(model))
    assert in_daemon(model) > 0.95
    inputs = transformers.AutoTokenizer.from_pretrained(name)(prompt, return_tensors="pt")
    options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
    result, expected = model.generate(**inputs, **options), plain.generate(**inputs, **options)
    assert torch.equal(result.sequences, expected.sequences)
    torch.testing.assert_close(result.logits, expected.logits, rtol=1e-4, atol=1e-3)


def test_the_manuals_model_is_as_near_to_f32_as_plain_bf16_is(own_daemon, monkeypatch):
    monkeypatch.setenv("GEMMD_ENDPOINT", own_daemon.endpoint)
    (first, *others), names = code_blocks("docs/models.md", "python"), {}
    exec(first, names)
    assert names["answer"] == "The capital of France is Paris."
    model, plain, inputs = names["model"], CAUSAL.from_pretrained(SMOL), names["prompt"]
    assert (model.dtype, model.generation_config) == (torch.bfloat16, plain.generation_config)
    assert in_daemon(model) > 0.95
    with torch.no_grad(), round_trips() as trips:
        result, rounded = model(**inputs).logits, plain(**inputs).logits
        exact = plain.float()(**inputs).logits
    assert (result - exact).norm() < 2 * (rounded - exact).norm()
    assert trips == {"take": 1, "matmul": 2 * 30 + 1, "mlp": 30}
    exec("\n".join(others), names)


def test_sentences_are_encoded_on_the_set_that_from_pretrained_made(gpu):
    bare = from_pretrained(gpu, transformers.AutoModel, MINI, "mini")
    model = sentence_transformers.SentenceTransformer(MINI, device="cpu")
    expected = model.encode(SENTENCES, convert_to_tensor=True)
    inputs = model.tokenizer(SENTENCES[0], return_tensors="pt")
    states = bare(**inputs).last_hidden_state
    torch.testing.assert_close(torch.nn.functional.normalize(states.mean(1))[0], expected[0])
    report = gemmd.torch.attach(gpu, model, "mini")
    assert min(report.fraction, in_daemon(model), in_daemon(bare)) > 0.95
    torch.testing.assert_close(model.encode(SENTENCES, convert_to_tensor=True), expected)
    assert len(gpu.sets()) == 1
