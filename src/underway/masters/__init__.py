"""The masters' process runs the operators that decide, in the hub."""
