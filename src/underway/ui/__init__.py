"""A live, read-only page about one installation, served on loopback."""

from underway.ui.reader import Source
from underway.ui.server import serve_page

__all__ = ["Source", "serve_page"]
