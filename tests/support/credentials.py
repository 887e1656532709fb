"""A sub-domain's Secret, as a person reads and edits it."""

import base64
import contextlib
import json

import psycopg
import valkey

from tests.support.waiting import until

OURS = "underway.dev/subdomain=s1"


def entries(place, name="s1-credentials"):
    secret = place.get("secret", name) or {}
    return {key: base64.b64decode(value).decode() for key, value in secret.get("data", {}).items()}


def edit(site, changes, name="s1-credentials"):
    site.kubectl("patch", f"secret/{name}", "-p", json.dumps({"stringData": changes}))


def until_entries(place, wanted, name="s1-credentials"):
    until(lambda: wanted.items() <= entries(place, name).items(), f"{sorted(wanted)} in {name}", every_s=0.2)


def logs_in(site, password):
    login = site.target()
    with contextlib.suppress(valkey.ConnectionError, psycopg.OperationalError):
        # On PostgreSQL nothing may have made the table yet.
        with contextlib.suppress(psycopg.errors.UndefinedTable):
            site.driver.Client(login.host, login.username, password).get("any")
        return True
    return False


def scale(site, replicas, *components):
    site.kubectl("scale", *(f"deployment/underway-{each}" for each in components), f"--replicas={replicas}")
    if not replicas:
        selector = f"underway.dev/component in ({','.join(components)})"
        until(lambda: not site.list("pods", selector), "them to stop", every_s=0.3)
