"""This package collects the support bundle for `report`, and keeps secrets out of it."""
