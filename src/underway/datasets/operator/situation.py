"""This module holds all that a decision about one dataset may rest on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec.structs import replace

from underway.api import Dataset, DatasetStatus, Inputs, Process, Record, Subdomain
from underway.clusters.link.datasets import DatasetReport, LookAtDataset
from underway.drivers import capabilities_of


@dataclass(frozen=True, kw_only=True)
class Engines:
    """This class describes a sub-domain's engines, under one revision of the record."""

    record: Record
    serving: bool
    """This is true if the record's active is seen to be open."""
    writable: bool
    images: Mapping[str, str]
    """This maps each engine to the image that it has been given."""
    running: frozenset[str]
    """These engines run what they have been given."""
    objection: str = ""
    """This says why the spec as a whole may not be acted on."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    name: str
    subdomain: Subdomain
    engines: Engines
    date: datetime

    @property
    def wanted(self) -> Dataset | None:
        return None if self.subdomain.deleting else self.subdomain.spec.datasets.get(self.name)

    @property
    def status(self) -> DatasetStatus | None:
        return next((each for each in self.subdomain.status.datasets if each.name == self.name), None)

    @property
    def active(self) -> Process:
        return self.engines.record.active

    @property
    def reads_back(self) -> bool:
        """Return whether an engine of this kind can be asked what it holds."""
        return capabilities_of(self.subdomain.spec.driver).loader is not None

    @property
    def look(self) -> LookAtDataset:
        """Return the question whose answer the decision needs."""
        wanted = self.wanted
        read_from = self.active if wanted and self.reads_back and self.engines.serving else None
        return LookAtDataset(self.subdomain.name, self.name, read_from, wanted.source if wanted else None)


def inputs_of(wanted: Dataset, report: DatasetReport) -> Inputs:
    """Return the digests of the file and the settings, less those that cannot change what is loaded."""
    source = replace(wanted.source, pull_secret=None, plain_http=None)
    settings = msgspec.to_builtins(replace(wanted, source=source, min_engine_version=None))
    settings.pop("timeoutSeconds", None)
    digest = hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()[:16]
    return Inputs(settings=digest, file=report.file.digest if report.file else None)
