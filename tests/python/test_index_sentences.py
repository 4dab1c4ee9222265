"""gemmd.Index and FAISS, on the embeddings of real sentences.

Embedding is slow, so this takes 410 sentences unless GEMMD_TEST_SENTENCES names a file of more:

    python tests/python/sentences.py 20500 sentences.npy
"""

import os

import faiss
import numpy as np
import pytest
import sentences

import gemmd

K = 10
ROUNDING = 1e-5  # Of a sum of 384 products in f32, for vectors of length 1.


@pytest.fixture(scope="module")
def embeddings():
    if path := os.environ.get("GEMMD_TEST_SENTENCES"):
        return np.load(path)
    try:
        return sentences.embed(sentences.sentences(410))
    except OSError as error:
        pytest.skip(f"cannot fetch {sentences.MODEL}: {error}")


def assert_agrees(index, peer, queries):
    """A place may have another id only where the two are equally near, to within rounding."""
    (distances, ids), (expected, peer_ids) = index.search(queries, K), peer.search(queries, K)
    np.testing.assert_allclose(distances, expected, rtol=0, atol=ROUNDING)
    found = peer.reconstruct_batch(ids.ravel()).reshape(*ids.shape, -1).astype(np.float64)
    products = np.einsum("qd,qkd->qk", queries, found)
    exact = products if index.metric == "ip" else 2 - 2 * products
    np.testing.assert_allclose(exact, expected, rtol=0, atol=ROUNDING)
    assert all(len(set(row)) == K for row in ids)
    print(f"{index.ntotal} vectors, {index.metric}: {(ids == peer_ids).sum()} of {ids.size} ids")


@pytest.mark.parametrize("metric", ["ip", "l2"])
def test_it_finds_what_faiss_finds(each_gpu, name, embeddings, metric):
    is_query = np.arange(len(embeddings)) % 41 == 0
    queries, corpus = embeddings[is_query], embeddings[~is_query]
    index = gemmd.Index(each_gpu, name, corpus.shape[1], metric)
    peer = faiss.index_factory(index.d, "IDMap2,Flat", index.metric_type)
    for piece in np.array_split(corpus, 20):
        index.add(piece)
    peer.add_with_ids(corpus, np.arange(len(corpus)))
    assert_agrees(index, peer, queries)

    best = np.unique(peer.search(queries, 3)[1])
    assert index.remove_ids(best) == peer.remove_ids(best)
    assert_agrees(index, peer, queries)
    index.compact()
    assert_agrees(index, peer, queries)
