"""This package drives a user's own engine, which implements the contract in docs/custom-driver.md."""

__all__ = ["answers", "connection", "driver", "session"]
