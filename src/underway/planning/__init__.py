"""Rehearses a change with the operators' own decisions."""
