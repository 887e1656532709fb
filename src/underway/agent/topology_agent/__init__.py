"""The topology-agent does in its cluster what the masters ask, and reports back."""

from underway.agent.topology_agent.module import AgentModule, Rights

__all__ = ["AgentModule", "Rights"]
