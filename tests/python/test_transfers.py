"""A transfer moves what its view needs, bit for bit."""

import select
import socket
import threading

import numpy as np
import pytest

import gemmd


class Relay:
    """A socket in front of the daemon's, which counts the bytes of one connection."""

    def __init__(self, daemon, path):
        self.endpoint, self.passed_bytes = f"ipc://{path}", 0
        listener = socket.create_server(str(path), family=socket.AF_UNIX)
        target = daemon.endpoint.removeprefix("ipc://")
        threading.Thread(target=self._serve, args=(listener, target), daemon=True).start()

    def _serve(self, listener, target):
        with listener, listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
            far.connect(target)
            while True:
                ready = select.select([near, far], [], [])[0][0]
                try:
                    data = ready.recv(1 << 16)
                    self.passed_bytes += len(data)
                    (far if ready is near else near).sendall(data)
                except ConnectionError:
                    return
                if not data:
                    return


def random_bits(shape, dtype):
    """With NaNs of every payload, negative zeros and denormals."""
    size_bytes = np.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(2).bytes(size_bytes), dtype).reshape(shape).copy()


@pytest.mark.parametrize(
    ("dtype", "key"),
    [
        (np.float32, np.s_[:, 0]),
        (np.float32, np.s_[::-16, 5::16]),
        (np.float64, np.s_[::100]),
        (np.float16, np.s_[:, 1]),
        (np.float16, np.s_[:, 8:24]),
        (np.uint8, np.s_[::2, 3:8]),
    ],
)
def test_the_gaps_of_a_view_do_not_move(daemon, tmp_path, dtype, key):
    relay, array = Relay(daemon, tmp_path / "relay"), random_bits((512, 4096), dtype)
    with gemmd.connect(relay.endpoint, shared_memory=False, timeout=60) as gpu:
        tensor = gpu.put(array)
        for transfer in (gpu.get, lambda view: gpu.put(array[key], out=view)):
            before = relay.passed_bytes
            transfer(tensor[key])
            envelopes_bytes = 128 * len(array)
            assert 0 <= relay.passed_bytes - before - array[key].nbytes < envelopes_bytes


def random_key(random, shape):
    def item(size):
        if random.random() < 0.2:
            return int(random.integers(size))
        start = None if random.random() < 0.5 else int(random.integers(size))
        return slice(start, None, int(random.choice([1, 1, 1, 2, 3, -1, -2])))

    return tuple(map(item, shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_any_view_is_read_and_written_bit_for_bit(gpu, dtype):
    random, array = np.random.default_rng(3), random_bits((3, 4, 5, 8), dtype)
    tensor = gpu.put(array)
    for turn in range(60):
        key = (*random_key(random, array.shape), ...)
        ours, theirs = (tensor[key].T, array[key].T) if turn % 2 else (tensor[key], array[key])
        assert gpu.get(ours).tobytes() == gpu.get_async(ours).result(60).tobytes()
        assert gpu.get(ours).tobytes() == theirs.tobytes()
        theirs[...] = np.frombuffer(random.bytes(theirs.nbytes), dtype).reshape(theirs.shape)
        gpu.put_async(theirs.copy(), out=ours)
        assert gpu.get(tensor).tobytes() == array.tobytes()


def test_a_long_column_of_a_narrow_type_is_read_in_words(daemon, tmp_path):
    relay, array = Relay(daemon, tmp_path / "relay"), random_bits((100_000, 32), np.float16)
    with gemmd.connect(relay.endpoint, shared_memory=False, timeout=60) as gpu:
        column = gpu.put(array)[:, 3]
        before = relay.passed_bytes
        assert gpu.get(column).tobytes() == array[:, 3].tobytes()
        assert relay.passed_bytes - before < 5 * len(array)


def test_a_read_stops_at_the_end_of_a_tensor_that_ends_within_a_word(gpu):
    array = random_bits((9,), np.uint8)
    assert gpu.get(gpu.put(array)[::4]).tobytes() == array[::4].tobytes()


def test_a_view_of_very_many_narrow_runs_is_read_with_gaps_and_not_written(gpu):
    array = random_bits((300, 900), np.float16)
    tensor = gpu.put(array)
    assert gpu.get(tensor[:, ::3]).tobytes() == array[:, ::3].tobytes()
    with pytest.raises(gemmd.UnsupportedError, match="whole rows"):
        gpu.put(array[:, ::3], out=tensor[:, ::3])
