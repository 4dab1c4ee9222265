"""Fetches a real model, and saves the two matrices that integration_real_input multiplies.

pip install huggingface_hub numpy safetensors
python tests/real_input/extract.py DIR
GEMMD_TEST_REAL_INPUT=DIR tests/run real_input
"""

import argparse
from pathlib import Path

import numpy
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = slice(2000, 2000 + 4096)  # Past the unused tokens and the single characters.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "numpy") as model:
        rows = model.get_tensor("embeddings.word_embeddings.weight")[WORDS]
        weight = model.get_tensor("encoder.layer.0.intermediate.dense.weight")
    numpy.save(directory / "rows.npy", rows)
    numpy.save(directory / "weight.npy", weight)


if __name__ == "__main__":
    main()
