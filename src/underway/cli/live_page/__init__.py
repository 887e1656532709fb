"""This package serves a live, read-only page about one installation, on loopback."""

from underway.cli.live_page.server import serve_page

__all__ = ["serve_page"]
