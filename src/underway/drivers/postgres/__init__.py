"""This package is the driver for PostgreSQL."""
