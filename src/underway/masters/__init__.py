"""The masters' process runs in the hub, and holds the operators that make the decisions."""
