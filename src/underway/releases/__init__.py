"""Releases upgrade the OS, Kubernetes and the Helm charts of whole clusters."""
