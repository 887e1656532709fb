"""This module implements one of the drill's writing clients."""

import contextlib
import time
from collections.abc import Callable

from underway.cli.drilling.impl.recorder import Recorder
from underway.cli.drilling.impl.tally import Tally
from underway.core import Unavailable
from underway.drivers.capabilities import Closed, Connection, ErrorReply

_WRITE_EVERY_S = 0.002
_RECONNECT_AFTER_S = 0.005
# This allows three days of writing, and bounds the client's bitmap at 16 MiB.
_MAX_WRITES = 2**27


class Client:
    """A client stays connected through error replies, so that a session left on a demoted engine shows."""

    def __init__(
        self, index: int, connect: Callable[[], Connection], confirm: bool, tally: Tally, recorder: Recorder
    ) -> None:
        self._index = index
        self._connect = connect
        self._confirm = confirm
        self._tally = tally
        self._recorder = recorder
        # No number is used twice: a repeated write would cover up the loss of the first.
        self._numbers = iter(range(_MAX_WRITES))
        self._last_attempt_failed = False

    def run(self) -> None:
        connected_before = False
        while not self._tally.stopped:
            if connection := self._attempt_to_connect():
                if connected_before:
                    self._tally.count("reconnects")
                connected_before = True
                with contextlib.closing(connection):
                    self._write_until_lost(connection)
            time.sleep(_RECONNECT_AFTER_S)

    def _attempt_to_connect(self) -> Connection | None:
        try:
            connection = self._connect()
        except (Unavailable, ErrorReply) as error:
            self._tally.explain(str(error), lasting=isinstance(error, ErrorReply) and error.lasting)
            # A switchover cuts every session once, also one that is too young to have had a reply.
            if self._last_attempt_failed or not isinstance(error, Closed):
                self._tally.count("refused")
            self._last_attempt_failed = True
            return None
        self._last_attempt_failed = False
        return connection

    def _write_until_lost(self, connection: Connection) -> None:
        for number in self._numbers:
            if self._tally.stopped:
                return
            self._recorder.attempt(self._index)
            try:
                if connection.write(self._index, number, self._confirm):
                    self._recorder.acknowledge(self._index)
                    self._tally.acknowledge(self._index, number)
                else:
                    self._tally.explain("no standby confirms the writes")
            except ErrorReply as error:
                self._tally.explain(str(error), lasting=error.lasting)
                self._tally.count("errors")
            except Unavailable as error:
                self._tally.explain(str(error))
                self._tally.count("closed")
                self._recorder.lose_connection(self._index)
                return
            time.sleep(_WRITE_EVERY_S)
        self._tally.stop()
