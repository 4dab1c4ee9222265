import numpy as np
from programs import assert_same, integers, save_safetensors


def test_files_of_any_format_are_appended(daemon):
    first, second = integers(3, 2), integers(4, 2)
    np.save("first", first)
    np.savetxt("second.csv", second, delimiter=",")
    daemon.run("append", "grown", "first.npy")
    daemon.run("append", "--dtype", "f32", "grown", "second.csv")
    assert_same(daemon.get("grown")[""], np.concatenate([first, second]))


def test_a_checkpoint_grows_its_tensors_and_a_name_picks_one(daemon):
    tensors = {"a": integers(2, 3), "b": integers(5, dtype="i8")}
    save_safetensors("both.safetensors", tensors)
    np.save("a", tensors["a"])
    daemon.run("put", "pair", "both.safetensors")
    daemon.run("append", "pair", "both.safetensors")
    daemon.run("append", "pair:a", "a.npy")
    grown = {"a": np.tile(tensors["a"], (3, 1)), "b": np.tile(tensors["b"], 2)}
    assert_same(daemon.get("pair"), grown)

    assert "has 2 tensors" in daemon.fail("append", "pair:a", "both.safetensors")
    assert "i64" in daemon.fail("append", "pair:b", "a.npy").replace("int64", "i64")
    assert_same(daemon.get("pair"), grown)


def test_a_set_that_an_append_makes_can_be_published(daemon):
    np.save("rows", integers(3, 2))
    daemon.run("append", "--publish", "open", "rows.npy")
    daemon.run("append", "closed", "rows.npy")
    assert "not published" in daemon.fail("append", "--publish", "closed", "rows.npy")
    rows = [line.split() for line in daemon.run("ls").splitlines()[1:]]
    access = {row[-1].partition("/")[2]: row[-3] for row in rows}
    assert (access["open"], access["closed"]) == ("published", "private")
