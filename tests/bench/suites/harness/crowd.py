"""Processes that each hold an object, and call its methods at the same time when they are asked."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

import torch

from .processes import die_with_parent
from .sides import Side

Recipe = Callable[[], object]
NO_CUDA = {"CUDA_VISIBLE_DEVICES": ""}


def _serve(pipe: Connection) -> None:
    """Messages are plain pickles, since multiprocessing's own would share a tensor's memory."""
    die_with_parent()
    torch.set_num_threads(1)
    try:
        member = pickle.loads(pipe.recv_bytes())()
        while True:
            method, arguments = pickle.loads(pipe.recv_bytes())
            pipe.send_bytes(pickle.dumps(getattr(member, method)(*arguments)))
    except Exception as error:
        traceback.print_exc()
        pipe.send_bytes(pickle.dumps(error))
        signal.pause()  # It stays until it is killed, so that a question can still be sent.


class Crowd(contextlib.AbstractContextManager):
    """A process for each recipe, which makes its object. `start` is "spawn" or "fork"."""

    def __init__(self, recipes: Sequence[Recipe], variables: Mapping[str, str], start: str) -> None:
        context = multiprocessing.get_context(start)
        self._pipes, self._processes = [], []
        for _ in recipes:
            pipe, far_end = context.Pipe()
            self._pipes.append(pipe)
            self._processes.append(context.Process(target=_serve, args=(far_end,)))
            with mock.patch.dict(os.environ, variables):  # Before any import can start CUDA.
                self._processes[-1].start()
            far_end.close()
        for pipe, recipe in zip(self._pipes, recipes, strict=True):
            pipe.send_bytes(pickle.dumps(recipe))

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()

    def ask(self, method: str, *arguments: object) -> list[Any]:
        """Each one's answer. What one of them raises is raised here."""
        for pipe in self._pipes:
            pipe.send_bytes(pickle.dumps((method, arguments)))
        answers = [pickle.loads(pipe.recv_bytes()) for pipe in self._pipes]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def time(self, method: str, window_s: float) -> float:
        """Seconds for an operation of all together, where the method gives those of one alone."""
        return 1 / sum(1 / seconds for seconds in self.ask(method, window_s))

    def side(self) -> Side:
        """Where each one's object is a side."""
        return Side(partial(self.time, "time"), partial(self.ask, "check"))
