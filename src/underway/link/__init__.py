"""The link between the masters and the agents."""

from underway.link.interface import LINK_PATH, Agents, Heard, Site
from underway.link.messages import (
    Admit,
    Assume,
    Await,
    Call,
    DropEngine,
    DropRoute,
    EngineCall,
    EngineGone,
    EngineReport,
    Probe,
    PutEngine,
    SetAside,
    SetBudget,
    SetRoute,
    WriteStamp,
)
from underway.link.module import LinkModule, run_uplink

__all__ = [
    "LINK_PATH",
    "Admit",
    "Agents",
    "Assume",
    "Await",
    "Call",
    "DropEngine",
    "DropRoute",
    "EngineCall",
    "EngineGone",
    "EngineReport",
    "Heard",
    "LinkModule",
    "Probe",
    "PutEngine",
    "SetAside",
    "SetBudget",
    "SetRoute",
    "Site",
    "WriteStamp",
    "run_uplink",
]
