"""Reference data: reading its files, loading them into an engine, and deciding when."""
