"""What the agent reads from a volume claim, and which settings give an engine a new pod."""

from datetime import UTC, datetime

import msgspec
import pytest

from underway.agent.engine.impl.children import Local, main_template, template_digest
from underway.agent.engine.impl.volumes import awaits_other_class, growth_ailments
from underway.api import Engine
from underway.core.kube import Claim
from underway.drivers import all_drivers

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC)
VALKEY = all_drivers()["valkey"]


def engine(**settings):
    spec = {"subdomain": "s1", "driver": "valkey", "image": "valkey"} | settings
    return msgspec.convert({"metadata": {"name": "s1-e1"}, "spec": spec}, Engine)


def claim(spec, **status):
    return msgspec.convert({"metadata": {"name": "s1-e1"}, "spec": spec, "status": status}, Claim)


@pytest.mark.parametrize(
    ("kind", "since", "size", "words"),
    [
        ("FileSystemResizePending", "11:59", "1Gi", None),
        ("FileSystemResizePending", "11:50", "1Gi", "kubectl delete pod s1-e1-0"),
        ("FileSystemResizePending", "11:50", "2Gi", None),
        ("ControllerResizeError", "11:59", "1Gi", "cannot grow: over quota"),
        ("Resizing", "11:00", "1Gi", None),
    ],
)
def test_growth_that_does_not_finish_is_reported(kind, since, size, words):
    at = f"2027-01-01T{since}:00Z"
    condition = {"type": kind, "status": "True", "lastTransitionTime": at, "message": "over quota"}
    growing = claim(
        {"resources": {"requests": {"storage": "2Gi"}}}, capacity={"storage": size}, conditions=[condition]
    )
    assert [words in each for each in growth_ailments(growing, NOW)] == ([True] if words else [])


@pytest.mark.parametrize(
    ("wanted", "spec", "phase", "given_up"),
    [
        ("disk", {}, "Pending", True),
        ("fats", {}, "Pending", False),
        ("", {}, "Pending", False),
        ("disk", {}, "Bound", False),
        ("disk", {}, "Lost", False),
        ("disk", {"volumeName": "restored"}, "Pending", False),
        ("disk", {"dataSourceRef": {"apiGroup": None, "name": "snapshot"}}, "Pending", False),
    ],
)
def test_only_a_claim_without_data_is_given_up_for_another_class(wanted, spec, phase, given_up):
    present = claim({"storageClassName": "fats"} | spec, phase=phase)
    assert awaits_other_class(engine(storage={"className": wanted}), present) == given_up


def test_a_live_setting_is_in_the_template_but_not_in_its_digest():
    live, fixed = engine(config={"maxmemory": "77mb"}), engine(config={"databases": "4"})
    assert "77mb" in str(main_template(live, VALKEY, Local()))
    assert (
        template_digest(live, VALKEY) == template_digest(engine(), VALKEY) != template_digest(fixed, VALKEY)
    )
