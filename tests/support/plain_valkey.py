"""A plain Valkey on loopback, whose application user has the rights that the driver gives it."""

import contextlib
import subprocess

import valkey

from tests.support.ports import free_ports
from tests.support.waiting import until
from underway.lab import program


class PlainValkey:
    """`with PlainValkey(tmp_path / "data") as server`."""

    host, username, password, database = "127.0.0.1", "default", "horse-battery", ""

    def __init__(self, folder, server="valkey-server", **settings):
        self._folder, self._server = folder, server
        (self.port,) = free_ports(1)
        self._settings = {"save": '""', "repl-diskless-sync-delay": 0} | settings

    def __enter__(self):
        self._folder.mkdir()
        lines = [
            f"bind {self.host}",
            f"port {self.port}",
            f"user default on >{self.password} ~* &* +@all -@admin -function|flush -function|restore",
            f"user operator on >{self.password} ~* &* +@all",
            f"masteruser operator\nmasterauth {self.password}",
            *(f"{name} {value}" for name, value in self._settings.items()),
        ]
        (self._folder / "config").write_text("\n".join(lines))
        self.process = subprocess.Popen(
            [program(self._server), self._folder / "config"], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        try:
            until(self._answers, "Valkey to start", every_s=0.01)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def connect(self, user="default"):
        return valkey.Valkey(
            self.host, self.port, username=user, password=self.password, decode_responses=True
        )

    def admin(self):
        return self.connect("operator")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with contextlib.suppress(valkey.ConnectionError), self.connect() as client:
            return client.ping()
