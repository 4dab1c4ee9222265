"""Ctrl-C is never lost or late, and leaks nothing."""

import concurrent.futures
import contextlib
import dis
import gc
import itertools
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal, endless_product, integers, paused
from daemons import wait_until

import gemmd

X = integers(8, 8)
PACKAGE = str(Path(gemmd.__file__).parent)


def remove_absent(gpu, _):
    with contextlib.suppress(gemmd.NotFoundError):
        gpu.remove("absent")


CALLS = {
    "connect": lambda gpu, _: gemmd.connect(gpu._link.settings.endpoint, timeout=600),
    "ping": lambda gpu, _: gpu.ping(),
    "stats": lambda gpu, _: gpu.stats(),
    "sets": lambda gpu, _: gpu.sets(),
    "open": lambda gpu, _: gpu.open("kept"),
    "remove": remove_absent,
    "tensor": lambda gpu, _: gpu.tensor((64, 64)),
    "empty": lambda gpu, _: gpu.empty((64, 64)),
    "put": lambda gpu, _: gpu.put(X),
    "put_set": lambda gpu, _: gpu.put({"a": X}, "replaced"),
    "get": lambda gpu, kept: gpu.get(kept),
    "get_column": lambda gpu, kept: gpu.get(kept[:, 0]),
    "matmul": lambda gpu, kept: gpu.matmul(X, kept),
    "grouped": lambda gpu, kept: gpu.grouped_matmul([X, X], [kept, kept]),
    "ragged": lambda gpu, kept: gpu.ragged_matmul(X, [kept], [8]),
    "result": lambda gpu, kept: gpu.matmul_async(X, kept).result(),
    "cancel": lambda gpu, kept: gpu.matmul_async(X, kept).cancel(),
    "close": lambda gpu, kept: (gpu.matmul_async(X, kept), gpu.close()),
}


def holdings(watcher):
    for name in {info.name for info in watcher.sets()}:
        watcher.remove(name)
    stats = watcher.stats()
    return [stats[name] for name in ("sessions", "tensor_bytes", "region_bytes", "set_bytes")]


@contextlib.contextmanager
def ctrl_c_when(condition):
    main = threading.get_ident()

    def interrupt():
        wait_until(condition)
        signal.pthread_kill(main, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            thread.start()
            yield raised
    finally:
        thread.join()
        signal.signal(signal.SIGINT, previous)


def is_stuck_in_gemmd():
    """A condition: the main thread is seen at one place in the package, many times in a row."""
    main, seen = threading.get_ident(), []

    def condition():
        frame = sys._current_frames()[main]
        while frame and not frame.f_code.co_filename.startswith(PACKAGE):
            frame = frame.f_back
        seen.append(frame and (frame.f_code, frame.f_lineno))
        return seen[-1] and seen[-5:] == seen[-1:] * 5

    return condition


@pytest.mark.timeout(60, method="thread")
@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_ends_a_wait_for_a_stalled_daemon(own_daemon, name):
    with gemmd.connect(own_daemon.endpoint) as watcher:
        gpu = gemmd.connect(own_daemon.endpoint, timeout=600)
        empty = holdings(watcher)
        kept = gpu.put(X, "kept")
        with paused(own_daemon), ctrl_c_when(is_stuck_in_gemmd()) as raised:
            CALLS[name](gpu, kept)
        if name == "close":
            gpu = gemmd.connect(own_daemon.endpoint)
            del raised  # A session lasts as long as a frame that uses it.
            gc.collect()
        else:
            assert_equal(gpu.matmul(X, kept), X @ X)
        kept.close()
        wait_until(lambda: holdings(watcher) == empty, 20)


@pytest.mark.timeout(120, method="thread")
@pytest.mark.parametrize("method", ["grouped_matmul", "grouped_matmul_async"])
def test_ctrl_c_ends_a_long_call(own_daemon, method):
    with gemmd.connect(own_daemon.endpoint) as gpu, gemmd.connect(own_daemon.endpoint) as watcher:
        arguments, futures = endless_product(gpu), []
        with ctrl_c_when(lambda: watcher.stats()["open_requests"] > 100):
            futures.append(getattr(gpu, method)(**arguments))
            concurrent.futures.wait(futures)
        assert all(future.cancel() for future in futures)
        assert_equal(gpu.matmul(X, X), X @ X)
        assert watcher.stats()["problems"] < 100


def interrupt_at(step, function):
    """Raises KeyboardInterrupt at the package's `step`th chance to handle a signal, if it has one.

    Those are the start of each function, and the end of each call.
    """
    chances, called = itertools.count(), {}

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        frame.f_trace_opcodes = True
        is_chance = event == "call" and not frame.f_code.co_flags & 0x20  # Not a generator's end.
        if event == "opcode":
            is_chance = called.get(id(frame), False)
            opcode = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            called[id(frame)] = opcode.startswith("CALL")
        elif event == "return":
            called.pop(id(frame), None)
        if is_chance and next(chances) == step:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    assert next(chances) <= step, "the KeyboardInterrupt was lost"
    return False


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"close"}))
def test_ctrl_c_at_any_moment_is_raised_and_leaks_nothing(own_daemon, name):
    with gemmd.connect(own_daemon.endpoint) as gpu:
        empty, kept = holdings(gpu), gpu.put(X, "kept")
        steps = 0
        while interrupt_at(steps, lambda: CALLS[name](gpu, kept)):
            steps += 1
        assert steps > 0
        assert_equal(gpu.matmul_async(X, kept).result(60), X @ X)
        kept.close()
        gc.collect()
        wait_until(lambda: holdings(gpu) == empty, 20)


def test_out_is_left_alone_once_ctrl_c_has_been_raised(own_daemon):
    with gemmd.connect(own_daemon.endpoint, timeout=2) as gpu:
        out = gpu.empty((8, 8))
        with paused(own_daemon):
            with ctrl_c_when(is_stuck_in_gemmd()):
                gpu.matmul(X, X, out=out)
            out[...] = 7
        gpu.matmul(X, X)
        assert_equal(out, np.full((8, 8), 7))
