"""This module finds the installed distributions that a package needs at run time."""

import re
from importlib.metadata import Distribution, PackageNotFoundError, distribution

_REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)\s*(\[(?P<extras>[^]]*)\])?")
_ONLY_WITH_EXTRA = re.compile(r"""extra\s*==\s*['"]([^'"]+)['"]""")


def runtime_dependencies(package: str) -> list[Distribution]:
    """Return the package's direct and indirect dependencies that are installed.

    Markers other than extras are not evaluated. The installer has done that, so what is absent is not needed.
    """
    found: dict[str, Distribution] = {}
    seen: set[tuple[str, str]] = set()
    pending = [(distribution(package), "")]
    while pending:
        dependent, extra = pending.pop()
        if (dependent.name, extra) in seen:
            continue
        seen.add((dependent.name, extra))
        for requirement in dependent.requires or ():
            parts = _REQUIREMENT.match(requirement)
            if parts is None or extra not in (_ONLY_WITH_EXTRA.findall(requirement) or [""]):
                continue
            try:
                needed = distribution(parts["name"])
            except PackageNotFoundError:
                continue
            found[needed.name] = needed
            pending += [(needed, each.strip()) for each in ("", *(parts["extras"] or "").split(","))]
    return [found[name] for name in sorted(found)]
