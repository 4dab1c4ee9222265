"""Sets in their files: what the daemon reads and holds, and files that change under it."""

import contextlib
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from daemons import BUILD, DEVICE, Daemon, wait_until
from safetensors.numpy import load_file, save_file

import gemmd

MIB = 1 << 20


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def control(daemon, *words):
    command = [BUILD / "bin/gemmctl", "--endpoint", daemon.endpoint, *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def figure(daemon, file, name):
    text = Path(f"/proc/{daemon.process.pid}/{file}").read_text()
    return int(re.search(rf"{name}:\s*(\d+)", text)[1])


def bytes_read(daemon):
    return figure(daemon, "io", "rchar")


def versions(gpu):
    return {info.name.split("/")[1]: info.version for info in gpu.sets()}


@contextlib.contextmanager
def serve(state=None, config=""):
    config = "[daemon]\n" + (f"state_dir = {state}\n" if state else "") + config
    with Daemon(config) as daemon, gemmd.connect(daemon.endpoint, timeout=60) as gpu:
        yield daemon, gpu


def restart(daemon):
    daemon.kill()
    daemon.start()
    return gemmd.connect(daemon.endpoint, timeout=60)


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(-5, os.SEEK_END)
        file.write(b"\x55")


def truncate(path):
    os.truncate(path, path.stat().st_size - 5)


def replace(path):
    other = path.with_name("other")
    shutil.copy(path, other)
    overwrite(other)
    other.rename(path)


def put_a_pipe_there(path):
    path.unlink()
    os.mkfifo(path)


CHANGES = [overwrite, truncate, replace, Path.unlink, put_a_pipe_there]


def uses(gpu, w):
    """Each way in which bytes leave a set, with what it gives for an array."""
    x = integers(2, w.shape[0])
    region = gpu.empty(w.shape)
    return [
        (lambda: gpu.get(w), lambda array: array),
        (lambda: gpu.get(w, out=region), lambda array: array),
        (lambda: gpu.matmul(x, w), lambda array: x @ array),
        (
            lambda: gpu.matmul(x[:, ::2], w[::2, ::3]),
            lambda array: x[:, ::2] @ array[::2, ::3],
        ),
    ]


def assert_right(gpu, w, array):
    for use, expect in uses(gpu, w):
        assert np.array_equal(use(), expect(array))


def assert_refused(gpu, w):
    for use, _ in uses(gpu, w):
        with pytest.raises(gemmd.StorageError, match=r"tensor 'w'.* its file"):
            use()


@pytest.mark.parametrize("change", CHANGES)
def test_a_loaded_file_that_changes_gives_the_old_bytes_or_an_error(tmp_path, change):
    array, path = integers(1001, 700), tmp_path / "model.safetensors"
    save_file({"a": array[:5], "w": array}, path)
    with serve(config=f"load = m={path}\n") as (daemon, gpu):
        model = gpu.open("system/m")
        assert np.array_equal(gpu.get(model["w"]), array)
        change(path)
        if change in (overwrite, truncate):
            assert_refused(gpu, model["w"])
            assert f"cannot be read from {path}" in daemon._log()
            assert np.array_equal(gpu.get(model["a"]), array[:5])
            save_file({"a": array[:5], "w": array}, tmp_path / "again")
            assert control(daemon, "load", "m", tmp_path / "again").returncode == 0
        assert_right(gpu, model["w"], array)


@pytest.mark.parametrize("change", CHANGES)
def test_a_stored_file_that_changes_gives_an_error_until_it_is_put_again(tmp_path, change):
    array = integers(1001, 700)
    with serve(tmp_path) as (_, gpu):
        w = gpu.put({"w": array}, "m")["w"]
        (path,) = (tmp_path / "sets").iterdir()
        change(path)
        assert_refused(gpu, w)
        if change is not overwrite:
            with pytest.raises(gemmd.StorageError, match="removed, replaced or cut short"):
                gpu.append("m:w", array[:1])
        if change is put_a_pipe_there:
            with pytest.raises(gemmd.StorageError, match="will not destroy"):
                gpu.put({"w": array}, "m")
            path.unlink()
        gpu.put({"w": array}, "m")
        assert_right(gpu, w, array)
        assert_right(gpu, gpu.append("m:w", array[:3]), np.vstack([array, array[:3]]))


@pytest.mark.parametrize("rows", [2, 5000])
def test_a_file_that_is_restored_beside_a_running_daemon_is_kept(tmp_path, rows):
    old, new = integers(3, 1000), integers(rows, 1000)
    with serve(tmp_path) as (_, gpu):
        gpu.put({"w": old}, "m")
        (path,) = (tmp_path / "sets").iterdir()
        backup = path.read_bytes()
        gpu.remove("m")
        path.write_bytes(backup)
        for change in (gpu.append, lambda name, content: gpu.put(content, name)):
            with pytest.raises(gemmd.StorageError, match="restart it if the file is new"):
                change("m", {"w": new})
        assert list(path.parent.iterdir()) == [path]
    with serve(tmp_path) as (_, gpu):
        assert np.array_equal(gpu.get(gpu.open("m")["w"]), old)


def test_a_restart_reads_no_tensors_and_finds_damage_on_first_use(tmp_path):
    array, state = integers(5000, 1000), tmp_path / "state"
    np.save(tmp_path / "loaded.npy", array)
    with serve(state, f"load = loaded={tmp_path / 'loaded.npy'}\n") as (daemon, gpu):
        gpu.put({"a": array[:9].astype(np.int8), "w": array}, "put")
        (path,) = (state / "sets").iterdir()
        assert np.array_equal(load_file(path)["w"], array)
        gpu.put(array, "grown")
        gpu.append("grown", array)
        before = versions(gpu)
        overwrite(path)
        with restart(daemon) as later:
            assert bytes_read(daemon) < array.nbytes / 10
            assert versions(later) == before
            assert np.array_equal(later.get("grown"), np.vstack([array, array]))
            assert np.array_equal(later.get("system/loaded"), array)
            with pytest.raises(gemmd.StorageError, match="changed or damaged"):
                later.get("put:w")

        np.save(tmp_path / "loaded.npy", array + 1)
        with restart(daemon) as later:
            assert np.array_equal(later.get("system/loaded"), array + 1)


def test_the_same_history_has_the_same_versions_wherever_it_lies(tmp_path):
    arrays = {"z": integers(5000, 1000), "a": np.arange(3, dtype=np.int8)}
    save_file(arrays, tmp_path / "model.safetensors")
    histories = []
    for state in (None, tmp_path / "state"):
        with serve(state, f"load = loaded={tmp_path}\n") as (_, gpu):
            history = [versions(gpu)["loaded"], gpu.put(arrays, "m").version]
            history += [
                gpu.append("m", arrays).version,
                gpu.append("m", {"a": arrays["a"]}).version,
            ]
            history += [
                gpu.append("m", {"a": arrays["a"][:0]}).version,
                gpu.append("n", arrays).version,
            ]
            histories.append(history)
    loaded, put, second, third, no_rows, created = histories[0]
    assert histories[1] == histories[0]
    assert loaded == put == created and third == no_rows and len({put, second, third}) == 3


def test_handles_keep_sets_that_have_been_replaced_or_removed(tmp_path):
    arrays = [integers(300, 200, seed=seed) for seed in range(3)]
    with serve(tmp_path) as (_, gpu):
        held = [
            gpu.put(arrays[0], "m"),
            gpu.append("m", arrays[1]),
            gpu.put(arrays[2], "m"),
        ]
        gpu.remove("m")
        for w, array in zip(held, [arrays[0], np.vstack(arrays[:2]), arrays[2]], strict=True):
            assert_right(gpu, w, array)
        gpu.close()
        wait_until(lambda: not [path for path in tmp_path.glob("*/*")])


def test_sets_larger_than_the_daemons_memory_are_put_loaded_and_read(tmp_path):
    array = np.arange(48 * MIB, dtype=np.int32).reshape(-1, 1024)
    np.save(tmp_path / "large.npy", array)
    with serve(tmp_path / "state", "max_host_bytes = 64MiB\n") as (daemon, gpu):
        assert control(daemon, "load", "large", tmp_path / "large.npy").returncode == 0
        gpu.put(array, "large")
        assert np.array_equal(
            gpu.get(gpu.append("large", array)[len(array) - 1 :][:3])[1:], array[:2]
        )
        assert np.array_equal(gpu.get("system/large"), array)
        if DEVICE == "cpu" and not os.environ.get("GEMMD_TEST_SANITIZE"):
            assert figure(daemon, "status", "VmHWM") * 1024 < array.nbytes
        (own,) = (tenant for tenant in gpu.stats()["tenants"] if tenant["name"] != "system")
        assert 0 < own["set_bytes"] - 2 * array.nbytes < MIB


@pytest.mark.parametrize("turn", [np.asfortranarray, lambda array: array.astype(">f4")])
def test_a_file_that_must_be_reordered_is_held_in_memory(tmp_path, turn):
    array, path = integers(300, 200), tmp_path / "w.npy"
    np.save(path, turn(array))
    np.save(tmp_path / "large.npy", turn(np.zeros((4096, 8192), np.float32)))
    with serve(config=f"max_host_bytes = 100MiB\nload = m={path}\n") as (daemon, gpu):
        truncate(path)
        refusal = control(daemon, "load", "m", tmp_path / "large.npy").stderr
        assert "has 134217728 bytes, but there is room for" in refusal
        assert_right(gpu, gpu.open("system/m"), array)


@pytest.mark.parametrize("action", ["put(np.zeros((4, 1 << 30), 'i1'), 'm')", "get('system/m')"])
def test_a_client_that_dies_in_a_long_stream_leaves_nothing(tmp_path, action):
    np.lib.format.open_memmap(tmp_path / "m.npy", "w+", np.int8, (64 * MIB,))
    script = "import gemmd, sys, numpy as np\n"
    script += f"gpu = gemmd.connect(sys.argv[1], shared_memory=False)\nwhile True: gpu.{action}"
    with serve(tmp_path / "state", f"load = m={tmp_path / 'm.npy'}\n") as (daemon, gpu):

        def held(figure):
            return sum(each[figure] for each in gpu.stats()["tenants"] if each["name"] != "system")

        drafts = (tmp_path / "state/sets").iterdir
        with subprocess.Popen([sys.executable, "-c", script, daemon.endpoint]) as client:
            try:
                wait_until(lambda: held("flight_bytes") or any(p.stat().st_size for p in drafts()))
            finally:
                client.kill()
        wait_until(lambda: held("flight_bytes") == held("set_bytes") == 0 and not list(drafts()))


def test_a_listed_set_streams_to_disk(tmp_path):
    values = integers(17000, 300)
    arrays = {f'"{index}"': row for index, row in enumerate(values)}
    with serve(tmp_path) as (daemon, gpu):
        version = gpu.put(arrays, "m").version
        shutil.rmtree(tmp_path / "digests")
        with restart(daemon) as later:
            assert later.open("m").version == version
            assert np.array_equal(later.get('m:"16999"'), values[-1])


def test_many_tensors_take_no_more_memory_than_is_charged(tmp_path):
    count, value = 50_000, np.zeros(1, np.int32)
    with serve(tmp_path / "state") as (daemon, gpu):
        most_kib = figure(daemon, "status", "VmHWM") + count  # Each is charged 1 KiB.
        gpu.put({f"model.layers.{index}.weight": value for index in range(count)}, "many")
        assert figure(daemon, "status", "VmHWM") < most_kib
        restart(daemon).close()
        assert figure(daemon, "status", "VmRSS") < most_kib


def test_there_may_be_more_sets_and_shards_than_descriptors(tmp_path, monkeypatch):
    count = 600
    homes = {f"t{index}": f"{index}.safetensors" for index in range(count)}
    for index, (name, home) in enumerate(homes.items()):
        save_file({name: np.array([index])}, tmp_path / home)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    config = f"[daemon]\nstate_dir = {tmp_path / 'state'}\nload = m={tmp_path}\n"
    start = subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda words, **options: start(["prlimit", "-n500", *words], **options),
    )
    with Daemon(config) as daemon:
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE) == (
            500,
            500,
        )
        with gemmd.connect(daemon.endpoint, timeout=60) as gpu:
            replaced = [gpu.put(np.array([index]), "same") for index in range(count)]
            model = gpu.open("system/m")
            for index, held in enumerate(replaced):
                assert gpu.get(held) == gpu.get(model[f"t{index}"]) == index


@pytest.mark.parametrize("view", [lambda w: w, lambda w: w[:, ::2]], ids=["whole", "repacked"])
@pytest.mark.parametrize("is_stored", [False, True])
def test_only_appended_rows_travel_to_the_device(tmp_path, view, is_stored):
    array, x = integers(3000, 64), integers(2, view(np.empty((1, 64))).shape[1])
    with serve(tmp_path if is_stored else None) as (_, gpu):
        held = []
        for end in range(1000, len(array) + 1, 10):
            held.append(gpu.append("m", array[end - 10 if held else 0 : end]))
            for w in (held[-1], held[len(held) // 2]):
                assert np.array_equal(gpu.matmul(x, view(w).T), x @ view(array[: w.shape[0]]).T)
        (device,) = gpu.stats()["devices"]
        assert device["set_copied_bytes"] < 4 * view(array).nbytes
        assert device["tensor_bytes"] < 2.1 * view(array).nbytes


def test_products_in_flight_keep_the_copy_that_an_append_outgrows(daemon, gpu):
    array, x = integers(4096, 256), integers(64, 256)
    ends = [16 << step for step in range(9)]
    with gemmd.connect(daemon.endpoint, timeout=60) as writer:
        futures = []
        for first, end in zip([0, *ends], ends, strict=False):
            writer.append("outgrown", array[first:end])
            w = gpu.open("outgrown")
            futures += [(end, gpu.matmul_async(x, w.T)) for _ in range(8)]
        for end, future in futures:
            assert np.array_equal(future.result(), x @ array[:end].T)


def test_spare_room_gives_way_to_the_quota():
    array, x = integers(1024, 1024), integers(1, 1024)
    with serve(config=f"[tenant uid-{os.getuid()}]\nmax_device_bytes = 4200KiB\n") as (
        _,
        gpu,
    ):
        gpu.put(array[:1000], "m")
        assert np.array_equal(gpu.matmul(x, gpu.append("m", array[1000:]).T), x @ array.T)


def test_a_repack_larger_than_a_band_is_right(tmp_path):
    array, x = integers(4100, 8400), integers(1, 4100)
    with serve(tmp_path) as (_, gpu):
        w = gpu.put(array, "m")
        assert np.array_equal(gpu.matmul(x, w[::-1, ::2]), x @ array[::-1, ::2])
