"""This module finds where a team's own Subdomain names what is not the team's.

Its pods run beside Underway's own, but with the rights of whoever wrote it and no more.
"""

import re
from collections.abc import Iterator
from typing import Any

from underway.api import names

_OUR_SECRET = re.compile(r"underway-.*|sh\.helm\.release\..*|.*-credentials(\..*)?")
_ENGINE_VOLUME = re.compile(r".*-e[0-9]+")
_ACCOUNTS = "serviceAccount", "serviceAccountName"
_FREE_TEXT = "config", "labels", "annotations", "nodeSelector"
_OF_THE_NODE = "hostPath", "hostPID", "hostNetwork", "hostIPC", "privileged", "volumeName"


def trespasses(subdomain: str, value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield each such place in a spec, with its path.

    It goes by the fields' names, so that it also knows the kinds of volume that Kubernetes adds later.
    """
    if path and value and (why := _objection(subdomain, path, value)):
        yield f"{'.'.join(path).replace('.[', '[')}: a Subdomain of your own may not {why}"
    elif isinstance(value, dict):
        for key, inner in value.items():
            # A dataset and a cluster may have any name.
            if key not in _FREE_TEXT or path in (("datasets",), ("perCluster",)):
                yield from trespasses(subdomain, inner, (*path, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from trespasses(subdomain, inner, (*path, f"[{index}]"))


def _objection(subdomain: str, path: tuple[str, ...], value: Any) -> str | None:
    *above, key = (each.lower() for each in path if not each.startswith("["))
    if path[-1] in _OF_THE_NODE:
        return "reach into the node, which has other sub-domains' volumes"
    if not isinstance(value, str):
        return None
    referrer = f"{above[-1]}.{key}" if key == "name" and above else key
    own = value.partition(".")[0] == names.credentials_name(subdomain)
    if "secret" in referrer and _OUR_SECRET.fullmatch(value) and not own:
        return f"name the Secret {value}: underway-* and *-credentials are Underway's names"
    if referrer in ("claimname", "datasource.name", "datasourceref.name") and _ENGINE_VOLUME.fullmatch(value):
        return f"name the volume of the engine {value}"
    if path[-1] in _ACCOUNTS and value.startswith("underway-"):
        return f"run as {value}, which can read every Secret here"
    return None
