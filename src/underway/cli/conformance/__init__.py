"""This package tests, for any driver, that an engine behaves as the protocol requires."""

from underway.cli.conformance.command_rig import Implementation, command_rig
from underway.cli.conformance.rig import Client, Outcome, Rig, Subject
from underway.cli.conformance.rule import Rule, Verdict
from underway.cli.conformance.rules import RULES
from underway.cli.conformance.suite import PATIENCE_S, run_suite

__all__ = [
    "PATIENCE_S",
    "RULES",
    "Client",
    "Implementation",
    "Outcome",
    "Rig",
    "Rule",
    "Subject",
    "Verdict",
    "command_rig",
    "run_suite",
]
