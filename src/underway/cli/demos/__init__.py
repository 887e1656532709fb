"""This package holds the scenarios that `underway demo` plays in its lab."""
