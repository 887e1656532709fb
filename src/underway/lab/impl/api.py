"""This is a minimal Kubernetes client, so that the lab does not depend on the code that it tests."""

import json
import logging
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

from underway.lab.impl.layout import API_PORT

Object = dict[str, Any]
_WATCH_SECONDS = 300
_LONGEST_OUTAGE_SECONDS = 3600
log = logging.getLogger(__name__)


class ApiError(Exception):
    pass


API_FAILURES = (ApiError, OSError, HTTPException)


class Api:
    """This client calls the API server as the administrator, from a thread in the cluster's network."""

    def __init__(self, address: str, pki: Path) -> None:
        self._address = address
        self._tls = ssl.create_default_context(cafile=pki / "ca.crt")
        self._tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")

    def call(self, method: str, path: str, body: Object | None = None) -> bytes:
        with closing(HTTPSConnection(self._address, API_PORT, context=self._tls, timeout=10)) as connection:
            return _send(connection, method, path, body).read()

    def get(self, path: str) -> Object:
        found: Object = json.loads(self.call("GET", path))
        return found

    def watch(self, path: str, version: str) -> Iterator[Object]:
        query = f"?watch=1&resourceVersion={version}&timeoutSeconds={_WATCH_SECONDS}"
        connection = HTTPSConnection(self._address, API_PORT, context=self._tls, timeout=_WATCH_SECONDS + 10)
        with closing(connection):
            for line in _send(connection, "GET", path + query, None):
                if not line.endswith(b"\n"):
                    raise ApiError(f"The watch on {path} broke off.")
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("message"))
                yield event


class Mirror:
    """A mirror keeps a copy in memory of all objects of one kind."""

    def __init__(self, api: Api, path: str, on_change: Callable[[], None] = lambda: None) -> None:
        self._api = api
        self._path = path
        self._on_change = on_change
        self._objects: dict[str, Object] = {}

    def objects(self) -> list[Object]:
        return list(self._objects.values())

    def follow(self) -> None:
        """Keep the copy current. An outage leaves the copy as it is, and a very long one ends this call."""
        last_contact = time.monotonic()
        while time.monotonic() - last_contact < _LONGEST_OUTAGE_SECONDS:
            try:
                listing = self._api.get(self._path)
                last_contact = time.monotonic()
                self._objects = {each["metadata"]["uid"]: each for each in listing["items"]}
                self._on_change()
                for event in self._api.watch(self._path, listing["metadata"]["resourceVersion"]):
                    self._apply(event)
            except API_FAILURES as error:
                log.warning("Lost track of %s: %s", self._path, error)
                time.sleep(0.5)

    def _apply(self, event: Object) -> None:
        uid = event["object"]["metadata"]["uid"]
        if event["type"] == "DELETED":
            self._objects.pop(uid, None)
        else:
            self._objects[uid] = event["object"]
        self._on_change()


def annotation(subject: Object, key: str) -> str:
    return str(subject["metadata"].get("annotations", {}).get(key, ""))


def _send(connection: HTTPConnection, method: str, path: str, body: Object | None) -> HTTPResponse:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": kind})
    response = connection.getresponse()
    if response.status >= 300:
        raise ApiError(f"{method} {path}: {response.status} {response.read(300).decode(errors='replace')}")
    return response
