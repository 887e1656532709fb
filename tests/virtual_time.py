"""An event loop whose clock jumps to the next timer, so that a long wait costs nothing."""

import asyncio
import functools
import selectors


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return super().select(0)


class VirtualLoop(asyncio.SelectorEventLoop):
    """Not for sockets, threads or processes: it never waits for them."""

    def __init__(self):
        self._timeline = _Selector()
        super().__init__(self._timeline)

    def time(self):
        return self._timeline.now


def in_virtual_time(test):
    """Makes a plain test of a coroutine function."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            return runner.run(test(*args, **kwargs))

    return run


def now():
    return asyncio.get_running_loop().time()
