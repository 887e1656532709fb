"""This module tracks the template that is asked for, and the last that worked, which outlasts a restart."""

import logging
import math
import time
from pathlib import Path

import msgspec

from underway.core import Backoff
from underway.ingress.impl.haproxy.builds import Fault
from underway.ingress.templates import Template, write_files

_FILE = "template.json"


class _Good(msgspec.Struct, frozen=True):
    template: Template | None


class Choice:
    """A Choice tracks which template to use. None stands for our own template."""

    def __init__(self, memory: Path) -> None:
        self.asked: Template | None = None
        self.trouble: str | None = None
        self._memory = memory
        self._faults_of_asked: dict[str, Fault] = {}
        self._faults_of_good: dict[str, Fault] = {}
        self._retry_at = -math.inf
        self._backoff = Backoff(first_s=2, cap_s=120)
        try:
            self.good: _Good | None = msgspec.json.decode((memory / _FILE).read_bytes(), type=_Good)
        except (OSError, msgspec.DecodeError):
            self.good = None

    def ask(self, template: Template | None) -> None:
        if template != self.asked:
            self.asked, self.trouble, self._retry_at = template, None, -math.inf
            self._faults_of_asked = {}
            self._backoff.reset()

    def faults(self, template: Template | None) -> dict[str, Fault]:
        """Return the faults that attempts with this template have found since the last success."""
        return self._faults_of_good if self.has_worked(template) else self._faults_of_asked

    def has_worked(self, template: Template | None) -> bool:
        return self.good == _Good(template)

    @property
    def untried(self) -> bool:
        return not self.has_worked(self.asked) and self.trouble is None

    @property
    def trial_due(self) -> bool:
        return not self.has_worked(self.asked) and time.monotonic() >= self._retry_at

    def failed(self, template: Template | None, why: str) -> None:
        if template == self.asked:
            self.trouble, self._retry_at = why, time.monotonic() + self._backoff.next_s()

    def worked(self, template: Template | None) -> None:
        if template == self.asked:
            self.trouble, self._faults_of_asked = None, {}
        self._faults_of_good = {}
        if not self.has_worked(template):
            self.good = _Good(template)
            try:
                write_files({_FILE: msgspec.json.encode(self.good).decode()}, self._memory)
            except OSError as error:
                logging.getLogger("ingress").warning("cannot save the template that works: %s", error)
