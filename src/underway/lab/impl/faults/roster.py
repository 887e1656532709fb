"""This module lists a cluster's engines. A saved copy stands in while a fault has stopped the API server."""

import json
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from underway.api import names
from underway.lab.errors import LabError
from underway.lab.impl.api import API_FAILURES, Api
from underway.lab.impl.layout import Cluster
from underway.lab.impl.network import Namespace


@dataclass(frozen=True)
class Engine:
    namespace: str
    name: str
    pod: str


@dataclass(frozen=True)
class Roster:
    cluster: Cluster

    def engines(self) -> list[Engine]:
        try:
            return [Engine(*fields) for fields in json.loads(self._copy.read_text())]
        except FileNotFoundError:
            return self._ask()

    def keep(self) -> None:
        with suppress(LabError):  # an API server in trouble can still be given a fault
            partial = self._copy.with_suffix(".partial")
            partial.write_text(json.dumps([astuple(engine) for engine in self.engines()]))
            partial.rename(self._copy)

    def discard(self) -> None:
        self._copy.unlink(missing_ok=True)

    @property
    def _copy(self) -> Path:
        return self.cluster.folder / "engines.json"

    def _ask(self) -> list[Engine]:
        api = Api(self.cluster.gateway, self.cluster.pki)
        try:
            with Namespace.of(self.cluster).entered():
                pods = api.get(f"/api/v1/pods?labelSelector={names.ENGINE_LABEL}")["items"]
        except API_FAILURES as error:
            raise LabError(f"Could not ask {self.cluster.name} for its engines: {error}") from None
        # Of two pods of one engine, the newer counts.
        by_age = sorted((pod["metadata"] for pod in pods), key=lambda pod: pod["creationTimestamp"])
        newest = {(pod["namespace"], pod["labels"][names.ENGINE_LABEL]): pod["name"] for pod in by_age}
        return [Engine(namespace, name, pod) for (namespace, name), pod in newest.items()]
