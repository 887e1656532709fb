"""Real Valkey servers on loopback, and a relay that misbehaves on request."""

import contextlib
import select
import socket
import subprocess
import threading
import time
from dataclasses import replace

import valkey

from tests.support.ports import free_port
from underway.drivers.capabilities import Endpoint
from underway.lab import program

PASSWORD = "correct horse"


def until(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


def write_more(drill, writes=50):
    enough = drill.progress().acknowledged + writes
    until(lambda: drill.progress().acknowledged >= enough)


class Server:
    def __init__(self, directory):
        directory.mkdir()
        self._directory = directory
        self.target = Endpoint("127.0.0.1", free_port(), "default", PASSWORD, "0")
        self.admin = valkey.Valkey("127.0.0.1", self.target.port, password=PASSWORD, socket_timeout=15)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.kill()

    def start(self):
        self.process = subprocess.Popen(
            [
                program("valkey-server", "9.1.0"),
                *("--bind", "127.0.0.1", "--port", str(self.target.port), "--dir", self._directory),
                *("--requirepass", PASSWORD, "--primaryauth", PASSWORD),
                *("--save", "", "--repl-diskless-sync", "no"),
            ],
            stdout=subprocess.DEVNULL,
        )
        until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def follow(self, primary):
        self.admin.replicaof("127.0.0.1", primary.target.port)
        until(lambda: self.admin.info("replication")["master_link_status"] == "up")

    def stored_writes(self):
        return sum(self.admin.bitcount(key) for key in self.admin.keys("underway-drill:*"))

    def _answers(self):
        with contextlib.suppress(valkey.ConnectionError):
            return self.admin.ping()


class Relay:
    """Forwards connections, except that it closes the next `to_cut` unanswered."""

    def __init__(self, behind):
        self.to_cut = 0
        self._behind = behind
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.target = replace(behind, port=self._listener.getsockname()[1])
        self._running = True
        self._thread = threading.Thread(target=self._forward)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self._thread.join()

    def _forward(self):
        peers = {}
        while self._running:
            for ready in select.select([self._listener, *peers], [], [], 0.02)[0]:
                if ready is self._listener:
                    self._accept(peers)
                elif ready in peers and not _pass_on(ready, peers[ready]):
                    peers.pop(peers[ready]).close()
                    peers.pop(ready).close()
        for each in (self._listener, *peers):
            each.close()

    def _accept(self, peers):
        client = self._listener.accept()[0]
        if self.to_cut:
            self.to_cut -= 1
            client.close()
        else:
            server = socket.create_connection((self._behind.host, self._behind.port))
            peers.update({client: server, server: client})


def _pass_on(source, sink):
    with contextlib.suppress(OSError):
        data = source.recv(65536)
        sink.sendall(data)
        return data
