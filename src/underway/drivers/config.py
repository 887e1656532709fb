"""This module checks a user's settings for an engine."""

import re
from collections.abc import Iterator, Mapping

from underway.drivers.interface import Driver


def config_problems(driver: Driver, config: Mapping[str, str]) -> Iterator[str]:
    """Yield the problems with `config`. Each starts with the setting's path."""
    for key in config:
        if not driver.reserved_settings.isdisjoint((key, key.lower())):
            yield f"config.{key}: Underway sets this itself, because fencing or persistence rests on it"
        elif not re.fullmatch(driver.setting_pattern, key):
            yield f"config: {key!r} is not the name of a setting; it must match {driver.setting_pattern}"
