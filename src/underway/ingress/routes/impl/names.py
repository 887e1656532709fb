"""This module checks names by Kubernetes' rules. Valid ones need no quoting in a configuration or command."""

import re

from underway.api import names

_HOST = re.compile(rf"{names.DNS_LABEL.pattern}(?:\.{names.DNS_LABEL.pattern})*")
_QUALIFIED_NAME = re.compile(r"(?:[-.a-z0-9]{1,253}/)?[A-Za-z0-9][-\w.]{0,62}", re.ASCII)


def is_label(text: str) -> bool:
    return bool(names.DNS_LABEL.fullmatch(text))


def is_host(text: str) -> bool:
    return len(text) <= 253 and bool(_HOST.fullmatch(text))


def is_object_name(text: str) -> bool:
    return bool(names.OBJECT_NAME.fullmatch(text))


def is_qualified_name(text: str) -> bool:
    """Return whether the text can be the key of a label or an annotation."""
    return bool(_QUALIFIED_NAME.fullmatch(text))


def parent_of(host: str) -> str:
    return host.partition(".")[2]
