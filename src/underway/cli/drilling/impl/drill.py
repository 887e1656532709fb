"""This module is the caller's side of a drill."""

import contextlib
import itertools
import selectors
import subprocess
import sys
import threading
import time
from typing import IO, Self, cast

import msgspec

from underway.cli.drilling.impl.messages import Answer, Call, Operation, Reply, Settings
from underway.cli.drilling.types import Patience, Result, Trace
from underway.core import Refused, Unavailable
from underway.drivers import capable
from underway.drivers.capabilities import Endpoint

_EXIT_S = 5.0


class Drill:
    """A drill has four clients write from `__enter__` on, in a process that the caller cannot slow down.

    That process has the network namespace of the thread that enters.
    """

    _process: subprocess.Popen[bytes]

    def __init__(
        self,
        driver: str,
        target: Endpoint,
        *,
        confirm: bool = False,
        patience: Patience = Patience(),  # noqa: B008 - it is frozen
    ) -> None:
        """With `confirm`, a write counts as acknowledged only once a standby has it."""
        capable(lambda each: each.drill, driver, "drill")
        self._settings = Settings(driver, target, confirm, patience)
        # The writer bounds its own waits. This longer bound is for a writer that is stuck.
        self._answer_s = patience.start_s + patience.read_back_s + patience.delete_s + 8 * patience.reply_s
        self._numbers = itertools.count()
        self._one_caller = threading.Lock()

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "underway.cli.drilling.impl.writer_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # The terminal's Ctrl-C is the caller's to deal with.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        try:
            self._send(self._settings)
            self._call("start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._requests.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_S)
        finally:
            self._process.kill()
            self._process.wait()
            self._replies.close()

    def progress(self) -> Result:
        """Return the figures so far. Nothing has been read back yet, so `lost` is 0."""
        return cast(Result, self._call("progress"))

    def lap(self) -> float:
        """Wait for one more acknowledged write, then return the longest pause since the last lap, in ms.

        If none comes within `Patience.reply_s`, the pause so far counts.
        """
        return cast(float, self._call("lap"))

    def trace(self) -> Trace:
        """Return the latencies so far. An unanswered write counts with the time that it has waited."""
        return cast(Trace, self._call("trace"))

    def stop_writing(self) -> None:
        """Return once the writes under way have been answered or have timed out."""
        self._call("stop_writing")

    def finish(self, target: Endpoint | None = None) -> Result:
        """Stop writing, read back through `target` or the first one, and delete what the drill wrote."""
        return cast(Result, self._call("finish", target))

    def _call(self, operation: Operation, target: Endpoint | None = None) -> Answer:
        with self._one_caller:
            number = next(self._numbers)
            self._send(Call(number, operation, target))
            reply = self._receive(number)
        if reply.unavailable is not None:
            raise Unavailable(reply.unavailable)
        if reply.refused is not None:
            raise Refused(reply.refused)
        return reply.value

    def _send(self, message: Settings | Call) -> None:
        try:
            self._requests.write(msgspec.json.encode(message) + b"\n")
        except BrokenPipeError as error:
            raise Unavailable("the drill's writer has ended") from error

    def _receive(self, number: int) -> Reply:
        deadline = time.monotonic() + self._answer_s
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            while selector.select(deadline - time.monotonic()):
                line = self._replies.readline()
                if not line:
                    raise Unavailable("the drill's writer has ended")
                reply = msgspec.json.decode(line, type=Reply)
                if reply.number == number:
                    return reply
        raise Unavailable("the drill's writer does not answer")
