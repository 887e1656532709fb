"""Reads CSV, TSV and JSON into checked rows, in memory that does not grow with the file."""

from underway.datasets.tables.settings import settings_problems
from underway.datasets.tables.table import Table, open_table
from underway.datasets.tables.types import Cells, Column, Summary

__all__ = ["Cells", "Column", "Summary", "Table", "open_table", "settings_problems"]
