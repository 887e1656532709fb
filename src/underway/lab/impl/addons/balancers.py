"""This module gives each Service of type LoadBalancer an address. The gateway's kube-proxy does the rest."""

import logging
import threading

from underway.lab.impl.api import API_FAILURES, Api, Mirror, Object

_RETRY_SECONDS = 2
log = logging.getLogger(__name__)


def serve(api: Api, prefix: str, services: Mirror, changed: threading.Event) -> None:
    given: dict[str, str] = {}
    while True:
        changed.wait(_RETRY_SECONDS)
        changed.clear()
        balanced = (each for each in services.objects() if each["spec"]["type"] == "LoadBalancer")
        exposed = {each["metadata"]["uid"]: each for each in balanced}
        given = {uid: address for uid, address in given.items() if uid in exposed}
        for uid, service in exposed.items():
            free = (
                address for host in range(1, 255) if (address := f"{prefix}.{host}") not in given.values()
            )
            if not service["status"]["loadBalancer"] and (address := given.get(uid) or next(free, "")):
                given[uid] = address
                _announce(api, service["metadata"], address)


def _announce(api: Api, about: Object, address: str) -> None:
    path = f"/api/v1/namespaces/{about['namespace']}/services/{about['name']}/status"
    try:
        api.call("PATCH", path, {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}})
    except API_FAILURES as error:
        log.warning("%s: %s", about["name"], error)
