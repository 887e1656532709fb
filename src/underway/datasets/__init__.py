"""This package reads files of reference data, loads them into an engine, and decides when to do so."""
