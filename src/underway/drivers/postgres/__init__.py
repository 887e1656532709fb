"""This package is the driver for PostgreSQL."""

__all__ = ["driver", "pooling"]
