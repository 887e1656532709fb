"""This is the writer's process, which runs a drill's clients until their data has been deleted.

The process lives while its standard input is open, and so ends with its parent.
"""

import contextlib
import gc
import logging
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from underway.cli.drilling.impl.client import Client
from underway.cli.drilling.impl.messages import Answer, Call, Reply, Settings
from underway.cli.drilling.impl.recorder import Recorder
from underway.cli.drilling.impl.tally import Tally
from underway.cli.drilling.types import Result
from underway.core import Backoff, Refused, Unavailable
from underway.drivers import capable
from underway.drivers.capabilities import Connection, Endpoint, ErrorReply

T = TypeVar("T")

_CLIENTS = range(4)
_CLEAN_UP_S = 2.0


class Writer:
    def __init__(self, settings: Settings) -> None:
        self._target = settings.target
        self._patience = settings.patience
        self._open = capable(lambda each: each.drill, settings.driver, "drill")
        self._id = secrets.token_hex(8)
        self._tally = Tally(len(_CLIENTS))
        self._recorder = Recorder(time.monotonic)
        connect = partial(self._connect, self._target)
        clients = [
            Client(index, connect, settings.confirm, self._tally, self._recorder) for index in _CLIENTS
        ]
        self._threads = [threading.Thread(target=client.run, daemon=True) for client in clients]
        self._finished: Result | None = None
        self._finishing = threading.Lock()

    def answer(self, call: Call) -> Answer:
        match call.operation:
            case "start":
                for thread in self._threads:
                    thread.start()
                self._tally.wait_for_start(self._patience.start_s)
                self._recorder.forget()
            case "progress":
                return self._tally.result(lost=0)
            case "lap":
                return self._tally.lap_ms(self._patience.reply_s)
            case "trace":
                return self._recorder.trace()
            case "stop_writing":
                self._stop_writing()
            case "finish":
                return self._finish(call.target or self._target)
        return None

    def abandon(self) -> None:
        """Stop an unfinished drill, and make one attempt to delete its data."""
        if self._finished is None:
            self._stop_writing()
            with contextlib.suppress(Unavailable, Refused):
                self._persist(self._delete, self._target, 0)

    def _connect(self, target: Endpoint) -> Connection:
        return self._open(target, self._id, self._patience.reply_s)

    def _stop_writing(self) -> None:
        """Wait for the writes under way, which could otherwise bring a deleted key back."""
        self._tally.stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._recorder.stop()

    def _finish(self, target: Endpoint) -> Result:
        # A second reading would find the keys deleted, and call everything lost.
        with self._finishing:
            if self._finished is None:
                self._stop_writing()
                lost = self._persist(self._count_lost, target, self._patience.read_back_s)
                self._finished = self._tally.result(lost)
                try:
                    self._persist(self._delete, target, self._patience.delete_s)
                except (Unavailable, Refused) as error:
                    logging.getLogger("drill").warning("the data of drill %s remains: %s", self._id, error)
            return self._finished

    def _count_lost(self, connection: Connection) -> int:
        return sum(self._tally.count_missing(client, connection.read(client)) for client in _CLIENTS)

    def _delete(self, connection: Connection) -> None:
        for client in _CLIENTS:
            connection.delete(client)

    def _persist(self, job: Callable[[Connection], T], target: Endpoint, for_s: float) -> T:
        deadline = time.monotonic() + for_s
        backoff = Backoff(first_s=0.02, cap_s=0.5)
        while True:
            try:
                with contextlib.closing(self._connect(target)) as connection:
                    return job(connection)
            except (Unavailable, ErrorReply) as error:
                if isinstance(error, ErrorReply) and error.lasting:
                    raise Refused(str(error)) from error
                if time.monotonic() >= deadline:
                    raise Unavailable(str(error)) from error
            time.sleep(backoff.next_s())


def main() -> None:
    writer = Writer(msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings))
    # A full collection over the imported modules would be measured as a pause.
    gc.freeze()
    # The work is done in other threads, so that this one notices the end of the input at once.
    for line in sys.stdin.buffer:
        call = msgspec.json.decode(line, type=Call)
        threading.Thread(target=_reply, args=(writer, call), daemon=True).start()
    cleaning = threading.Thread(target=writer.abandon, daemon=True)
    cleaning.start()
    cleaning.join(_CLEAN_UP_S)


def _reply(writer: Writer, call: Call) -> None:
    try:
        reply = Reply(call.number, writer.answer(call))
    except Unavailable as error:
        reply = Reply(call.number, unavailable=str(error))
    except Refused as error:
        reply = Reply(call.number, refused=str(error))
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), msgspec.json.encode(reply) + b"\n")


if __name__ == "__main__":
    main()
