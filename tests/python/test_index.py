"""gemmd.Index, against FAISS's flat indexes. Small integers make every distance exact."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from checks import assert_equal, code_blocks, integers, run_in_process

import gemmd

D = 12
METRICS = {"ip": faiss.METRIC_INNER_PRODUCT, "l2": faiss.METRIC_L2}


def flat(metric):
    return faiss.index_factory(D, "IDMap2,Flat", METRICS[metric])


def assert_agrees(index, peer, k, ids=None):
    """FAISS breaks ties in its own way, so each id is checked by its own vector's distance."""
    queries = integers(4, D)
    selector = None if ids is None else faiss.IDSelectorBatch(ids)
    expected, peer_ids = peer.search(queries, k, params=faiss.SearchParameters(sel=selector))
    distances, found = index.search(queries, k, ids=ids)
    assert index.ntotal == peer.ntotal
    assert_equal(distances, expected)
    assert_equal(found < 0, peer_ids < 0, bool)
    for query, row, distance in zip(queries, found, distances, strict=True):
        kept = row[row != -1]
        assert len(set(kept)) == len(kept)
        assert ids is None or set(kept) <= set(ids)
        vectors = peer.reconstruct_batch(kept)
        own = vectors @ query if index.metric == "ip" else ((vectors - query) ** 2).sum(1)
        assert_equal(distance[: len(kept)], own)


@pytest.mark.parametrize("metric", METRICS)
def test_any_history_agrees_with_faiss(each_gpu, name, metric):
    """Each object sees only some of the versions, and now and then a new one replays them all."""
    random, peer, next_id = np.random.default_rng(7), flat(metric), 0
    indexes = [gemmd.Index(each_gpu, name, D, metric) for _ in range(3)]
    for _ in range(120):
        index, step = indexes[random.integers(3)], random.integers(20)
        ids = random.choice(next_id + 20, random.integers(15), replace=False)
        if step < 12:
            if step < 6:
                ids = next_id + np.arange(len(ids))
            ids = np.setdiff1d(ids, faiss.vector_to_array(peer.id_map))
            vectors = integers(len(ids), D)
            index.add(vectors) if step < 6 else index.add_with_ids(vectors, ids)
            peer.add_with_ids(vectors, ids)
            next_id = max(next_id, ids.max(initial=-1) + 1)
        elif step < 18:
            assert index.remove_ids(ids) == peer.remove_ids(ids)
        elif step == 18:
            index.compact()
        else:
            index.reset()
            peer, next_id = flat(metric), 0
        subset = random.choice(next_id + 1, 30) if random.integers(3) == 0 else None
        reader = indexes[random.integers(3)] if step % 4 else gemmd.Index(each_gpu, name)
        assert_agrees(reader, peer, int(random.integers(1, 60)), subset)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("dtype", "error"),
    [
        ("f64", 1e-7),
        ("f16", 2**-11),
        ("bf16", 2**-8),
        ("int8", 1 / 254),
        ("e4m3", 2**-4),
        ("e5m2", 2**-3),
    ],
)
def test_each_type_gives_the_distances_of_what_it_stores(gpu, name, metric, dtype, error):
    random = np.random.default_rng(2)
    vectors = random.standard_normal((200, D), np.float32) * random.uniform(0.1, 3, (200, 1))
    vectors[7] = 0
    index = gemmd.Index(gpu, name, D, metric, dtype=dtype)
    index.add(vectors)
    stored = index.reconstruct_n().astype(np.float64)
    assert np.all(abs(stored - vectors) <= 1.001 * error * abs(vectors).max(1, keepdims=True))
    exact = stored[:9] @ stored.T if metric == "ip" else ((stored[:9, None] - stored) ** 2).sum(2)
    exact = np.delete(exact, 3, axis=1)
    index.remove_ids([3])
    for _ in range(2):
        distances, ids = index.search(vectors[:9], 5)
        best = -np.sort(-exact)[:, :5] if metric == "ip" else np.sort(exact)[:, :5]
        np.testing.assert_allclose(distances, best, atol=0.02)
        np.testing.assert_allclose(np.take_along_axis(exact, ids - (ids > 3), 1), best, atol=0.02)
        index.compact()


def test_an_id_may_be_repeated_and_used_again(gpu, name):
    index, vectors = gemmd.Index(gpu, name, D), integers(4, D)
    index.add_with_ids(vectors[:3], [2**62, 5, 2**62])
    assert_equal(index.reconstruct(2**62), vectors[2])
    assert (index.remove_ids({2**62, 6}), index.remove_ids([2**62])) == (2, 0)
    with pytest.raises(gemmd.NotFoundError, match=f"has no id {2**62}"):
        index.reconstruct(2**62)
    index.compact()
    index.add(vectors[3:])
    index.add_with_ids(vectors[:1], [2**62])
    assert_equal(index.reconstruct_batch([2**62 + 1, 5, 2**62]), vectors[[3, 1, 0]])


def test_compacting_frees_the_removed_rows_and_keeps_it_published(gpu, name):
    index = gemmd.Index(gpu, name, 256, publish=True)
    index.add(integers(100, 256))
    index.remove_ids(range(90))
    index.compact()
    (info,) = (info for info in gpu.sets() if info.name.endswith(name))
    assert (info.published, info.size_bytes // 1024, index.ntotal) == (True, 10, 10)


def test_an_index_that_never_had_a_vector_may_be_compacted(gpu, name):
    index = gemmd.Index(gpu, name, D)
    index.compact()
    index.add(integers(2, D))
    assert index.ntotal == 2


def test_compacting_gives_way_to_a_writer(gpu, name, monkeypatch):
    index, replace = gemmd.Index(gpu, name, D), gemmd.Index._replace

    def add_first(self, *arguments):
        index.add(integers(1, D))
        replace(self, *arguments)

    monkeypatch.setattr(gemmd.Index, "_replace", add_first)
    with pytest.raises(gemmd.StaleError):
        index.compact()
    assert index.ntotal == 8


def test_pytorch_tensors_are_taken(gpu, name):
    import torch

    index, vectors = gemmd.Index(gpu, name, D, "l2"), integers(3, D)
    index.add_with_ids(torch.from_numpy(vectors).bfloat16(), torch.tensor([4, 5, 6]))
    queries = torch.from_numpy(vectors).requires_grad_()
    assert index.search(queries, 1)[1].tolist() == [[4], [5], [6]]


def spoiled(value):
    vectors = integers(3, D)
    vectors[2, 5] = value
    return vectors


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda i: i.add(integers(2, D + 1)), r"shape \(n, 12\), not \(2, 13\)"),
        (lambda i: i.search(integers(D), 1), r"shape \(n, 12\), not \(12,\)"),
        (lambda i: i.add(spoiled(np.nan)), "vector 2 has nan at 5, which is not finite"),
        (lambda i: i.search(spoiled(-np.inf), 1), "query 2 has -inf at 5"),
        (lambda i: i.add(spoiled(70000)), "has 70000 at 5, which is too large for float16"),
        (lambda i: i.search(integers(1, D), 2049), "from 0 to 2048, not 2049"),
        (lambda i: i.add_with_ids(integers(2, D), [1]), "2 vectors, but 1 ids"),
        (lambda i: i.add_with_ids(integers(1, D), [-1]), "negative, as -1"),
        (lambda i: i.remove_ids([0.5]), "integers, not float64"),
        (lambda i: gemmd.Index(i._gpu, i.name, 13), "has d = 12, not 13"),
        (lambda i: gemmd.Index(i._gpu, i.name, D, "ip"), "has metric = l2, not ip"),
        (lambda i: gemmd.Index(i._gpu, i.name, dtype="f32"), "has dtype = float16, not float32"),
        (lambda i: gemmd.Index(i._gpu, i.name, publish=True), "exists, and is not published"),
        (lambda i: gemmd.Index(i._gpu, "other", D, "cosine"), "'ip' or 'l2', not 'cosine'"),
        (lambda i: gemmd.Index(i._gpu, "other", D, dtype="int32"), "cannot store int32"),
        (lambda i: gemmd.Index(i._gpu, i._gpu.put([1], "plain").name, D), "is not an index"),
    ],
)
def test_bad_input_is_refused_with_its_values(gpu, name, action, message):
    index = gemmd.Index(gpu, name, D, "l2", dtype=np.float16)
    with pytest.raises(gemmd.InvalidError, match=message):
        action(index)
    assert index.ntotal == 0


@pytest.mark.parametrize("dtype", ["f32", "f64", "bf16", "int8", "e4m3"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_no_type_takes_a_vector_without_a_finite_length(gpu, name, dtype, value):
    with pytest.raises(gemmd.InvalidError, match=r"vector 1 has (nan|inf|1e\+200) at 0"):
        gemmd.Index(gpu, name, 2, dtype=dtype).add([[1, 2], [value, 3]])


def test_an_index_that_became_another_kind_is_not_mixed_with_it(gpu, name):
    old = gemmd.Index(gpu, name, D, "ip")
    gpu.remove(name)
    new = gemmd.Index(gpu, name, D, "l2")
    with pytest.raises(gemmd.Error, match="'ip'"):
        old.add(integers(1, D))
    with pytest.raises(gemmd.InvalidError, match="has metric = l2, not ip"):
        old.search(integers(1, D), 1)
    assert new.ntotal == 0


def test_searches_see_whole_versions_while_others_write_and_compact(daemon, gpu, name):
    """Vectors come and go in fives, whose first value says which five it is."""
    done = threading.Event()

    def write(writer):
        with gemmd.connect(daemon.endpoint, timeout=60) as own:
            index = gemmd.Index(own, name, 2)
            for five in range(1000 * writer, 1000 * writer + 30):
                index.add_with_ids(np.full((5, 2), five), 5 * five + np.arange(5))
                if five % 2:
                    assert index.remove_ids(5 * (five - 1) + np.arange(5)) == 5

    def read():
        while True:
            was_done = done.is_set()
            (scores,), (ids,) = shared.search([[1, 0]], 300)
            fives = ids[ids >= 0] // 5
            assert_equal(scores[: len(fives)], fives)
            assert set(np.unique_counts(fives).counts) <= {5}
            if was_done:
                return sorted(set(fives))

    def compact():
        while not done.is_set():
            with contextlib.suppress(gemmd.StaleError):
                shared.compact()

    shared = gemmd.Index(gpu, name, 2)
    with ThreadPoolExecutor(5) as pool:
        compactor = pool.submit(compact)
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, range(2)))
        finally:
            done.set()
        compactor.result()
        for reader in readers:
            assert reader.result() == [*range(1, 30, 2), *range(1001, 1030, 2)]


def test_two_writers_get_distinct_ids(daemon, gpu, name):
    def write(writer):
        with gemmd.connect(daemon.endpoint, timeout=60) as own:
            index = gemmd.Index(own, name, 1)
            for value in range(writer, 80, 2):
                index.add([[value]])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(2)))
    assert sorted(gemmd.Index(gpu, name).reconstruct_n(0, 80)[:, 0]) == list(range(80))


def test_it_goes_on_in_a_child_and_after_a_restart(durable_daemon):
    with gemmd.connect(durable_daemon.endpoint, timeout=60) as gpu:
        index = gemmd.Index(gpu, "kept", 1, "l2")

        def assert_finds(ids):
            assert index.search([[0]], 4)[1].tolist() == [ids]

        index.add([[0], [1], [2]])
        index.remove_ids([0])
        assert_finds([1, 2, -1, -1])
        run_in_process("fork", lambda: (assert_finds([1, 2, -1, -1]), index.add([[0]])))
        assert_finds([3, 1, 2, -1])
        durable_daemon.kill()
        durable_daemon.start()
        assert_finds([3, 1, 2, -1])


def test_a_restart_in_the_middle_of_a_call_is_not_taken_for_a_lost_set(durable_daemon, monkeypatch):
    with gemmd.connect(durable_daemon.endpoint, timeout=60) as gpu:
        index = gemmd.Index(gpu, "interrupted", 1, "l2")

        def interrupt(*args):
            monkeypatch.undo()
            gemmd.Index(gpu, "interrupted").add([[9]])
            durable_daemon.kill()
            durable_daemon.start()
            return gpu.get(*args[1:])

        def interrupted(call):
            index.add([[1]])
            monkeypatch.setattr(gemmd.Connection, "get", interrupt)
            return call()

        assert interrupted(lambda: index.ntotal) == 2
        assert interrupted(lambda: index.search([[9]], 2))[1].tolist() == [[1, 3]]
        assert interrupted(lambda: index.reconstruct(5)).tolist() == [9]
        with pytest.raises(gemmd.DisconnectedError, match="the ids were removed"):
            interrupted(lambda: index.remove_ids([0]))
        assert index.ntotal == 7


def test_a_change_does_not_bring_a_removed_index_back(gpu, name):
    index = gemmd.Index(gpu, name, 1)
    index.add([[1]])
    gpu.remove(name)
    for change in (
        lambda: index.add([[2]]),
        lambda: index.add_with_ids([[2]], [7]),
        lambda: index.remove_ids([0]),
        lambda: gpu.open(name),
    ):
        with pytest.raises(gemmd.NotFoundError):
            change()


def test_ids_may_be_any_collection_unless_their_order_matters(gpu, name):
    index = gemmd.Index(gpu, name, 1)
    with pytest.raises(gemmd.InvalidError, match="a set has none"):
        index.add_with_ids([[1], [2]], {9, 8})
    index.add_with_ids([[1], [2], [3]], dict.fromkeys([9, 8, 7]).keys())
    assert index.reconstruct_batch(iter([7, 9])).tolist() == [[3], [1]]
    assert index.remove_ids({8, 9}) == 2


def test_an_add_and_the_next_search_move_only_the_new_rows(own_daemon):
    with gemmd.connect(own_daemon.endpoint, timeout=60) as gpu:
        index = gemmd.Index(gpu, "large", D, "l2")
        index.add(integers(100_000, D))
        index.remove_ids([0])
        moved = []
        for _ in range(20):
            index.add(integers(1, D))
            index.search(integers(1, D), 1)
            stats = gpu.stats()
            moved.append(
                stats["tenants"][0]["moved_bytes"] + stats["devices"][0]["set_copied_bytes"]
            )
        assert 0 < moved[-1] - moved[0] < 100_000  # Less than a byte for each old row.


def test_the_manual_runs(daemon, monkeypatch):
    monkeypatch.setenv("GEMMD_ENDPOINT", daemon.endpoint)
    exec("\n".join(code_blocks("docs/search.md", "python")), {})
