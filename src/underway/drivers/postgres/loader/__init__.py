"""The built-in loader writes datasets into this engine."""
