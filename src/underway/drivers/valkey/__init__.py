"""This package is the driver for Valkey."""

__all__ = ["barrier", "driver"]
