"""This script starts a render's process, which has no environment. Its arguments say where modules are."""

import importlib.util
import os
import sys

# The `__init__` of these packages would load the Kubernetes client, which takes longer than most renders.
_HEAVY_PACKAGES = (
    "underway.api",
    "underway.core",
    "underway.ingress",
    "underway.ingress.routes",
    "underway.ingress.templates",
)


def _defer(package: str) -> None:
    """Let the package's modules be imported, but run its `__init__` only if an export is asked for."""
    spec = importlib.util.find_spec(package)
    assert spec
    module = sys.modules[package] = importlib.util.module_from_spec(spec)

    def export(name: str) -> object:
        del vars(module)["__getattr__"]
        assert spec.loader
        spec.loader.exec_module(module)
        return getattr(module, name)

    vars(module)["__getattr__"] = export


if __name__ == "__main__":
    os.nice(10)
    sys.path[:] = sys.argv[1:]
    for each in _HEAVY_PACKAGES:
        _defer(each)

    from underway.ingress.templates.impl.child import main

    main()
