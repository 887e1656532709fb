"""A member's copy of a sub-domain's credentials. It outlives the engines, as their volumes do."""

from underway.api import ENGINE, names
from underway.core import Refused
from underway.kube import SECRET, Kube
from underway.link import SetCredentials


async def store_credentials(kube: Kube, call: SetCredentials) -> None:
    name, labels = (
        names.credentials_name(call.subdomain),
        names.MANAGED_BY | {names.SUBDOMAIN_LABEL: call.subdomain},
    )
    if (secret := await kube.get(SECRET, name)) is None:
        await kube.create(SECRET, {"metadata": {"name": name, "labels": labels}, "stringData": call.entries})
        return
    if not labels.items() <= secret.metadata.labels.items():
        raise Refused(f"Secret {name} already exists and is not Underway's")
    present = secret.text()
    if call.entries.items() <= present.items():
        return
    # A hub that has lost its own would otherwise lock the agent out of engines that are serving.
    if any(present.get(key, value) != value for key, value in call.entries.items()) and await kube.list(
        ENGINE, labels
    ):
        raise Refused(f"its engines run with other passwords than the hub's Secret {name} has")
    await kube.patch(SECRET, name, {"stringData": call.entries})
