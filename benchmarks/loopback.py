"""Servers outside Kubernetes: starting them on loopback, and waiting for them."""

import contextlib
import socket
import subprocess
import time

HOST = "127.0.0.1"
PATIENCE_S = 60


def run(command, log, *descriptors):
    with log.open("ab") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, pass_fds=descriptors)


@contextlib.contextmanager
def running(command, log, *descriptors):
    with run(command, log, *descriptors) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server((HOST, 0)) as free:
        return free.getsockname()[1]


def poll(condition, every_s=0.0):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the pair did not get there within {PATIENCE_S} s")
        time.sleep(every_s)
