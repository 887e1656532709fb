"""This module makes the JSON schema by which Helm and `underway validate` judge the values."""

import re

from underway.api import (
    DATA_VOLUME,
    GROUP,
    TAKEN_NAMES,
    VARIABLE_PREFIX,
    Schema,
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
from underway.install.values import Values

PRINTABLE = "^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]*$"
"""Helm can carry only the characters in this pattern from the values to a manifest."""
ONE_LINE = "^[^\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]*$"
RESOURCE_NAME = r"^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$"
MAX_EXACT = 2**53 - 1
"""Helm holds every number as a float, and so would round a larger integer."""
OWN_PODS = "operators", "router", "routes"
"""These sections of the values have the settings of Underway's own pods."""
OWN_KEYS = {"annotations": r"^underway\.dev/", "labels": r"^(underway\.dev/|app\.kubernetes\.io/managed-by$)"}
SETTING_NAME = "^[A-Z][A-Z0-9_]*$"
SETTINGS_ELSEWHERE = {
    "ROUTER_SERVICE_HTTP_PORT": "the chart sets it, and its Service has port 80",
    "ROUTER_SERVICE_HTTPS_PORT": "the chart sets it, and its Service has port 443",
    "TEMPLATE_FILE": "give routes.template.file instead",
    "DEFAULT_CERTIFICATE": "give routes.defaultCertificate instead",
    "DEFAULT_CERTIFICATE_PATH": "give routes.defaultCertificate instead",
    "DEFAULT_CERTIFICATE_DIR": "give routes.defaultCertificate instead",
    "DEFAULT_DESTINATION_CA_PATH": "give routes.destinationCA instead",
    "NAMESPACE_LABELS": "it is not supported; select routes with ROUTE_LABELS",
}
"""These settings of OpenShift's router would have no effect. Each maps to what to do instead."""


def values_schema(drivers: Drivers) -> Schema:
    """Return the values' schema.

    The schema refuses unknown keys, and accepts the numbers and booleans that people type in place of text.
    """
    schema = closed(schema_of(Values))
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
    # The chart sets it for all sub-domains at once.
    del fields["internalTls"]
    fields["name"]["not"] = {"type": "string", "pattern": TAKEN_NAMES}
    fields["config"]["additionalProperties"] |= {
        "type": ["string", "number", "boolean"],
        "pattern": PRINTABLE,
        "minimum": -MAX_EXACT,
        "maximum": MAX_EXACT,
    }
    of_cluster = fields["perCluster"]["additionalProperties"]
    for section in (entry, of_cluster, *(schema["properties"][name] for name in OWN_PODS)):
        _loosen_resources(section["properties"]["resources"])
        _close_pod(section["properties"]["pod"])
    services = fields["service"], fields["readService"], fields["pool"]["properties"]["service"]
    for each in (*services, fields["pool"], *of_cluster["properties"].values()):
        each["type"] = ["object", "null"]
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
        if not driver.capabilities.pooled_connections:
            entry["allOf"].append(
                _when("driver", name, "pool", {"properties": {"enabled": {"const": False}}})
            )
        if driver.image_pattern:
            entry["allOf"].append(_when("driver", name, "image", {"pattern": driver.image_pattern}))
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


def _loosen_resources(resources: Schema) -> None:
    for quantities in resources["properties"].values():
        amount = quantities["additionalProperties"] | {"type": ["string", "number"]}
        # propertyNames is avoided, since Helm gives no path for its errors.
        quantities["patternProperties"] = {RESOURCE_NAME: amount | {"minimum": 0, "maximum": MAX_EXACT}}
        quantities["additionalProperties"] = False


def _close_pod(pod: Schema) -> None:
    """Refuse Underway's own labels and annotations, and allow a key with nothing after it."""
    fields = pod["properties"]
    for name in ("labels", "annotations"):
        fields[name]["patternProperties"] = {OWN_KEYS[name]: {"not": {}}}
    for each in fields.values():
        each["type"] = [each["type"], "null"]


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


def closed(node: Schema) -> Schema:
    """Return the schema in a form that refuses unknown keys."""
    node = {key: value for key, value in node.items() if not key.startswith("x-kubernetes")}
    if "properties" in node:
        node["properties"] = {name: closed(child) for name, child in node["properties"].items()}
        node["additionalProperties"] = False
    elif "properties" in node.get("additionalProperties", ()):
        node["additionalProperties"] = closed(node["additionalProperties"])
    if "items" in node:
        node["items"] = closed(node["items"])
    # A key with nothing after it means the same as no key.
    if node["type"] in ("object", "array") and "default" in node:
        node["type"] = [node["type"], "null"]
    return node
