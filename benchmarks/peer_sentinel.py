"""Valkey's own way: a pair with three Sentinels, tuned as far as is safe."""

import contextlib
import secrets
import signal

import valkey

from benchmarks.loopback import HOST, PATIENCE_S, free_port, poll, running
from benchmarks.peer_router import PeerRouter
from underway.drivers.capabilities import Endpoint
from underway.lab import program

_SERVER = """\
requirepass {password}
primaryauth {password}
appendonly yes
appendfsync everysec
save ""
repl-diskless-sync-delay 0
"""
_SENTINEL = """\
sentinel monitor pair {host} {primary} 2
sentinel auth-pass pair {password}
sentinel down-after-milliseconds pair 1000
sentinel failover-timeout pair 5000
"""
_SENTINELS = 3
_POLL_S = 0.1


class Sentinel:
    NAME = "Sentinel"

    @staticmethod
    def fetch():
        return program("valkey-server")

    def __init__(self, workdir):
        self._workdir = workdir
        self._password = secrets.token_hex(16)

    def __enter__(self):
        with contextlib.ExitStack() as started:
            settings = _SERVER.format(password=self._password)
            self._primary = _Process(self._workdir / "a", settings, started, password=self._password)
            settings += f"replicaof {HOST} {self._primary.port}\n"
            self._replica = _Process(self._workdir / "b", settings, started, password=self._password)
            # A Sentinel that finds no replica at first looks again only after 10 s.
            poll(self._replicating, _POLL_S)
            settings = _SENTINEL.format(host=HOST, primary=self._primary.port, password=self._password)
            self._sentinels = [
                _Process(self._workdir / f"sentinel-{number}", settings, started, "--sentinel")
                for number in range(_SENTINELS)
            ]
            check = (
                "option tcp-check",
                rf'tcp-check send "AUTH {self._password}\r\nINFO replication\r\nQUIT\r\n"',
                "tcp-check expect string role:master",
            )
            ports = {each.port: each.port for each in (self._primary, self._replica)}
            self._router = PeerRouter(self._workdir, check, 50, ports, started)
            self.target = Endpoint(HOST, self._router.port, "default", self._password, "0")
            poll(self._well, _POLL_S)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def switch(self):
        """The coordinated failover. The plain one is quicker, but throws acknowledged writes away."""
        # It cuts the Sentinels off for about a second, which at 1,000 ms can set off a second failover
        # that loses writes. This timer plays no part in the pause.
        for sentinel in self._sentinels:
            sentinel.client.sentinel_set("pair", "down-after-milliseconds", 5000)
        self._sentinels[0].client.execute_command("SENTINEL", "FAILOVER", "pair", "COORDINATED")
        self._primary, self._replica = self._replica, self._primary
        poll(self._well, _POLL_S)

    def kill(self):
        self._fail_over(signal.SIGKILL)

    def freeze(self):
        self._fail_over(signal.SIGSTOP)

    def kill_and_restart(self):
        """As under a supervisor. The primary is back before the Sentinels act, so there is no failover."""
        self._primary.process.kill()
        self._primary.process.wait(PATIENCE_S)
        self._primary.start()
        poll(self._well, _POLL_S)

    def _fail_over(self, fault):
        self._primary.process.send_signal(fault)
        poll(lambda: self._router.leads_only_to(self._replica.port), _POLL_S)

    def _replicating(self):
        try:
            return self._replica.client.info("replication").get("master_link_status") == "up"
        except valkey.ConnectionError:
            # A primary that is demoted closes its clients.
            return False

    def _well(self):
        return (
            self._router.leads_only_to(self._primary.port)
            and self._replicating()
            and all(map(self._knows_all, self._sentinels))
        )

    def _knows_all(self, sentinel):
        primary = sentinel.client.sentinel_master("pair")
        replicas = sentinel.client.sentinel_slaves("pair")
        others = sentinel.client.sentinel_sentinels("pair")
        return (
            (primary["port"], primary["flags"]) == (self._primary.port, "master")
            and [(each["flags"], each["master-link-status"]) for each in replicas] == [("slave", "ok")]
            and sum(not each["is_disconnected"] for each in others) == _SENTINELS - 1
        )


class _Process:
    """A server or a Sentinel."""

    def __init__(self, folder, settings, started, *flags, password=None):
        self.port = free_port()
        folder.mkdir()
        config = folder / "valkey.conf"
        config.write_text(f'bind {HOST}\nport {self.port}\ndir "{folder}"\n{settings}')
        self._command = [Sentinel.fetch(), config, *flags]
        self._log = folder.with_suffix(".log")
        self._started = started
        self.client = started.enter_context(
            valkey.Valkey(HOST, self.port, password=password, socket_timeout=PATIENCE_S)
        )
        self.start()

    def start(self):
        self.process = self._started.enter_context(running(self._command, self._log))
        poll(self._answers, _POLL_S)

    def _answers(self):
        with contextlib.suppress(valkey.ConnectionError):
            return self.client.ping()
        return False
