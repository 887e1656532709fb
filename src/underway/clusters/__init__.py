"""This package covers how a topology's clusters join the hub, talk to its masters, and are given engines."""
