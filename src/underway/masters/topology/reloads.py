"""This module tells which new settings a running engine can take."""

from underway.api import EngineSettings
from underway.clusters.link.messages import EngineReport
from underway.core import some
from underway.drivers import Driver, Launch, applies_live, unknown_settings, without_live_config

_KEYS_NAMED = 3


def takes_live(driver: Driver, report: EngineReport, wanted: EngineSettings) -> bool:
    """Return whether the engine's agent would leave its pod alone for these settings."""
    engine, present = report.engine, report.spec
    if _knows_live_config(report):
        present = without_live_config(driver, engine, present)
        wanted = without_live_config(driver, engine, wanted)
    return applies_live(driver, engine, present, wanted)


def why_restart(driver: Driver, report: EngineReport, wanted: EngineSettings, answers: bool) -> str | None:
    """Return why a change of live settings needs a new pod after all. The agent cannot see that by itself."""
    if report.spec.config == wanted.config or not _knows_live_config(report):
        return None
    old, new = (driver.launch(report.engine, each) for each in (report.spec, wanted))
    if not (isinstance(old, Launch) and isinstance(new, Launch)):
        return None
    if removed := old.lasting_config - wanted.config.keys() - unknown_settings(report.detail):
        return f"only a restart brings back the default of {some(sorted(removed), _KEYS_NAMED)}"
    changed = {key for key, _ in report.spec.config.items() ^ wanted.config.items()}
    # The settings that its pod was made with may be the very reason.
    if not answers and changed & (old.live_config | new.live_config):
        return "it does not answer, and so gets its settings by a restart"
    return None


def _knows_live_config(report: EngineReport) -> bool:
    """An agent of Underway 0.2.0 reports no storage class, and restarts an engine for any new launch."""
    return report.storage_class is not None
