"""This module makes the model's fields that come from the router's settings, in OpenShift's forms."""

import re
from collections.abc import Mapping
from urllib.parse import unquote_plus

from underway.ingress.templates.impl import model
from underway.ingress.templates.impl.text_helpers import escape_single_quotes, is_true
from underway.ingress.templates.impl.tree import Fault
from underway.ingress.templates.types import Setting

_TOKEN = r"[!#$%&'*+\-.^_`|~0-9A-Za-z]+"
_LENGTH = r"[0-9]{1,9}"


def router_settings(setting: Setting) -> model.RouterSettings:
    env = setting.env
    port = _entries(env, "STATS_PORT", r"-?[0-9]{1,5}", "a number")
    cookie = _entries(env, "ROUTER_CAPTURE_HTTP_COOKIE", rf"({_TOKEN})(=?):({_LENGTH})", "NAME[=]:LENGTH")
    adjusted = _entries(env, "ROUTER_H1_CASE_ADJUST", _TOKEN, "header names with commas between")
    return {
        "WorkingDir": setting.working_dir,
        "DefaultCertificate": setting.default_certificate,
        "DefaultDestinationCA": setting.default_destination_ca,
        "StatsUser": env.get("STATS_USERNAME", ""),
        "StatsPassword": env.get("STATS_PASSWORD", ""),
        "StatsPort": int(port[0][0]) if port else -1,
        "BindPorts": True,
        "DynamicConfigManager": None,
        "DisableHTTP2": is_true(env.get("ROUTER_DISABLE_HTTP2", "")),
        # Were it false, the stock template would trust every public authority with clients' certificates.
        "HaveClientCA": bool(env.get("ROUTER_MUTUAL_TLS_AUTH_CA")),
        "HaveCRLs": False,
        "CaptureHTTPRequestHeaders": _captures(env, "ROUTER_CAPTURE_HTTP_REQUEST_HEADERS"),
        "CaptureHTTPResponseHeaders": _captures(env, "ROUTER_CAPTURE_HTTP_RESPONSE_HEADERS"),
        "CaptureHTTPCookie": _cookie(cookie[0]) if cookie else None,
        "HTTPHeaderNameCaseAdjustments": [{"From": each[0].lower(), "To": each[0]} for each in adjusted],
        "HTTPRequestHeaders": _headers(env, "ROUTER_HTTP_REQUEST_HEADERS"),
        "HTTPResponseHeaders": _headers(env, "ROUTER_HTTP_RESPONSE_HEADERS"),
    }


def header(name: str, value: str, action: str) -> model.HTTPHeader:
    quoted = f"'{escape_single_quotes(value)}'" if action == "Set" else ""
    return {"Name": f"'{escape_single_quotes(name)}'", "Value": quoted, "Action": action}


def _cookie(entry: re.Match[str]) -> model.CaptureHTTPCookie:
    return {"Name": entry[1], "MaxLength": int(entry[3]), "MatchType": "exact" if entry[2] else "prefix"}


def _captures(env: Mapping[str, str], name: str) -> list[model.CaptureHTTPHeader]:
    entries = _entries(env, name, rf"({_TOKEN}):({_LENGTH})", "NAME:LENGTH, with commas between")
    return [{"Name": each[1], "MaxLength": int(each[2])} for each in entries]


def _headers(env: Mapping[str, str], name: str) -> list[model.HTTPHeader]:
    form = "NAME:VALUE:Set or NAME:Delete, URL-encoded, with commas between"
    entries = _entries(env, name, r"([^:]+):(?:([^:]+):Set|Delete)", form)
    return [
        header(unquote_plus(each[1]), unquote_plus(each[2] or ""), "Set" if each[2] else "Delete")
        for each in entries
    ]


def _entries(env: Mapping[str, str], name: str, pattern: str, form: str) -> list[re.Match[str]]:
    if not env.get(name):
        return []
    found = [re.fullmatch(pattern, each.strip()) for each in env[name].split(",")]
    if not all(found):
        raise Fault(f"the setting {name} must be {form}")
    return [each for each in found if each]
