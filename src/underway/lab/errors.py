from underway.core import Refused


class LabError(Refused):
    """An expected failure, with a message that a person can act on."""
