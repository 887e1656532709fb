"""This package is the driver for Valkey."""
