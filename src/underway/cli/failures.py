"""This module puts the API server's failures in plain words, and suggests a remedy."""

import re

from underway.core.kube import Forbidden, Unauthorized, Unreachable

_RBAC = re.compile(r'User "(.+?)" cannot (\w+) resource "(.+?)"(?:.* in the namespace "(.+?)")?')


def in_short(error: Exception) -> str:
    if isinstance(error, Forbidden) and (found := _RBAC.search(str(error))):
        user, verb, resource, namespace = found.groups()
        return f"{user} may not {verb} {resource}" + (f" in namespace {namespace}" if namespace else "")
    return str(error)


def way_out(error: Forbidden | Unauthorized | Unreachable) -> str:
    if isinstance(error, Unreachable):
        return "check the network and --context. If the hub is down, `underway status` works in a member"
    if isinstance(error, Unauthorized):
        return "log in again, or give another --context"
    if _RBAC.search(str(error)):
        return "ask for that right, or check -n and --context"
    return "ask whoever runs the cluster"
