"""The `underway` command."""

from underway.cli.app import main

__all__ = ["main"]
