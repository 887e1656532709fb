"""Argo CD's handling of a rendered chart, as its source has it at 3.6 (controller/hook.go, gitops-engine).

It renders with `helm template`, maps Helm's hooks to its own, and goes by sync waves.
"""

import json
from itertools import groupby

from tests.support.crds import holds
from tests.support.waiting import until


def _notes(item):
    return item["metadata"].get("annotations") or {}


def _hooks(item):
    return set(filter(None, _notes(item).get("helm.sh/hook", "").split(",")))


def _wave(item):
    return int(_notes(item).get("argocd.argoproj.io/sync-wave") or _notes(item).get("helm.sh/hook-weight", 0))


def _waves(items, reverse=False):
    return [list(wave) for _, wave in groupby(sorted(items, key=_wave, reverse=reverse), _wave)]


def _key(item):
    return item["kind"], item["metadata"]["name"]


class Application:
    def __init__(self, site):
        self._site, self._rendered = site, []

    def sync(self, rendered):
        """With pruning. Returns the objects that it would have pruned, but for their annotation."""
        earlier, self._rendered = self._resources(), rendered
        self._run("pre-install", "pre-upgrade")
        for wave in _waves(self._resources()):
            self._kubectl(wave, "apply")
            for name in (each["metadata"]["name"] for each in wave if each["kind"] == "Deployment"):
                self._site.kubectl("rollout", "status", f"deployment/{name}", "--timeout=90s")
        self._run("post-install", "post-upgrade")
        gone = [each for each in earlier if _key(each) not in map(_key, self._resources())]
        kept = [
            each for each in gone if "Prune=false" in _notes(each).get("argocd.argoproj.io/sync-options", "")
        ]
        self._delete([each for each in gone if each not in kept])
        return kept

    def delete(self, cascade=True):
        """Since 3.3 it runs the hooks of a deletion with or without cascade."""
        self._run("pre-delete")
        if not cascade:
            return self._run("post-delete")
        # It never deletes a CRD with an application.
        for wave in _waves(
            [each for each in self._resources() if each["kind"] != "CustomResourceDefinition"], True
        ):
            self._delete(wave)
        return self._run("post-delete")

    def _resources(self):
        return [each for each in self._rendered if not _hooks(each)]

    def _run(self, *events):
        hooks = [each for each in self._rendered if _hooks(each) & {*events}]
        self._delete(hooks)
        for wave in _waves(hooks):
            self._kubectl(wave, "create")
            for name in (each["metadata"]["name"] for each in wave if each["kind"] == "Job"):
                until(
                    lambda name=name: holds(self._site.get("job", name), "Complete"), f"the hook {name}", 120
                )
        self._delete(
            [each for each in hooks if "hook-succeeded" in _notes(each)["helm.sh/hook-delete-policy"]]
        )

    def _delete(self, items):
        self._kubectl(items, "delete", "--ignore-not-found", "--cascade=foreground", "--timeout=120s")

    def _kubectl(self, items, *command):
        if items:
            listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
            self._site.run("kubectl", *command, "-f", "-", stdin=listed)
