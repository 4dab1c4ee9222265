"""A layer's long lists of weights are described to the daemon once."""

import contextlib
import socket
import threading

import numpy as np
import pytest
from checks import assert_equal, integers, wide
from daemons import Daemon
from ml_dtypes import bfloat16

import gemmd

EXPERTS = 128


class Relay:
    """Passes one connection on to a daemon, and counts what its client sends."""

    def __init__(self, endpoint):
        self.port, self.sent_bytes = int(endpoint.rpartition(":")[2]), 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with self.listener.accept()[0] as client, self.listener:
            daemon = socket.create_connection(("127.0.0.1", self.port))
            threading.Thread(target=self.pump, args=(daemon, client, 0), daemon=True).start()
            self.pump(client, daemon, 1)
            daemon.close()

    def pump(self, source, sink, weight):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.sent_bytes += weight * len(data)
                sink.sendall(data)


def put_experts(gpu, dtype=np.float32):
    values = integers(EXPERTS, 4, 4, dtype=dtype)
    model = gpu.put({f"{i:03}": expert for i, expert in enumerate(values)}, "experts")
    return wide(values), list(model.values())


def assert_twice_through(gpu, values, experts, chosen, dtype=np.float32):
    x = integers(1, 4, dtype=dtype)
    result = gpu.moe(x, [[chosen]], [[1]], experts, experts, out_dtype=np.float32)
    assert_equal(result, wide(x) @ values[chosen] @ values[chosen])


@pytest.mark.parametrize("quantized", [False, True])
def test_a_list_is_not_sent_again(quantized):
    with (
        Daemon(tcp=True) as daemon,
        gemmd.connect((relay := Relay(daemon.tcp_endpoint)).endpoint) as gpu,
    ):
        values, experts = put_experts(gpu, np.int8 if quantized else np.float32)
        if quantized:
            one = gpu.put(np.ones((), np.float32), "one")
            experts = [gemmd.Quantized("int8", codes, one) for codes in experts]
        sizes = []
        for chosen in (0, 5, 127):
            before = relay.sent_bytes
            assert_twice_through(
                gpu, values, experts, chosen, bfloat16 if quantized else np.float32
            )
            gpu.ping()
            sizes.append(relay.sent_bytes - before)
    assert sizes[0] > 20 * EXPERTS
    assert max(sizes[1:]) < 400


def test_lists_that_differ_anywhere_are_told_apart_and_old_ones_make_way(gpu):
    values, experts = put_experts(gpu)
    for first in (*range(2200), *range(20)):
        order = [first % EXPERTS, first // EXPERTS, *range(14)]
        assert_twice_through(gpu, values[order], [experts[i] for i in order], first % 2)


@pytest.mark.parametrize("quantized", [False, True])
def test_other_views_of_the_same_tensors_are_told_apart(gpu, quantized):
    values, experts = put_experts(gpu, np.int8 if quantized else bfloat16)
    if quantized:
        one = gpu.put(np.ones((), np.float32), "one")
        experts = [gemmd.Quantized("int8", codes, one) for codes in experts]
    views = (lambda w: w, lambda w: w.T, lambda w: w[:2, :2], lambda w: w[2:, :2])
    for view in 2 * views:
        weight, listed = view(values[3]), [view(each) for each in experts]
        x = integers(1, len(weight), dtype=bfloat16)
        result = gpu.moe(x, [[3]], [[1]], listed, listed, out_dtype=np.float32)
        assert_equal(result, wide(x) @ weight @ weight)


def test_a_list_works_after_its_session_has_ended(own_daemon):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        values, experts = put_experts(gpu)
        for _ in range(2):
            assert_twice_through(gpu, values, experts, 3)
        own_daemon.kill()
        own_daemon.start()
        with contextlib.suppress(gemmd.DisconnectedError):
            gpu.ping()
        gpu.put(
            {f"{i:03}": expert for i, expert in enumerate(values.astype(np.float32))}, "experts"
        )
        for _ in range(3):
            assert_twice_through(gpu, values, experts, 3)
