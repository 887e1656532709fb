"""With this package, the built-in loader writes datasets into Valkey."""
