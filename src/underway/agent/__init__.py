"""The agent's process carries out the masters' decisions in one cluster."""
