"""This package serves a live, read-only page about one installation, on loopback."""

from underway.cli.live_page.reader import Source
from underway.cli.live_page.server import serve_page

__all__ = ["Source", "serve_page"]
