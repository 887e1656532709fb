"""This package holds the roles that run the engines of one cluster."""

from underway.agent.engine.impl.lookout import Lookout
from underway.agent.engine.impl.placeholders import keep_placeholders
from underway.agent.engine.impl.resource_operator import EngineResourceOperator
from underway.agent.engine.module import (
    ENGINE_CACHES,
    ENGINE_TASKS,
    run_engine_role,
    run_engine_task,
    start_engines,
)
from underway.agent.engine.trial import trial_templates

__all__ = [
    "ENGINE_CACHES",
    "ENGINE_TASKS",
    "EngineResourceOperator",
    "Lookout",
    "keep_placeholders",
    "run_engine_role",
    "run_engine_task",
    "start_engines",
    "trial_templates",
]
