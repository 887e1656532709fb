"""This package is the agent's side of a release's charts, and of the distribution's packaged components."""

from underway.releases.charts.module import ChartUpgrades

__all__ = ["ChartUpgrades"]
