"""This package takes Underway's own pods out of their Services when their node dies.

Kubernetes does the same after most of a minute, and in the same way: it sets the pod's `Ready` to false.
A kubelet that runs undoes that within 10 s, so a pod needs nobody's help to join or to come back.
"""

from underway.agent.dead_nodes.module import DeadNodes

__all__ = ["DeadNodes"]
