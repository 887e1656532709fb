"""This is the process in which a template runs. It reads standard input, and answers on standard output."""

import contextlib
import gc
import os
import resource
import signal
import sys
from pathlib import Path

import msgspec

from underway.ingress.routes.model import AdmittedRoute, Endpoint, Routing
from underway.ingress.templates.impl.execution import Output, execute
from underway.ingress.templates.impl.language import Halt
from underway.ingress.templates.impl.messages import (
    LENGTH_BYTES,
    End,
    Limits,
    Piece,
    Routes,
    Services,
    Start,
    framed,
)
from underway.ingress.templates.impl.tree import Fault

_MIB = 2**20


def main() -> None:
    # The model is large, lives to the end, and has no cycles.
    gc.disable()
    routing, start = _receive()
    template, error = start.template, ""
    try:
        _confine(start.limits)
        output = Output(lambda path, text: _send(Piece(path, text)), start.limits.output_bytes)
        execute(template.text, routing, start.setting, output)
    except Fault as fault:
        error = fault.located(template.name, template.text)
    except Halt as halt:
        error = f"{template.name}: {halt}"
    except MemoryError:
        error = f"{template.name}: it needs more than {start.limits.memory_bytes // _MIB} MiB of memory"
    signal.signal(signal.SIGPROF, signal.SIG_IGN)
    _send(End(error))
    # Freeing the model would take a while, and serve nobody.
    os._exit(0)


def _receive() -> tuple[Routing, Start]:
    routes: dict[str, AdmittedRoute] = {}
    endpoints: dict[str, tuple[Endpoint, ...]] = {}
    decoder = msgspec.msgpack.Decoder(Routes | Services | Start)
    read = sys.stdin.buffer.read
    while True:
        match decoder.decode(read(int.from_bytes(read(LENGTH_BYTES)))):
            case Routes(more):
                routes |= more
            case Services(services):
                endpoints |= services
            case start:
                return Routing(routes, endpoints), start


def _send(message: Piece | End) -> None:
    # The end of the processor time must not cut a message in two.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF])
    sys.stdout.buffer.write(framed(message))
    sys.stdout.buffer.flush()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])


def _confine(limits: Limits) -> None:
    def out_of_time(*_: object) -> None:
        raise Halt(f"it needs more than {limits.cpu_s:g} s of processor time")

    signal.signal(signal.SIGPROF, out_of_time)
    signal.setitimer(signal.ITIMER_PROF, limits.cpu_s)
    for kind, most in (
        # The timer can say where the template was. This is for when it cannot interrupt.
        (resource.RLIMIT_CPU, int(sum(os.times()[:2]) + limits.cpu_s) + 3),
        (resource.RLIMIT_AS, limits.memory_bytes),
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
    ):
        # The call is refused where a lower limit holds already.
        with contextlib.suppress(ValueError):
            resource.setrlimit(kind, (most, most))
    # If the container runs out of memory first, the kernel should pick this process and not the proxy.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
