"""One suite that checks, for any driver, what the protocol relies on in an engine."""

from underway.conformance.rig import Client, Outcome, Rig, Subject
from underway.conformance.rule import Rule, Verdict
from underway.conformance.rules import RULES
from underway.conformance.suite import PATIENCE_S, run_suite

__all__ = ["PATIENCE_S", "RULES", "Client", "Outcome", "Rig", "Rule", "Subject", "Verdict", "run_suite"]
