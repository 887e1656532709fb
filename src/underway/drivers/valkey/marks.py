"""This module defines the marks that Underway keeps inside the data.

Each mark is a function library: it is saved and replicated with the data, but is no key, so applications
neither see it nor flush it.
"""

from dataclasses import dataclass

from underway.drivers.valkey.connection import Command

_SOURCE = """#!lua name={library}
redis.register_function{{function_name='{function}', callback=function() return '{text}' end,
  flags={{'no-writes', 'allow-stale', 'allow-oom'}}}}"""


@dataclass(frozen=True)
class Mark:
    library: str
    function: str

    @property
    def read(self) -> Command:
        return "FCALL_RO", self.function, 0

    def write(self, text: str) -> Command:
        source = _SOURCE.format(library=self.library, function=self.function, text=text)
        return "FUNCTION", "LOAD", "REPLACE", source


STAMP = Mark("underway", "underway_stamp")
PROGRESS = Mark("underway_progress", "underway_progress")
