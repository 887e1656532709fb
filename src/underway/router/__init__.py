"""The router: HAProxy in front of the active engines."""
