"""This is the writer's process. It lives while its standard input is open, and so ends with its parent."""

import contextlib
import gc
import os
import sys
import threading

import msgspec

from underway.cli.drilling.impl.messages import Call, Reply, Settings
from underway.cli.drilling.impl.writer import Writer
from underway.core import Refused, Unavailable

_CLEAN_UP_S = 2.0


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
        reply = Reply(call.number, writer.answer(call.request))
    except Unavailable as error:
        reply = Reply(call.number, unavailable=str(error))
    except Refused as error:
        reply = Reply(call.number, refused=str(error))
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), msgspec.json.encode(reply) + b"\n")


if __name__ == "__main__":
    main()
