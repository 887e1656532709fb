"""This module defines datasets: versioned reference data that is loaded into the active engine."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import fields

from underway.api.images import IMAGE_FORM, image_version
from underway.api.meta import Part
from underway.api.schema import rule, rules
from underway.api.table import TableSettings

MAX_DATASETS = 16
_NAME = r"^[a-z]([-a-z0-9]{0,18}[a-z0-9])?$"
"""A dataset's name must be short enough for its loader's Job, whose name has the engine's in it too."""
_NAME_IN_WORDS = "a name has at most 20 of a-z, 0-9 and -, with a letter first and no - last"
_OBJECT_NAME = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
_KINDS = "configMap", "image", "loader"
_GOES_WITH = {
    "file": ("configMap", "image"),
    "pullSecret": ("image", "loader"),
    "plainHttp": ("image",),
    "command": ("loader",),
}
_ONE_KIND = "give exactly one of configMap, image and loader"


class Source(Part, frozen=True, kw_only=True):
    """Where the data comes from: exactly one of configMap, image and loader."""

    config_map: (
        Annotated[
            str, Meta(description="A ConfigMap that holds the file.", pattern=_OBJECT_NAME, max_length=253)
        ]
        | None
    ) = None
    image: (
        Annotated[
            str,
            Meta(
                description="An OCI image that holds the file. It is not run.",
                pattern=IMAGE_FORM,
                max_length=512,
            ),
        ]
        | None
    ) = None
    loader: (
        Annotated[
            str,
            Meta(
                description="An image of your own that does the loading.", pattern=IMAGE_FORM, max_length=512
            ),
        ]
        | None
    ) = None
    file: (
        Annotated[
            str,
            Meta(
                description="The ConfigMap's key, or the path in the image. Needed where there are several.",
                pattern=r"^[ -~]+$",
                max_length=512,
            ),
        ]
        | None
    ) = None
    pull_secret: (
        Annotated[
            str,
            Meta(
                description="A Secret of type kubernetes.io/dockerconfigjson, for the image or the loader.",
                pattern=_OBJECT_NAME,
                max_length=253,
            ),
        ]
        | None
    ) = None
    plain_http: Annotated[bool, Meta(description="Reach the image's registry without TLS.")] | None = None
    command: (
        Annotated[
            tuple[Annotated[str, Meta(max_length=4096)], ...],
            Meta(description="What the loader runs, in place of its image's entrypoint.", max_length=64),
        ]
        | None
    ) = None


_SOURCE_RULES = rules(
    rule(" + ".join(f"(has(self.{kind}) ? 1 : 0)" for kind in _KINDS) + " == 1", _ONE_KIND),
    *(
        rule(
            " || ".join([f"!has(self.{setting})", *(f"has(self.{kind})" for kind in kinds)]),
            f"{setting} goes only with {' or '.join(kinds)}",
        )
        for setting, kinds in _GOES_WITH.items()
    ),
)


class Dataset(TableSettings, frozen=True, kw_only=True):
    """One set of reference data."""

    version: Annotated[
        str,
        Meta(
            description="It is loaded whenever this changes. One version always means the same content.",
            pattern=r"^[A-Za-z0-9][-A-Za-z0-9._+]*$",
            max_length=64,
        ),
    ]
    source: Annotated[Source, Meta(extra_json_schema=_SOURCE_RULES)] = field(name="from")
    min_engine_version: (
        Annotated[
            str,
            Meta(
                description="The earliest engine that can work from it, as the engine's image tag gives it.",
                pattern=r"^[0-9]{1,9}(\.[0-9]{1,9}){0,3}$",
                max_length=39,
            ),
        ]
        | None
    ) = None
    timeout_seconds: Annotated[
        int, Meta(description="How long one attempt to load it may take.", ge=10, le=86_400)
    ] = 600


Datasets = Annotated[
    dict[str, Dataset],
    Meta(
        description="Reference data to load into the active engine, by name, such as pricing and tax.",
        max_length=MAX_DATASETS,
        extra_json_schema=rules(rule(f"self.all(name, name.matches('{_NAME}'))", _NAME_IN_WORDS)),
    ),
]


def at_least(version: tuple[int, ...] | None, needed: str | None) -> bool:
    """Return whether `version` is at least `needed`. Missing numbers count as 0, so 9 is below 9.1."""
    if needed is None or version is None:
        return needed is None
    return (*version, 0, 0, 0) >= version_numbers(needed)


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def too_old(image: str, needed: str | None) -> str | None:
    """Return why an engine of that image cannot be trusted with data that needs that version, or None."""
    version = image_version(image)
    if at_least(version, needed):
        return None
    return f"needs engine {needed} or later, and " + (
        f"{image} is earlier" if version else f"the tag of {image} gives no version"
    )


def dataset_problems(entry: Mapping[str, Any]) -> Iterator[str]:
    """Yield the faults in a sub-domain's datasets that the schema cannot see. Each starts with its path."""
    for name, dataset in (entry.get("datasets") or {}).items():
        if not re.fullmatch(_NAME, name):
            yield f"datasets.{name if name.isprintable() else repr(name)}: {_NAME_IN_WORDS}"
            continue
        yield from (f"datasets.{name}.{problem}" for problem in _source_problems(dataset, entry["driver"]))
        if why := too_old(entry["image"], dataset.get("minEngineVersion")):
            yield f"datasets.{name}.minEngineVersion: version {dataset['version']} {why}"


def _source_problems(dataset: Mapping[str, Any], driver: str) -> Iterator[str]:
    source = dataset["from"]
    given = [kind for kind in _KINDS if kind in source]
    if len(given) != 1:
        yield f"from: {_ONE_KIND}"
        return
    for setting, kinds in _GOES_WITH.items():
        if setting in source and given[0] not in kinds:
            yield f"from.{setting}: it goes only with {' or '.join(kinds)}"
    if "loader" in source:
        unread = (each.encode_name for each in fields(TableSettings) if dataset.get(each.encode_name))
        yield from (f"{setting}: a loader of your own does not read it" for setting in unread)
    elif driver == "custom":
        yield "from: the custom driver has no built-in loader; give a loader of your own"
