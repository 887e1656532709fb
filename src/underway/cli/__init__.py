"""This package is the `underway` command."""

from underway.cli.app import complete_for_kubectl, main

__all__ = ["complete_for_kubectl", "main"]
