"""This module defines the keys of core and solution manifests, in each version of their schema."""

import re
from collections.abc import Callable

from underway.core import Refused
from underway.core.oci import parse_reference
from underway.releases.manifests.impl.shapes import AnyMapping, ListOf, Record, Shape, Text, shown
from underway.releases.manifests.versions import version_key

SCHEMAS = ("v0", "v1")
URL = re.compile(r"(https?|oci)://(\[[0-9a-fA-F:.]+\]|[^\s/:@]+)(:[0-9]+)?(/\S*)?")

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LONGEST_IMAGE = 512


def _such_that(holds: Callable[[str], object], what: str) -> Text:
    return Text(lambda text: None if holds(text) else f"{shown(text)} is not {what}")


def _image_objection(text: str) -> str | None:
    if len(text) > _LONGEST_IMAGE:
        return f"it is over {_LONGEST_IMAGE} characters"
    try:
        reference = parse_reference(text)
    except Refused as error:
        return str(error)
    return None if reference.tag or "@" in text else f"{text!r} has neither a tag nor a digest"


def _login_objection(text: str) -> str | None:
    if re.search("://.*@", text) and not URL.fullmatch(text):
        return "it has a login, which logs would show; put that into the Secret underway-repository-CHART"
    return None


def _url_objection(text: str) -> str | None:
    """Return what is wrong with a URL. The URL is not shown, since it may hold a password."""
    if URL.fullmatch(text):
        return None
    return _login_objection(text) or "it is no URL of https://, http:// or oci://"


_TEXT = Text()
_IMAGE = Text(_image_objection)
_CHART = Record(
    {
        "chart": _such_that(
            re.compile(rf"(?=.{{1,53}}$){_LABEL}(\.{_LABEL})*").fullmatch,
            "a Helm release's name: at most 53 of a-z, 0-9, - and .",
        ),
        "version": _such_that(version_key, "one exact version, such as 1.2.3"),
    },
    {
        "name": _TEXT,
        "namespace": _such_that(re.compile(rf"(?=.{{1,63}}$){_LABEL}").fullmatch, "a namespace's name"),
        "repository": Text(_login_objection),
        "values": AnyMapping(),
        "dependsOn": ListOf(
            Record(
                {"name": _TEXT, "type": _such_that(("helm", "sysext").__contains__, "helm or sysext")},
                or_text=True,
            )
        ),
        "images": ListOf(Record(optional={"name": _TEXT, "image": _TEXT})),
    },
)
_EXTENSION = Record(
    {"name": _TEXT, "image": _TEXT},
    {
        "required": _such_that(
            re.compile("true|false|yes|no|on|off|y|n", re.IGNORECASE).fullmatch, "true or false"
        ),
        "kernelModules": ListOf(_TEXT),
    },
)
_OF_BOTH = {
    "systemd": Record(optional={"extensions": ListOf(_EXTENSION, unique="name")}),
    "helm": Record(
        optional={
            "charts": ListOf(_CHART, unique="chart"),
            "repositories": ListOf(Record({"name": _TEXT, "url": Text(_url_objection)}), unique="name"),
        }
    ),
}
_KUBERNETES = Record(
    {
        "version": _such_that(
            lambda text: re.match(r"v?[0-9]+\.[0-9]+\.[0-9]", text) and version_key(text),
            "one exact version, such as v1.35.0+rke2r1",
        ),
        "image": _TEXT,
    }
)
_CORE = Record(
    {"operatingSystem": Record({"image": Record({"base": _IMAGE, "iso": _TEXT})})},
    {"kubernetes": _KUBERNETES, **_OF_BOTH},
)
_SOLUTION = Record(
    optional=_OF_BOTH,
    misplaced=dict.fromkeys(
        ("operatingSystem", "kubernetes"), "belongs in a core manifest, and this one has corePlatform"
    ),
)


def manifest_shape(schema: str, solution: bool) -> Record:
    common: dict[str, Shape] = {"schema": _TEXT, "metadata": _metadata(schema, solution)}
    if solution:
        return Record({"corePlatform": Record({"image": _IMAGE})}, {**common, "components": _SOLUTION})
    return Record({"components": _CORE}, {**common, "corePlatform": _TEXT})


def _metadata(schema: str, solution: bool) -> Record:
    optional: dict[str, Shape] = {"creationDate": _TEXT}
    if schema == "v0":
        return Record({"name": _TEXT, "version": _TEXT}, optional, {"elemental": "needs schema: v1"})
    if not solution:
        optional["elemental"] = Record({"version": _TEXT, "image": _TEXT})
    return Record({"name": _TEXT}, optional, {"version": "is gone from metadata in schema v1; remove it"})
