"""The drill's two processes, and its drivers."""
