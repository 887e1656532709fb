"""This module builds a loader's Job, as a pure function of the call that asks for it."""

from datetime import datetime, timedelta

import msgspec

from underway.api import CONFIG_MAP_PATH, ENGINE, GROUP, Assignment, Engine, MappedFile, names, timestamp
from underway.clusters.link.datasets import RunLoader
from underway.core.kube import (
    Container,
    Manifest,
    Own,
    confined,
    literal,
    own_container,
    own_pod,
    secret_variables,
    single_run,
    variables,
)
from underway.datasets.loading import Destination
from underway.drivers import APPLICATIONS_KEY, LOADER_ENTRY

CONTAINER = "loader"
LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "loader"}
TICKET_ANNOTATION = f"{GROUP}/ticket"
DEADLINE_ANNOTATION = f"{GROUP}/deadline"


def password_of(subdomain: str, past_routers: bool) -> tuple[str, str]:
    """Name the Secret and the entry with a loader's password. A sealed engine refuses the applications'."""
    if past_routers:
        return names.accounts_name(subdomain), LOADER_ENTRY
    return names.credentials_name(subdomain), APPLICATIONS_KEY


def loader_job(
    call: RunLoader, engine: Engine, to: Destination, own: Own, date: datetime, past_routers: bool
) -> Manifest:
    settings = call.settings
    deadline = timestamp(date + timedelta(seconds=settings.timeout_seconds))
    metadata = {
        # The engine's label is left off, since its Service and its disruption budget select by that.
        "labels": LABELS | {names.SUBDOMAIN_LABEL: call.subdomain, names.DATASET_LABEL: call.dataset},
        "annotations": {
            TICKET_ANNOTATION: msgspec.json.encode(call.ticket).decode(),
            DEADLINE_ANNOTATION: deadline,
        },
    }
    values = {
        "DRIVER": to.driver,
        "HOST": to.host,
        "PORT": str(to.port),
        "DATABASE": to.database,
        "DATASET": call.dataset,
        "VERSION": settings.version,
        "DEADLINE": deadline,
    }
    if to.trust:
        # A user's own loader may know nothing of TLS, and goes on finding the plain port in PORT.
        values |= {"PORT": str(to.port - 1), "TLS_PORT": str(to.port)}
        values |= {"TLS_NAME": to.trust.name, "TLS_AUTHORITY": to.trust.authorities}
    environment = variables({f"UNDERWAY_{name}": value for name, value in values.items()})
    secret, entry = password_of(call.subdomain, past_routers)
    environment += secret_variables(names.credentials_name(call.subdomain), {"UNDERWAY_USERNAME": "username"})
    environment += secret_variables(secret, {"UNDERWAY_PASSWORD": entry})
    container: Manifest = {
        "name": CONTAINER,
        "env": environment,
        "resources": {"requests": {"cpu": "50m", "memory": "100Mi"}},
        # Scratch files go on the root, since an emptyDir makes a plain `kubectl drain` refuse the pod.
        "securityContext": confined() | {"readOnlyRootFilesystem": False},
    }
    pod = (
        _users_own(call, container, own)
        if settings.source.loader
        else _built_in(call, container, own.container)
    )
    own = own.without_secrets() if settings.source.loader else own
    name = names.loader_name(call.dataset, engine.name)
    return single_run(
        name, ENGINE.reference(engine), own.fitted(metadata, pod, ends=True), settings.timeout_seconds
    )


def file_copy(call: RunLoader, engine: Engine) -> Manifest:
    """Return the ConfigMap that stands in for the hub's in a member cluster."""
    metadata = {"name": _copy_name(call), "labels": LABELS, "ownerReferences": [ENGINE.reference(engine)]}
    return {"metadata": metadata, "binaryData": {call.file: call.content}}


def _copy_name(call: RunLoader) -> str:
    return f"underway-{names.loader_name(call.dataset, call.ticket.target.engine)}"


def _users_own(call: RunLoader, container: Manifest, own: Own) -> Manifest:
    source = call.settings.source
    command = {"command": [literal(word) for word in source.command]} if source.command else {}
    pod = own_pod(container | {"image": source.loader} | command)
    pod["securityContext"] |= own.ids_for_any_image
    return pod | ({"imagePullSecrets": [{"name": source.pull_secret}]} if source.pull_secret else {})


def _built_in(call: RunLoader, container: Manifest, ours: Container) -> Manifest:
    source, digest = call.settings.source, call.ticket.inputs.file
    file = MappedFile(call.file, digest) if call.file and digest else None
    container = own_container(CONTAINER, ours, "underway.loader") | container
    assignment = msgspec.json.encode(Assignment(call.settings, file)).decode()
    container["env"] += variables({"UNDERWAY_ASSIGNMENT": assignment})
    if source.pull_secret:
        container["env"] += secret_variables(
            source.pull_secret, {"UNDERWAY_PULL_SECRET": ".dockerconfigjson"}
        )
    if file is None:
        return own_pod(container)
    mount = {"name": "file", "mountPath": CONFIG_MAP_PATH, "readOnly": True}
    volume = {
        "name": source.config_map if call.content is None else _copy_name(call),
        "items": [{"key": file.key, "path": file.key}],
    }
    pod = own_pod(container | {"volumeMounts": [mount]})
    return pod | {"volumes": [{"name": "file", "configMap": volume}]}
