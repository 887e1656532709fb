"""Gives each Subdomain a first status, with kopf. It runs in kopf's own virtual environment."""

import os

import kopf


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False
    if os.environ["TUNED"] == "true":
        # Without a limit it handles every object at once.
        settings.queueing.worker_limit = 32
        settings.queueing.idle_timeout = 0.01


async def observe(meta, patch, **_):
    patch.status["observedGeneration"] = meta["generation"]


def unobserved(meta, status, **_):
    return status.get("observedGeneration") != meta["generation"]


if os.environ["TUNED"] == "true":
    # It keeps no state in the object, which saves the second write.
    kopf.on.event("underway.dev", "subdomains", when=unobserved)(observe)
else:
    kopf.on.create("underway.dev", "subdomains")(observe)
