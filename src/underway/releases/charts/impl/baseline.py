"""A baseline is noted on a HelmChart with the change itself, so that any process can judge the result."""

from datetime import datetime
from typing import Annotated

import msgspec

from underway.api import Part
from underway.api.meta import GROUP
from underway.releases.controllers import HelmChart

ANNOTATION = f"{GROUP}/chart-upgrade"


class Baseline(Part, frozen=True, kw_only=True):
    version: str
    attempt: str
    began: Annotated[datetime, msgspec.Meta(tz=True)]
    """This is wall-clock time, because the deadlines must outlast the process."""
    revision: int
    """The Helm release had this revision before the change."""
    job: str = ""
    """This is the UID of the Job that was there before the change."""
    rerun: bool = False
    """This is set if the spec was right already, so that only the removal of that Job brings a new one."""
    done: bool = False

    def annotation(self) -> dict[str, str]:
        return {ANNOTATION: msgspec.json.encode(self).decode()}


def baseline_of(chart: HelmChart | None) -> Baseline | None:
    try:
        return msgspec.json.decode(chart.metadata.annotations[ANNOTATION], type=Baseline) if chart else None
    except (KeyError, msgspec.DecodeError):
        return None
