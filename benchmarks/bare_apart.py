"""A bare recipe in a process of its own, so that several can switch at once."""

import multiprocessing

from benchmarks.loopback import PATIENCE_S
from benchmarks.stage import on_loopback


class BareApart:
    def __init__(self, recipe):
        spawning = multiprocessing.get_context("spawn")
        self._pipe, self._far_end = spawning.Pipe()
        self._process = spawning.Process(target=_obey, args=(recipe, self._far_end))

    def __enter__(self):
        self._process.start()
        self._far_end.close()
        self.target = self._answer()
        return self

    def __exit__(self, *_):
        self._pipe.send(False)
        self._process.join(PATIENCE_S)

    def switch(self):
        self._pipe.send(True)
        self._answer()

    def _answer(self):
        if not self._pipe.poll(2 * PATIENCE_S):
            raise TimeoutError("the bare recipe does not answer")
        return self._pipe.recv()


def _obey(recipe, pipe):
    with on_loopback(recipe) as bare:
        pipe.send(bare.target)
        while pipe.recv():
            pipe.send(bare.switch())
