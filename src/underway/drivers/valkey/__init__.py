"""The driver for Valkey."""
