"""This module keeps a copy in memory of all objects of one kind."""

import logging
import time
from collections.abc import Callable

from underway.lab.impl.api import API_FAILURES, Api, Object

_LONGEST_OUTAGE_SECONDS = 3600
log = logging.getLogger(__name__)


class Mirror:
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
