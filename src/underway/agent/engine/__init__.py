"""This package holds the roles that run the engines of one cluster."""

from underway.agent.engine.interface import Engines
from underway.agent.engine.module import ENGINE_TASKS, run_engine_role, run_engine_task, start_engines

__all__ = ["ENGINE_TASKS", "Engines", "run_engine_role", "run_engine_task", "start_engines"]
