"""Runs active/standby stateful services on Kubernetes, and upgrades them while they serve."""

__version__ = "0.3.0"
