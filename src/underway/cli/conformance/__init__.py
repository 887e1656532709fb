"""This package tests, for any driver, that an engine behaves as the protocol requires."""

from underway.cli.conformance.command_rig import Implementation, command_rig
from underway.cli.conformance.suite import RULES, Rule, Verdict, run_suite

__all__ = ["RULES", "Implementation", "Rule", "Verdict", "command_rig", "run_suite"]
