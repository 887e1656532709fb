"""This package is the link between the masters and the agents.

Its calls and reports are in three public modules: `messages`, `datasets` and `upgrades`.
"""

from underway.clusters.link import datasets, messages, upgrades
from underway.clusters.link.impl.connections import open_links
from underway.clusters.link.interface import LINK_PATH, Agents, AllAgents, Fate, Heard, Links, Site
from underway.clusters.link.routers import CertificateProblem, RoutersReport, RouterTrouble, offered_tls
from underway.clusters.link.uplink import Uplink

__all__ = [
    "LINK_PATH",
    "Agents",
    "AllAgents",
    "CertificateProblem",
    "Fate",
    "Heard",
    "Links",
    "RouterTrouble",
    "RoutersReport",
    "Site",
    "Uplink",
    "datasets",
    "messages",
    "offered_tls",
    "open_links",
    "upgrades",
]
