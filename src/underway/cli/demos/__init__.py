"""What `underway demo` plays in its lab."""
