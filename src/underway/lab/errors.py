class LabError(Exception):
    """An expected failure, with a message that a person can act on."""
