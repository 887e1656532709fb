"""This module finds the reasons not to act on a spec."""

from itertools import chain

import msgspec

from underway.api import SubdomainSpec, Wait, constraint_problems, custom_problems
from underway.drivers import Drivers, config_problems


def other_version(stamped: str, own: str) -> Wait | None:
    if stamped == own:
        return None
    message = f"the spec is for Underway {stamped}, and the operators are {own}; no rollout starts"
    return Wait("OtherVersion", message, "helm history", patience_s=0)


def blocked(spec: SubdomainSpec, own_version: str, drivers: Drivers) -> Wait | None:
    given = msgspec.to_builtins(spec)
    faults = (
        config_problems(drivers[spec.driver], spec.config),
        custom_problems(given),
        constraint_problems(given),
    )
    if problem := next(chain(*faults), None):
        return Wait("InvalidSpec", f"spec.{problem}", "underway validate FILE", patience_s=0)
    return other_version(spec.operator_version, own_version)
