"""This module merges two sets of Helm values, and writes values for Helm to read."""

import json
import re
from collections.abc import Mapping
from typing import Any

_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def merged(weak: Mapping[str, Any], strong: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `strong` over `weak`. Maps merge, while lists, scalars and nulls replace."""
    values = dict(weak)
    for key, value in strong.items():
        both_maps = isinstance(value, dict) and isinstance(weak.get(key), dict)
        values[key] = merged(weak[key], value) if both_maps else value
    return values


def write_values(values: Mapping[str, object]) -> str:
    """Write the values as JSON, in which no text can be mistaken for a number or a boolean."""
    text = json.dumps(values, indent=2, ensure_ascii=False)
    # YAML takes these only in escaped form.
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
