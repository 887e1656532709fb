"""This package reads CSV, TSV and JSON into checked rows, in memory that does not grow with the file."""

from underway.datasets.tables.table import Table, open_table, settings_problems

__all__ = ["Table", "open_table", "settings_problems"]
