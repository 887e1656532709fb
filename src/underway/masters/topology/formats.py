"""This module guards changes between images whose data formats differ.

No engine can copy from a later format, so a move to one cannot be undone.
"""

from underway.api import Wait
from underway.availability import Commit, commit
from underway.masters.topology.situation import Rollout


def note_format(rollout: Rollout) -> Commit | None:
    """Record the data's format, since the active may be down or uninstalled when the format is needed."""
    record, engine = rollout.record, rollout.record.active.engine
    present = rollout.format_of(engine)
    if present is None or present == record.data_format or not rollout.sound(engine):
        return None
    return commit(record, "FormatNoted", f"the data is in format {present}", data_format=present)


def refusal(rollout: Rollout) -> Wait | None:
    """Return why the spec's image cannot take the data, or None if it can."""
    image, driver = rollout.spec.image, rollout.driver
    present, wanted = rollout.record.data_format, rollout.image_format(image)
    if present is None or wanted is None or wanted == present:
        return None
    if not driver.follows_earlier_formats:
        why = f"replication does not work across major versions, and the data is from version {present}"
    elif not driver.reads(wanted, present):
        why = "it cannot read the data, which a later version or another product has written"
    else:
        return None
    remedy = "set the image back, or move the data into a new sub-domain as the runbook OtherFormat says"
    return Wait("OtherFormat", f"{image} is refused: {why}; {remedy}", "helm rollback", patience_s=0)


def one_way_door(rollout: Rollout) -> Wait | None:
    """Wait for approval before the active's turn in a rollout, if that turn would rule out a rollback."""
    successor = rollout.heir or rollout.record.active.engine
    return _door(rollout, rollout.wanted(successor).image) or door_before(rollout, successor)


def door_before(rollout: Rollout, engine: str) -> Wait | None:
    """Return why planned work may not make this engine the active, or None if it may."""
    report = rollout.reports.get(engine)
    return _door(rollout, report.spec.image) if report and engine != rollout.record.active.engine else None


def door_before_successor(rollout: Rollout) -> Wait | None:
    """Return why planned work may not make the successor the active, or None if it may.

    The successor is the partner or, without one, whichever standby becomes the partner.
    """
    record = rollout.record
    successors = [record.partner.engine] if record.partner else record.members
    return next(filter(None, (door_before(rollout, each) for each in successors)), None)


def door_before_update(rollout: Rollout) -> Wait | None:
    """Return why the active may not get the spec's image in place, or None if it may."""
    active = rollout.record.active.engine
    image = rollout.wanted(active).image
    report = rollout.reports.get(active)
    return _door(rollout, image) if report and report.spec.image != image else None


def _door(rollout: Rollout, image: str) -> Wait | None:
    if not rollout.needs_approval(image):
        return None
    message = (
        f"the next step cannot be undone: once {image} is active, the present image cannot read the data"
    )
    return Wait("OneWayDoor", message, f"underway approve {rollout.snapshot.subdomain}", patience_s=0)
