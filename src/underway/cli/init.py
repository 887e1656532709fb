"""This module implements `underway init`."""

from underway.api import DriverName
from underway.cli.options import DEFAULTS, Options
from underway.drivers import capabilities_of
from underway.install import read_values


def init(driver: DriverName, /, *, options: Options = DEFAULTS) -> None:
    """Print values to start from: one pair of engines, with comments.

    Example: `underway init postgres > values.yaml`

    Args:
        driver: The kind of engine.
    """
    file = capabilities_of(driver).starter
    options.emit(read_values(file), file.read_text().rstrip())
