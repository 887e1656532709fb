"""The clusters of a topology: how they join the hub, talk to its masters, and are given engines."""
