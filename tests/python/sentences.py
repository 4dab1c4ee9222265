"""Real sentences, from the documentation in Python's own library, and their embeddings.

Usage: sentences.py COUNT FILE.npy
"""

import ast
import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 128


def paragraphs():
    from pydoc_data.topics import topics

    yield from topics.values()
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if {"site-packages", "dist-packages", "test", "tests"} & set(path.parts):
            continue
        text = path.read_text(errors="replace")
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)):
                yield ast.get_docstring(node) or ""
        for comment in re.findall(r"(?m)(?:^ *# .*\n)+", text):
            yield comment.replace("#", " ")


def sentences(count):
    found = {}
    for paragraph in paragraphs():
        for sentence in re.split(r"(?<=[.?])\s+|\n\n", paragraph):
            words = sentence.split()
            if 4 <= len(words) <= 40 and sentence[-1] in ".?":
                found[" ".join(words).lower()] = None  # The model ignores case.
            if len(found) == count:
                return list(found)
    raise RuntimeError(f"this Python has only {len(found)} sentences")


def embed(texts):
    """As the model's card says: the mean over the tokens, at length 1."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
    order = np.argsort([len(tokens) for tokens in tokenizer(texts).input_ids])
    for rows in np.split(order, range(BATCH, len(order), BATCH)):
        batch = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
        with torch.inference_mode():
            sums = (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(sums).numpy()
    return vectors


if __name__ == "__main__":
    np.save(sys.argv[2], embed(sentences(int(sys.argv[1]))))
