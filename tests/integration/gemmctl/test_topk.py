from pathlib import Path

import numpy as np
import pytest
from programs import assert_same, integers, load_safetensors


def best(scores, k):
    ids = np.argsort(-scores, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(scores, ids, -1), ids


def test_files_are_searched_and_both_results_written(daemon):
    queries, corpus = integers(4, 6), integers(300, 6)
    np.save("queries", queries)
    np.save("corpus", corpus)
    daemon.run(
        "topk", "queries.npy", "corpus.npy", "-k7", "-o", "ids.npy", "--values=v.safetensors"
    )
    values, ids = best(queries @ corpus.T, 7)
    assert_same(np.load("ids.npy"), ids)
    assert_same(load_safetensors("v.safetensors"), {"values": values})


def test_a_resident_corpus_takes_scales_and_a_bias(daemon):
    queries, corpus, scales, bias = integers(2, 6), integers(50, 6), integers(50), integers(1, 50)
    for name, array in {"queries": queries, "corpus": corpus, "s": scales, "b": bias}.items():
        np.save(name, array)
    daemon.run("put", "--dtype", "int8", "topk-docs", "corpus.npy")
    terms = "--dtype int8 --alpha 2 --scale-a 1,4 --scale-b s.npy --bias b.npy --smallest"
    daemon.run(*f"topk queries.npy @topk-docs {terms} -k 50 -o ids.csv --values values.npy".split())
    values, ids = best(-(2 * queries @ corpus.T * np.float32([[1], [4]]) * scales + bias), 50)
    assert_same(np.loadtxt("ids.csv", np.int64, delimiter=","), ids)
    assert_same(np.load("values.npy"), -values)


def test_one_query_is_printed_and_k_may_be_0(daemon):
    corpus = "1 0\n0 1\n1 1\n"
    assert daemon.run("topk", "1,2", "-", "-k", "2", "-o", "-", input=corpus).split() == [
        "2",
        "1",
    ]
    daemon.run("topk", "1,2", "-", "-k", "0", "-o", "none.npy", input=corpus)
    assert_same(np.load("none.npy"), np.empty(0, np.int64))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("corpus.npy -k 6", "k is 6, but the corpus has 5 vectors"),
        ("corpus.npy -k 2049", "k is 2049, but the limit is 2048"),
        ("columns.npy -k 1", "the queries are 2x3 and the corpus is 3x5"),
        ("corpus.npy -k 1 --bias 1,2 --values v.npy", "bias is 1x2, but must be a vector of 5"),
        ("corpus.npy -k 1 --values ids.npy", "ids.npy is named for two outputs"),
        ("corpus.npy -k 1 --values absent/v.npy", "absent/v.npy: cannot write"),
        ("corpus.npy -k 1 --values /dev/full", "No space left"),
    ],
)
def test_a_search_that_fails_leaves_every_file_as_it_was(daemon, rest, message):
    np.save("queries", integers(2, 3))
    np.save("corpus", integers(5, 3))
    np.save("columns", integers(3, 5))
    np.save("ids", integers(1))
    assert message in daemon.fail(*f"topk queries.npy {rest} -o ids.npy".split())


def test_one_new_file_under_two_spellings_is_refused(daemon):
    Path("a.txt").write_text("3 4\n")
    words = ["topk", "a.txt", "a.txt", "-k", "1", "-o", "new.txt", "--values"]
    assert "named for two outputs" in daemon.fail(*words, "./new.txt")
    Path("other").mkdir()
    daemon.run(*words, "other/new.txt")
    assert Path("new.txt").read_text() != Path("other/new.txt").read_text()
