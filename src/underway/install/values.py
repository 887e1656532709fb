"""This module defines the chart's values and their schema."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from underway.api import (
    CLUSTER_NAME,
    DATA_VOLUME,
    GROUP,
    TAKEN_NAMES,
    VARIABLE_PREFIX,
    Part,
    Schema,
    TopologySettings,
    names,
    schema_of,
)
from underway.api.constraints import (
    COUNT_OPERATORS,
    FIELD_FORM,
    MAX_COUNT,
    OPERATORS,
    VALUE_FORMS,
    VALUE_OPERATORS,
)
from underway.drivers import Drivers
from underway.install.release_values import Releases
from underway.install.route_values import SETTING_NAME, SETTINGS_ELSEWHERE, Routes

PRINTABLE = "^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]*$"
"""Helm can carry only the characters in this pattern from the values to a manifest."""
ONE_LINE = "^[^\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]*$"
RESOURCE_NAME = r"^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$"
MAX_EXACT = 2**53 - 1
"""Helm holds every number as a float, and so would round a larger integer."""


class Image(Part, frozen=True, kw_only=True):
    """Underway's own image."""

    repository: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][-A-Za-z0-9._:/]*$")] = "underway"
    tag: Annotated[
        str, Meta(description="Empty for the chart's version.", pattern=r"^[-A-Za-z0-9._:@]*$")
    ] = ""
    pull_policy: Literal["IfNotPresent", "Always", "Never"] = "IfNotPresent"


class Hooks(Part, frozen=True, kw_only=True):
    """The Jobs that Helm runs before an install, an upgrade, a rollback and an uninstall."""

    deadline_seconds: Annotated[
        int,
        Meta(
            description="Keep it below Helm's --timeout, or a hook may act after Helm has given up.",
            ge=5,
            le=86_400,
        ),
    ] = 270


class Gateway(Part, frozen=True, kw_only=True):
    """The Service by which other clusters reach this one."""

    type: Annotated[
        Literal["ClusterIP", "LoadBalancer", "NodePort"] | None,
        Meta(description="The default is ClusterIP in the hub, and LoadBalancer in a member."),
    ] = None
    host: Annotated[
        str,
        Meta(
            description="Its name or address from outside. Empty for the load balancer's.",
            pattern=r"^[-A-Za-z0-9.:]*$",
        ),
    ] = ""
    annotations: dict[str, str] = {}


class Member(Part, frozen=True, kw_only=True):
    """Makes this a member, with an agent and routers only. `underway join` gives all but `bindings`."""

    name: Annotated[str, Meta(pattern=CLUSTER_NAME)] | None = None
    hub: (
        Annotated[str, Meta(description="The hub's gateway.", pattern=r"^[-A-Za-z0-9.:\[\]]+:[0-9]+$")] | None
    ) = None
    enrolment: Annotated[str, Meta(description="A new one restarts the pods.", pattern="^[0-9a-f]*$")] = ""
    bindings: Annotated[
        bool, Meta(description="Whether the agent gets the rights in other namespaces that Bindings need.")
    ] = False


class Router(Part, frozen=True, kw_only=True):
    """The routers of this cluster."""

    tls_secret: Annotated[
        str,
        Meta(
            description="The Secret with tls.crt and tls.key, for sub-domains with clientTls.",
            pattern=r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$",
            max_length=253,
        ),
    ] = ""


class Monitoring(Part, frozen=True, kw_only=True):
    """For the Prometheus Operator."""

    enabled: Annotated[bool, Meta(description="Adds a PodMonitor, and in the hub a PrometheusRule.")] = False
    labels: Annotated[dict[str, str], Meta(description="Those by which your Prometheus selects them.")] = {}


class Values(Part, frozen=True, kw_only=True):
    """The values of Underway's chart."""

    topology: TopologySettings = TopologySettings()
    gateway: Gateway = Gateway()
    member: Member | None = None
    image: Image = Image()
    hooks: Hooks = Hooks()
    router: Router = Router()
    routes: Routes = Routes()
    releases: Releases = Releases()
    monitoring: Monitoring = Monitoring()


def values_schema(drivers: Drivers) -> Schema:
    """Return the values' schema.

    The schema refuses unknown keys, and accepts the numbers and booleans that people type in place of text.
    """
    schema = _closed(schema_of(Values))
    # Helm adds this key when the chart is a dependency of another.
    schema["properties"]["global"] = {"type": "object"}
    # An empty key removes the chart's default, and the templates cannot do without these.
    schema["required"] = ["image", "hooks"]
    schema["properties"]["image"]["required"] = ["repository", "pullPolicy"]
    schema["properties"]["hooks"]["required"] = ["deadlineSeconds"]
    settings = schema["properties"]["routes"]["properties"]["env"]
    setting = {"type": ["string", "integer", "boolean"], "pattern": ONE_LINE, "maxLength": 4096}
    settings["patternProperties"] = {
        SETTING_NAME: setting | {"minimum": -MAX_EXACT, "maximum": MAX_EXACT},
        f"^({'|'.join(SETTINGS_ELSEWHERE)})$": {"not": {}},
    }
    settings["additionalProperties"] = False
    entry = schema["properties"]["topology"]["properties"]["subdomains"]["items"]
    fields = entry["properties"]
    fields["name"]["not"] = {"type": "string", "pattern": TAKEN_NAMES}
    fields["config"]["additionalProperties"] |= {
        "type": ["string", "number", "boolean"],
        "pattern": PRINTABLE,
        "minimum": -MAX_EXACT,
        "maximum": MAX_EXACT,
    }
    for quantities in fields["resources"]["properties"].values():
        amount = quantities["additionalProperties"] | {"type": ["string", "number"]}
        # propertyNames is avoided, since Helm gives no path for its errors.
        quantities["patternProperties"] = {RESOURCE_NAME: amount | {"minimum": 0, "maximum": MAX_EXACT}}
        quantities["additionalProperties"] = False
    constraint = fields["constraints"]["items"]
    del constraint["items"]["type"]
    constraint["allOf"] = _constraint_rules()
    entry["allOf"] = [_when("durability", "strict", "engines", {"minimum": 2}), _custom_rules()]
    for name, driver in drivers.items():
        reserved = dict.fromkeys(sorted(driver.reserved_settings), False)
        entry["allOf"].append(
            _when(
                "driver",
                name,
                "config",
                {"propertyNames": {"pattern": driver.setting_pattern}, "properties": reserved},
            )
        )
        if driver.image_pattern:
            entry["allOf"].append(_when("driver", name, "image", {"pattern": driver.image_pattern}))
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


def _constraint_rules() -> list[Schema]:
    """Return as much of `constraint_problems` as a schema can say, which is all but a pattern's syntax."""
    rules: list[Schema] = [{"items": [{"type": "string", "pattern": FIELD_FORM}, {"enum": list(OPERATORS)}]}]
    for operator in OPERATORS:
        value: Schema = {"type": "string", "pattern": VALUE_FORMS.get(operator, [PRINTABLE])[0]}
        if operator in COUNT_OPERATORS:
            value |= {
                "type": ["string", "integer"],
                "minimum": int(operator == "MAX_PER"),
                "maximum": MAX_COUNT,
            }
        then: Schema = {"maxItems": 2} if operator == "UNIQUE" else {"items": [True, True, value]}
        if operator in VALUE_OPERATORS:
            then["minItems"] = 3
        rules.append({"if": {"items": [True, {"const": operator}], "minItems": 2}, "then": then})
    return rules


def _custom_rules() -> Schema:
    """Return as much of `custom_problems` as a schema can say, so that Helm refuses those faults too."""

    def having(**properties: Schema | bool) -> Schema:
        return {"properties": properties}

    def each_not_named(pattern: str) -> Schema:
        return {"items": having(name={"not": {"pattern": pattern}})}

    ours = {"patternProperties": {f"^{re.escape(GROUP)}/": False}}
    spec = having(
        containers={
            "type": "array",
            "minItems": 1,
            "items": [having(env=each_not_named(f"^{VARIABLE_PREFIX}"))],
        },
        volumes=each_not_named(f"^{DATA_VOLUME}$"),
        restartPolicy={"enum": ["Always", None]},
    )
    template = having(
        metadata=having(labels=ours | having(**dict.fromkeys(names.MANAGED_BY, False)), annotations=ours),
        spec=spec | {"type": "object", "required": ["containers"]},
    )
    component = having(template=template | {"required": ["spec"], "additionalProperties": False})
    return {
        "if": having(driver={"const": "custom"}) | {"required": ["driver"]},
        "then": having(custom=having(components={"items": component})) | {"required": ["custom"]},
        "else": having(custom={"not": {}}),
    }


def _when(field: str, value: str, other: str, demand: Schema) -> Schema:
    return {
        "if": {"properties": {field: {"const": value}}, "required": [field]},
        "then": {"properties": {other: demand}},
    }


def _closed(node: Schema) -> Schema:
    node = {key: value for key, value in node.items() if not key.startswith("x-kubernetes")}
    if "properties" in node:
        node["properties"] = {name: _closed(child) for name, child in node["properties"].items()}
        node["additionalProperties"] = False
    elif "properties" in node.get("additionalProperties", ()):
        node["additionalProperties"] = _closed(node["additionalProperties"])
    if "items" in node:
        node["items"] = _closed(node["items"])
    # A key with nothing after it means the same as no key.
    if node["type"] in ("object", "array") and "default" in node:
        node["type"] = [node["type"], "null"]
    return node
