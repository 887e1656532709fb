"""Every part of the lab reports an expected failure with this error."""

from underway.core import Refused


class LabError(Refused):
    """The lab has failed in an expected way, and the message says something that a person can act on."""
