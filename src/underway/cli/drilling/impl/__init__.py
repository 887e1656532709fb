"""This package implements the drill's two processes and its plot."""
