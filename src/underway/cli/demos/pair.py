"""This demo gives a new image to a pair of engines in one cluster."""

from collections.abc import Mapping

from underway.api import DriverName
from underway.cli.connect import target
from underway.cli.demos.narrator import Narrator, tally
from underway.cli.drilling import Drill, Result
from underway.cli.helm import HELM_RELEASE, Helm
from underway.cli.installation import Installation
from underway.cli.wait import until_ready
from underway.drivers import capabilities_of, capable

SUBDOMAIN = "s1"
READY_S = 300


def demo_images(driver: DriverName) -> tuple[str, str]:
    return capable(lambda each: each.demo_images, driver, "demo")


def pools(driver: DriverName) -> bool:
    return capabilities_of(driver).pooled_connections is not None


async def upgrade_a_pair(driver: DriverName, underway: Installation, narrator: Narrator) -> Result:
    async def deploy(image: str) -> None:
        subdomain = {"name": SUBDOMAIN, "driver": driver, "image": image, "pool": {"enabled": pools(driver)}}
        await install(underway, {"topology": {"subdomains": [subdomain]}})
        await until_ready(underway, READY_S, lambda _: None)

    before, after = demo_images(driver)
    narrator.announce(f"Installing {before} with Helm")
    await narrator.during(deploy(before))
    with Drill(driver, await target(underway, SUBDOMAIN, pool=pools(driver))) as drill:
        narrator.announce(f"Upgrading to {after} while four clients write")
        await narrator.during(deploy(after), lambda: tally(drill.progress()))
        narrator.announce("Reading every acknowledged write back")
        return drill.finish()


async def install(underway: Installation, values: Mapping[str, object]) -> None:
    await Helm(underway.kube).deploy(HELM_RELEASE, values, "--create-namespace")
