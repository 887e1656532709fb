"""This module defines System Upgrade Controller's Plan, with the fields that we write or read."""

import hashlib
from typing import Any

from underway.api import Kind, Object, Part
from underway.core.kube import Cause

_GROUP = "upgrade.cattle.io"

PLAN_LABEL, NODE_LABEL = f"{_GROUP}/plan", f"{_GROUP}/node"
"""These labels are on a Plan's Job and its pods."""
OPTED_OUT = "disabled"
"""A done label with this value keeps the controller off the node."""


class Variable(Part, frozen=True, kw_only=True):
    name: str
    value: str = ""


class PlanContainer(Part, frozen=True, kw_only=True):
    image: str = ""
    command: tuple[str, ...] = ()
    envs: tuple[Variable, ...] = ()


class Drain(Part, frozen=True, kw_only=True):
    timeout: str | int | None = None
    force: bool = False
    ignore_daemon_sets: bool = True
    delete_emptydir_data: bool = True


class PlanSpec(Part, frozen=True, kw_only=True):
    version: str = ""
    concurrency: int = 0
    exclusive: bool = False
    node_selector: dict[str, Any] | None = None
    service_account_name: str = ""
    tolerations: tuple[dict[str, Any], ...] = ()
    job_active_deadline_secs: int | None = None
    cordon: bool = False
    drain: Drain | None = None
    upgrade: PlanContainer = PlanContainer()


class PlanStatus(Part, frozen=True, kw_only=True):
    latest_version: str = ""
    latest_hash: str = ""
    applying: tuple[str, ...] = ()
    conditions: tuple[Cause, ...] = ()


class Plan(Object, frozen=True, kw_only=True):
    spec: PlanSpec = PlanSpec()
    status: PlanStatus = PlanStatus()


PLAN = Kind(f"{_GROUP}/v1", "Plan", "plans", Plan)


def plan_version(version: str) -> str:
    return version.replace("+", "-")


def plan_hash(version: str, account: str) -> str:
    """Return the hash that the controller computes for a Plan without Secrets."""
    return hashlib.sha224((plan_version(version) + account).encode()).hexdigest()


def done_label(plan: str) -> str:
    """Return the label that holds the Plan's hash on a node that is done, and on that node's Job."""
    return f"plan.{_GROUP}/{plan}"


def job_labels(plan: str, node: str, hash_: str) -> dict[str, str]:
    return {PLAN_LABEL: plan, NODE_LABEL: node, done_label(plan): hash_}
