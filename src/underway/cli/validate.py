"""`underway validate`."""

import sys
from pathlib import Path
from typing import Any

from underway.cli.options import DEFAULTS, Options
from underway.cli.text import printable
from underway.core import Refused
from underway.drivers import all_drivers
from underway.install import problems, read_values

_SHOWN = 20


def validate(*files: Path, options: Options = DEFAULTS) -> None:
    """Check values files for the chart, offline.

    Args:
        files: The values files. Each is checked by itself.
    """
    if not files:
        raise Refused("name at least one values file")
    results = [_check(file) for file in files]
    valid = not any(result["problems"] for result in results)
    lines = [printable(line) for result in results for line in _lines(result)]
    options.emit({"valid": valid, "files": results}, "\n".join(lines))
    if not valid:
        sys.exit(1)


def _check(file: Path) -> dict[str, Any]:
    try:
        values: Any = read_values(file)
        found = problems(values, all_drivers())
    except Refused as error:
        found = [str(error)]
    entries = [] if found else (values.get("topology") or {}).get("subdomains") or []
    return {"file": str(file), "problems": found, "subdomains": [entry["name"] for entry in entries]}


def _lines(result: dict[str, Any]) -> list[str]:
    found = result["problems"]
    more = [f"and {len(found) - _SHOWN} more"] if len(found) > _SHOWN else []
    verdict = f"valid; sub-domains: {', '.join(result['subdomains']) or 'none'}"
    return [f"{result['file']}: {line}" for line in found[:_SHOWN] + more or [verdict]]
