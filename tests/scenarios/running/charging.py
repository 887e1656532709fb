"""The example charging engine in the lab, and an application that debits it."""

import contextlib
import http.client
import json
import os
import threading

import underway
from tests.support.waiting import until
from underway.install import chart_folder, read_values

NAME = "charging"
EXAMPLE = chart_folder().parent / "examples/charging/engine"

_STALL = "/dev/shm/stall"
_STALLING = f"""\
import os, time, publishing
publish = publishing.publish
def unless_stalled(news):
    while os.path.exists({_STALL!r}):
        time.sleep(0.1)
    publish(news)
publishing.publish = unless_stalled
publishing.main()
"""


def provide_source(site):
    files = {each.name: each.read_text() for each in EXAMPLE.glob("*.py")} | {"stalling.py": _STALLING}
    source = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "charging-engine"}, "data": files}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(source))


def charging(**settings):
    """The example's own values, on an image that the lab has, and with a publisher that can be stalled."""
    text = json.dumps(read_values(EXAMPLE / "values.yaml")["topology"]["subdomains"][0])
    entry = json.loads(text.replace("publishing.py", "stalling.py"))
    return entry | {"name": NAME, "image": f"underway:{underway.__version__}"} | settings


def stall_publisher(site, engine):
    site.kubectl("exec", f"{engine}-publishing-0", "--", "python3", "-c", f"open({_STALL!r}, 'w')")


class Debits:
    """Debits a new account 25 times a second through the router, and reconnects as it must."""

    def __init__(self, target):
        self._target = target
        self._prefix = os.urandom(4).hex()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.acknowledged, self.confirmed, self.refused_connections = [], [], 0

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()

    def go_on(self):
        before = len(self.confirmed)
        until(lambda: len(self.confirmed) > before + 3, "debits to be confirmed")

    def missing(self, accounts):
        with contextlib.closing(self._connection()) as connection:
            return [
                each for each in accounts if self._post(connection, "/balance", account=each)["cents"] != -1
            ]

    def _run(self):
        with contextlib.closing(self._connection()) as connection:
            for number in range(100_000):
                account = f"{self._prefix}-{number}"
                try:
                    answer = self._post(connection, "/debit", account=account, cents=1)
                    self.acknowledged.append(account)
                    if answer["confirmed"]:
                        self.confirmed.append(account)
                except (OSError, http.client.HTTPException) as error:
                    self.refused_connections += isinstance(error, ConnectionRefusedError)
                    connection.close()
                if self._ending.wait(0.04):
                    return

    def _connection(self):
        return http.client.HTTPConnection(self._target.host, self._target.port, timeout=20)

    def _post(self, connection, path, **fields):
        headers = {"Authorization": f"Bearer {self._target.password}"}
        connection.request("POST", path, json.dumps(fields).encode(), headers)
        response = connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise OSError(f"{response.status} {body}")
        return json.loads(body)
